"""Find each person's activities without labels."""

from typing import Any

from harlab.cli.options import DATA, DATASET, OUT, OVERWRITE, SEED, STREAMS, TRUST, Option

OPTIONS = [DATA, STREAMS, SEED, DATASET, OUT, OVERWRITE, TRUST] + [
    Option("--clusters K", "default: proposed", type=int),
    Option("--model MODEL", "cluster the embeddings of this model or encoder; `motion` is shipped"),
    Option("--study", "the office paper's study, which needs labels", choices=["imbalance"]),
    Option("--activities LABEL...", "of the study (default: sitting standing walking)"),
]


def refusal(options: dict[str, Any]) -> str | None:
    if "study" in options and options.keys() & {"clusters", "model"}:
        return "--study has its own features, and as many clusters as --activities"
    if "activities" in options and "study" not in options:
        return "--activities belongs to --study"
    return None


def run(study: str = "", **options: Any) -> None:
    from harlab.apps.clustering.page import cells
    from harlab.apps.clustering.run import cluster
    from harlab.apps.clustering.study import imbalance_study
    from harlab.cli import display

    if study:
        options.pop("trust", None)  # a study loads no model
        imbalance = imbalance_study(**options)
        return display.report([imbalance.cells], imbalance.notes, imbalance.folder)
    clustering = cluster(**options)
    metrics, folder = clustering.metrics, clustering.folder
    advice = f"Name the clusters in {folder / 'dataset.yaml'}, and pass it to fit as --dataset."
    display.report([cells(metrics["clusters"])], [*metrics["notes"], advice], folder)
