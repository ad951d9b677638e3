"""Recognise what people do at work from wearables, video and sound."""

from importlib import import_module
from typing import Any

# Imported on first use, so that `harlab --help` does not wait for torch.
_HOMES = {
    "Aligner": "harlab.models.aligner",
    "Captioner": "harlab.models.captioner",
    "Classifier": "harlab.models.classifier",
    "HarlabError": "harlab.errors",
    "Index": "harlab.training.search",
    "Live": "harlab.inference.live",
    "Predictor": "harlab.inference.predictor",
    "WindowDataModule": "harlab.data.module",
    "cluster": "harlab.training.cluster",
    "compare": "harlab.training.compare",
    "evaluate": "harlab.training.evaluate",
    "finetune": "harlab.training.finetune",
    "fit": "harlab.training.fit",
    "load_generator": "harlab.training.synthetic.generators",
    "synthesize": "harlab.training.synthesize",
    "inspect": "harlab.training.inspect",
    "load": "harlab.inference.predictor",
    "open_dataset": "harlab.datasets",
    "segment": "harlab.training.segment",
    "assess_skill": "harlab.training.skill",
    "sync": "harlab.training.sync",
    "resume": "harlab.training.fit",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'harlab' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name]), name)
