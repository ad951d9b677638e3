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
    totals = scores.astype(np.float64)
    losses = np.broadcast_to(np.negative(cost), scores.shape)
    for before, now, entering in zip(totals, totals[1:], losses[1:], strict=False):
        now += np.maximum(before - before[before.argmax()], entering)  # `carried`, made quick
    path = totals.argmax(1).tolist()
    for step in range(len(path) - 2, -1, -1):
        leader, later = path[step], path[step + 1]
        if (
            leader != later
            and totals[step, later] >= totals[step, leader] + losses[step + 1, later]
        ):
            path[step] = later
    return np.array(path)
