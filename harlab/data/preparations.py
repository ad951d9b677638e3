"""How a new model reads each stream of a data set."""

from collections.abc import Sequence
from typing import Any

from harlab.data.settings import DataSettings
from harlab.data.spec import DataRequirements, InputSpec, Preparation, Start
from harlab.data.streams import default_streams, preparation_for
from harlab.errors import HarlabError
from harlab.object_search import SettledSearch
from harlab.recording import Dataset, Recording


def preparations_of(
    dataset: Dataset,
    named: Sequence[str],
    settings: DataSettings,
    requirements: DataRequirements,
    label_column: str,
) -> dict[str, Preparation]:
    """For the `named` streams or, without any, for the training people's."""
    recordings, causal, start = dataset.recordings, requirements.causal, requirements.start
    held_out = dataset.ids_of([*settings.test, *settings.val])
    training = [recording for recording in recordings if recording.subject not in held_out]
    column = label_column if requirements.targets == "classes" else "label"
    names, preparations = named or default_streams(dataset, training, column), {}
    for name in names:
        medium = next(r.streams[name].medium for r in recordings if name in r.streams)
        earlier = _earlier(name, medium, names, start) if start else None
        if causal and medium != "table":
            if named:
                raise HarlabError(
                    f"A causal model reads sensors and skeletons, and {name} is {medium}."
                )
        elif medium != "table" and earlier:
            preparations[name] = Preparation(
                **earlier.model_dump(include={*Preparation.model_fields})
            )
        else:
            filters = settings.filters if medium == "table" else None
            chosen: dict[str, Any] = {"causal": causal, "filters": filters}
            if search := _search(name, recordings, earlier):
                chosen |= {"objects": search, "filters": None}
            if earlier and earlier.name == name:
                chosen["vocabulary"] = earlier.vocabulary
            preparations[name] = preparation_for(
                medium, settings.rate, settings.window, settings.video, settings.audio
            ).model_copy(update=chosen)
    if causal and not preparations:
        raise HarlabError(
            f"A causal model reads sensors and skeletons, and {dataset.name} has none."
        )
    return preparations


def _search(
    name: str, recordings: Sequence[Recording], earlier: InputSpec | None
) -> SettledSearch | None:
    """For `VIDEO.objects`, what the data folders name, or else what the pretrained model does."""
    streams = (recording.streams[name] for recording in recordings if name in recording.streams)
    if not (stated := {stream.search() for stream in streams if stream.search}):
        return None
    if len(searches := stated - {None}) > 1:
        raise HarlabError(
            f"The data folders differ in `objects` for {name}. Write the same in each "
            "dataset.yaml, or in only one."
        )
    if search := searches.pop() if searches else earlier and earlier.objects:
        return search
    raise HarlabError(
        f"Nothing says which objects {name} tracks. Name them in dataset.yaml, as in "
        "`objects: [screwdriver, box]`."
    )


def _earlier(name: str, medium: str, names: Sequence[str], start: Start) -> InputSpec | None:
    """The pretrained model's stream of that name, or else one that no other stream has claimed."""
    alike = {
        start.stream_map.get(stream.name, stream.name): stream
        for stream in start.spec.inputs
        if stream.medium == medium
    }
    return alike.get(name) or next((alike[other] for other in alike if other not in names), None)
