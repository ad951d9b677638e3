"""What a run records of its data and its split, and what that split lets it score."""

from pathlib import Path

from harlab.data.module import WindowDataModule
from harlab.data.signals import Part
from harlab.datasets import DataPaths
from harlab.errors import HarlabError, listing
from harlab.recording import Dataset, clip
from harlab.settings import Settings
from harlab.training.results import everything_in
from harlab.training.run_folder import paths_of
from harlab.training.tracking import Destination

SEEN_BEFORE = "The first model was trained on the scored recordings, so the scores flatter it."


class RunRecord(Settings):
    """The `run` section of `config.yaml`: with the recipe, all that resuming needs."""

    name: str
    data: str | list[str] | None = None
    dataset: str | None = None
    wandb: Destination | None = None
    seed: int = 0
    split: dict[str, list[str]] = {}
    blocks: dict[str, list[str]] = {}
    """The held-out stretches of time, where the split is not by person."""
    transfer: list[str] = []
    known_before: list[str] = []
    """The subjects whom the model that is fine-tuned was trained on. They do not validate."""
    notes: list[str] = []

    @classmethod
    def of(
        cls,
        data: DataPaths | Dataset,
        dataset: str | Path | None,
        name: str,
        wandb: str | None,
        group: str | None = None,
    ) -> "RunRecord":
        paths = [str(path.absolute()) for path in paths_of(data)]
        if dataset and Path(dataset).is_file():  # or it names a shipped description
            dataset = Path(dataset).absolute()
        return cls(
            name=name,
            data=paths[0] if len(paths) == 1 else paths or None,
            dataset=str(dataset) if dataset else None,
            wandb=Destination.new(wandb, group) if wandb else None,
        )

    def completed(
        self, module: WindowDataModule, transfer: list[str], notes: list[str]
    ) -> "RunRecord":
        split, recordings = module.split, module.dataset.recordings
        blocks = {
            role: [f"{recordings[index]} {start:.2f}-{end:.2f}" for index, start, end in parts]
            for role, parts, by_time in (
                ("val", split.val, split.val_by_time),
                ("test", split.test, split.test_by_time),
            )
            if parts and by_time
        }
        facts = {"seed": module.settings.seed, "split": people_by_role(module), "blocks": blocks}
        facts["known_before"] = list(module.known_before)
        return self.model_copy(update={**facts, "transfer": transfer, "notes": notes})


def people_by_role(module: WindowDataModule) -> dict[str, list[str]]:
    roles = ("train", "val", "test")
    return {role: module.subjects_of(getattr(module.split, role)) for role in roles}


def scored_parts(module: WindowDataModule) -> list[Part]:
    """The test data or, without any, the validation data. Refuses where neither can be scored."""
    split = module.split
    if not split.test and not split.val:
        if module.settings.train_on_all:
            return split.train
        raise HarlabError(
            "There is too little labelled data to hold any out for a score. Add recordings, or "
            "name people with --test or --val."
        )
    parts, by_time = (
        (split.test, split.test_by_time) if split.test else (split.val, split.val_by_time)
    )
    parts = parts if by_time else everything_in([part.recording for part in parts])
    people = listing(module.subjects_of(parts))
    if module.spec.classes and not any(
        clip(module.truth[index], start, end) for index, start, end in parts
    ):
        raise HarlabError(
            f"The test data ({people}) has no labels to score. Leave --test out, and run "
            "`harlab predict` on it afterwards."
        )
    if not any(module.tracks[part.recording] for part in parts):
        raise HarlabError(
            f"The test data ({people}) has none of the streams {listing(module.spec.streams)}."
        )
    return parts


def scored_split(module: WindowDataModule, record: RunRecord) -> str:
    if module.split.test:
        return "test"
    return "validation" if module.split.val and SEEN_BEFORE not in record.notes else "training"


def split_notes(module: WindowDataModule) -> list[str]:
    split, notes = module.split, []
    if not split.test and not split.val:
        notes.append("There were too few labels to hold any out, so these are training scores.")
    elif not split.test:
        notes.append("No test people were named, so these are validation scores.")
    if split.test_by_time:
        notes.append(
            "The test data is the rest of the training people's own recordings, so these scores "
            "do not hold for new people."
        )
    if split.val_by_time and split.val:
        notes.append(
            "There were too few people to hold one out, so validation took blocks of time, with a "
            "gap, from the training people. Validation scores do not hold for new people."
        )
    if module.refits and split.val:
        when = f" for the last {module.settings.refit:.0%} of the epochs, so its curves end there"
        people = listing(module.subjects_of(split.val))
        notes.append(
            f"The validation data ({people}) joined training{when if module.trainer else ''}."
            + " The scores and the timeline are from before that." * (not split.test)
        )
    return notes
