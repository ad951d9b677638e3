"""Does what a refusal says."""

import re

from samples import write

from harlab.datasets import open_dataset


def follow_advice(root, refusal, choice=0):
    """The first recording, once dataset.yaml holds one of the settings that the message shows."""
    write(root / "dataset.yaml", re.findall(r"`(\w+: [^`]+)`", str(refusal.value))[choice])
    return open_dataset(root).recordings[0]
