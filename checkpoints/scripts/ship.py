"""Copies a run's weights into the package, in half precision and without anybody's fingerprints.

python checkpoints/scripts/ship.py RUN
"""

import sys

from harlab.models import checkpoint, pretrained


def ship(run: str) -> None:
    contents = checkpoint.read(run)
    state, settings = contents["state_dict"], contents["hyper_parameters"]
    if contents["harlab"]["task"] == pretrained.TASK:
        name, contents["harlab"]["trained_on"] = checkpoint.MOTION, {}
        state = {key: tensor for key, tensor in state.items() if key.startswith("encoder.")}
    else:
        name = checkpoint.EVERYDAY
        settings["spec"] |= {"trained_on": {}, "reads_any_imu": True}
    # Only learnt matrices are halved: a mean or a variance in mg would overflow.
    halved = {key: x.half() if x.dim() > 1 else x for key, x in state.items()}
    kept = ("harlab", "hyper_parameters", "pytorch-lightning_version")
    shipped = {key: contents[key] for key in kept} | {"state_dict": halved}
    checkpoint.write(shipped, checkpoint.shipped_file(name))


if __name__ == "__main__":
    ship(sys.argv[1])
