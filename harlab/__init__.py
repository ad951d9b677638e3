"""Recognise what people do at work from wearables, video and sound."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:  # for editors and type checkers
    from harlab.apps.clustering.run import cluster as cluster
    from harlab.apps.inspect.run import inspect as inspect
    from harlab.apps.pose.run import write_pose as write_pose
    from harlab.apps.review.run import review as review
    from harlab.apps.search import Index as Index
    from harlab.apps.segment import segment as segment
    from harlab.apps.skill.run import assess_skill as assess_skill
    from harlab.apps.sync.run import sync as sync
    from harlab.apps.synthesis.run import synthesize as synthesize
    from harlab.apps.twin.run import twin as twin
    from harlab.data.batches import Batch as Batch
    from harlab.data.module import WindowDataModule as WindowDataModule
    from harlab.data.pretraining import PretrainingDataModule as PretrainingDataModule
    from harlab.data.spec import Spec as Spec
    from harlab.datasets import open_dataset as open_dataset
    from harlab.errors import HarlabError as HarlabError
    from harlab.inference.live import Live as Live
    from harlab.inference.predictor import Predictor as Predictor
    from harlab.inference.predictor import load as load
    from harlab.models.aligner import Aligner as Aligner
    from harlab.models.caption_regressor import CaptionRegressor as CaptionRegressor
    from harlab.models.captioner import Captioner as Captioner
    from harlab.models.classifier import Classifier as Classifier
    from harlab.models.deepconvlstm import DeepConvLSTM as DeepConvLSTM
    from harlab.models.har_transformer import HARTransformer as HARTransformer
    from harlab.models.infonce_aligner import InfoNCEAligner as InfoNCEAligner
    from harlab.models.late_fusion import LateFusion as LateFusion
    from harlab.models.perceiver_io import PerceiverIO as PerceiverIO
    from harlab.models.pretrainer import Pretrainer as Pretrainer
    from harlab.training.compare import compare as compare
    from harlab.training.evaluate import evaluate as evaluate
    from harlab.training.finetune import finetune as finetune
    from harlab.training.fit import fit as fit
    from harlab.training.fit import resume as resume
    from harlab.training.pretrain import pretrain as pretrain
    from harlab.training.pretrain import resume_pretraining as resume_pretraining
    from harlab.training.synthetic.generators import load_generator as load_generator

# Imported on first use, so that `harlab --help` does not wait for torch.
_MODULES = {
    "Aligner": "harlab.models.aligner",
    "Batch": "harlab.data.batches",
    "CaptionRegressor": "harlab.models.caption_regressor",
    "Captioner": "harlab.models.captioner",
    "Classifier": "harlab.models.classifier",
    "DeepConvLSTM": "harlab.models.deepconvlstm",
    "HARTransformer": "harlab.models.har_transformer",
    "HarlabError": "harlab.errors",
    "Index": "harlab.apps.search",
    "InfoNCEAligner": "harlab.models.infonce_aligner",
    "LateFusion": "harlab.models.late_fusion",
    "Live": "harlab.inference.live",
    "PerceiverIO": "harlab.models.perceiver_io",
    "Predictor": "harlab.inference.predictor",
    "Pretrainer": "harlab.models.pretrainer",
    "PretrainingDataModule": "harlab.data.pretraining",
    "Spec": "harlab.data.spec",
    "WindowDataModule": "harlab.data.module",
    "assess_skill": "harlab.apps.skill.run",
    "cluster": "harlab.apps.clustering.run",
    "compare": "harlab.training.compare",
    "evaluate": "harlab.training.evaluate",
    "finetune": "harlab.training.finetune",
    "fit": "harlab.training.fit",
    "inspect": "harlab.apps.inspect.run",
    "load": "harlab.inference.predictor",
    "load_generator": "harlab.training.synthetic.generators",
    "open_dataset": "harlab.datasets",
    "write_pose": "harlab.apps.pose.run",
    "pretrain": "harlab.training.pretrain",
    "resume": "harlab.training.fit",
    "resume_pretraining": "harlab.training.pretrain",
    "review": "harlab.apps.review.run",
    "segment": "harlab.apps.segment",
    "sync": "harlab.apps.sync.run",
    "synthesize": "harlab.apps.synthesis.run",
    "twin": "harlab.apps.twin.run",
}
__all__ = list(_MODULES)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'harlab' has no attribute {name!r}")
    return getattr(import_module(_MODULES[name]), name)


def __dir__() -> list[str]:
    return __all__
