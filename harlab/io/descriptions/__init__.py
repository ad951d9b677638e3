"""The shipped `dataset.yaml` of public data sets, each under the name that `--dataset` takes."""

from pathlib import Path

from harlab.errors import HarlabError, listing


def shipped() -> dict[str, Path]:
    return dict(sorted((path.stem, path) for path in Path(__file__).parent.glob("*.yaml")))


def path_of(dataset: str | Path) -> Path:
    """A file of that name comes first, then a shipped description, then a folder's own."""
    if Path(dataset).is_file():
        return Path(dataset)
    if path := shipped().get(str(dataset).casefold()):
        return path
    if (path := Path(dataset, "dataset.yaml")).is_file():
        return path
    if Path(dataset).is_dir():
        raise HarlabError(f"{dataset} holds no dataset.yaml.")
    raise HarlabError(
        f"{dataset}: no such file or label folder. These descriptions are shipped: "
        f"{listing(shipped())}."
    )
