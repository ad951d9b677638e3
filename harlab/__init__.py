"""Recognise what people do at work from wearables, video and sound."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `harlab --help` does not wait for torch.
_HOMES = {
    "Aligner": "harlab.tasks.aligner",
    "Captioner": "harlab.tasks.captioner",
    "Classifier": "harlab.tasks.classifier",
    "HarlabError": "harlab.errors",
    "Index": "harlab.workflows.search",
    "Live": "harlab.tasks.live",
    "Predictor": "harlab.tasks.predictor",
    "WindowDataModule": "harlab.data.module",
    "cluster": "harlab.workflows.cluster",
    "compare": "harlab.workflows.compare",
    "evaluate": "harlab.workflows.evaluate",
    "finetune": "harlab.workflows.finetune",
    "fit": "harlab.workflows.fit",
    "load_generator": "harlab.tasks.generators",
    "synthesize": "harlab.workflows.synthesize",
    "inspect": "harlab.workflows.inspect",
    "load": "harlab.tasks.predictor",
    "open_dataset": "harlab.datasets",
    "segment": "harlab.workflows.segment",
    "assess_skill": "harlab.workflows.skill",
    "sync": "harlab.workflows.sync",
    "resume": "harlab.workflows.fit",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harlab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
