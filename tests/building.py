"""Models that are built for some data, and the options of a `Trainer` that leaves no trace."""

import harlab
from harlab.models.catalogue import TASKS
from harlab.training.recipe import resolve

QUIET = {
    "accelerator": "cpu",
    "devices": 1,
    "logger": False,
    "enable_checkpointing": False,
    "enable_progress_bar": False,
    "enable_model_summary": False,
}


def built(folder, name, **overrides):
    recipe = resolve(name, {"data.epoch": 3, **overrides})
    model = TASKS[recipe.task](**recipe.model.plain())
    model.build_for(data := harlab.WindowDataModule(folder, **recipe.data.plain()))
    return model, data
