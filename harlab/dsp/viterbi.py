"""The best sequence of states, where every change has a cost."""

import numpy as np


def carried(totals: np.ndarray, cost: float | np.ndarray) -> np.ndarray:
    """Each state's best total before the next step, less the leader's: by staying or entering."""
    return np.maximum(totals - totals.max(-1, keepdims=True), -cost)


def viterbi(scores: np.ndarray, cost: float | np.ndarray) -> np.ndarray:
    """The states with the largest sum of `scores[step, state]`, less the cost of each change.

    `cost` is that of entering a state: one number, `[state]` or `[step, state]`. It never depends
    on the state that is left, so no order of states is assumed.
    """
    if not np.any(cost):
        return scores.argmax(1)
    totals, costs = scores.astype(np.float64), np.broadcast_to(cost, scores.shape)
    for before, now, entering in zip(totals, totals[1:], costs[1:], strict=False):
        now += carried(before, entering)
    leaders = totals.argmax(1).tolist()
    stays = totals[:-1] >= totals[:-1].max(1, keepdims=True) - costs[1:]
    path = leaders.copy()
    for step in range(len(path) - 2, -1, -1):
        path[step] = path[step + 1] if stays[step, path[step + 1]] else leaders[step]
    return np.array(path)
