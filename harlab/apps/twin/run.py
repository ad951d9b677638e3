"""`harlab twin`: serve the live twin until it is stopped."""

import gc
import io
import logging
import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from harlab.apps.twin import api
from harlab.apps.twin.engine import Engine
from harlab.apps.twin.piped import Piped
from harlab.apps.twin.recorder import Recorder, check_free
from harlab.apps.twin.replay import Replay
from harlab.apps.twin.shift import Setup
from harlab.apps.twin.source import Source
from harlab.apps.twin.suit import Suit
from harlab.errors import HarlabError, unknown
from harlab.io.description import Description, read_description
from harlab.movement.references import FILE_NAME, References
from harlab.movement.rula import Assumptions
from harlab.movement.time_use import TimeUseLabels
from harlab.recording import Dataset, label_key
from harlab.report import server

if TYPE_CHECKING:
    from harlab.models.classifier import Classifier

log = logging.getLogger(__name__)


class Twin(NamedTuple):
    address: str
    engine: Engine


def twin(listen: int | str | None = None, replay: str | Path | None = None, **options: Any) -> None:
    """Prints the address of the twin's page, and serves it until it is interrupted.

    It follows MVN's datagrams on the port `listen`, the recording `replay`, or else the rows on
    standard input. The `options` are those of the command, such as `model`, `reference`, `record`.
    """
    if listen is None and replay is None:
        # Not `sys.stdin`, whose lock a waiting thread would hold while Python exits.
        options["lines"] = io.TextIOWrapper(
            io.FileIO(sys.stdin.fileno(), closefd=False), "utf-8", "replace"
        )
    with twinning(listen, replay, **options) as running:
        gc.freeze()  # or a full collection would now and then hold the figure up
        log.info("Following the %s. Open this address; Ctrl-C stops.", running.engine.source.name)
        print(running.address, flush=True)
        with suppress(KeyboardInterrupt):
            while not running.engine.stopping.wait(0.2):
                pass


@contextmanager
def twinning(
    listen: int | str | None = None,
    replay: str | Path | None = None,
    *,
    lines: Iterable[str] = (),
    model: str | Path | None = None,
    reference: str | Path | None = None,
    record: str | Path | None = None,
    speed: float = 1.0,
    character: int | None = None,
    subject: str | None = None,
    streams: Sequence[str] = (),
    cycle_step: str | None = None,
    idle: Sequence[str] = (),
    load: float = 0.0,
    wrist_twist: str = "mid-range",
    port: int = 0,
    dataset: str | Path | None = None,
    trust: bool = False,
) -> Iterator[Twin]:
    """Serves the page while the block runs. Without `listen` or `replay`, it reads `lines`."""
    if record:
        check_free(Path(record))
    rula_defaults = Assumptions.parse({"load": load, "wrist_twist": wrist_twist}, "RULA").plain()
    references = _references(Path(reference)) if reference else None
    description = read_description(Path(), dataset) if dataset else Description()
    streams = [name.casefold() for name in streams]
    with ExitStack() as stack:
        classifier = stack.enter_context(_causal_model(model, trust)) if model else None
        inputs = classifier.spec.inputs if classifier else ()
        skeletons = [stream.name for stream in inputs if stream.kind == "skeleton"]
        source: Source
        if replay is not None:
            source = Replay(replay, dataset, streams, [stream.name for stream in inputs], speed)
            if skeletons:
                source.call_the_skeleton(skeletons[0])
        elif listen is not None:
            source = Suit(str(listen), next(iter(streams or skeletons), "suit"), character)
        else:
            names = streams or [stream.name for stream in inputs]
            sensors = [stream.name for stream in inputs if stream.kind != "skeleton"]
            unnamed = names[0] if len(names) == 1 else next(iter(skeletons), "body")
            source = Piped(lines, unnamed, streams, description, sensors)
        stack.callback(source.close)

        labels = (
            classifier.spec.classes if classifier else [s.values["label"] for s in source.labels]
        )
        for label in filter(None, [cycle_step, *idle]):
            if label_key(label) not in map(label_key, labels):
                raise unknown("label", label, dict.fromkeys(labels))
        subject = subject or source.subject
        attributes = {**description.subjects.get(subject, {}), **source.attributes}
        worn_on = {name: s.worn_on for name, s in description.streams.items() if s.worn_on}
        known = source.dataset or Dataset("", (), description.same_person, worn_on=worn_on)
        setup = Setup(
            classifier,
            references,
            dataset,
            description,
            known.ids_of([subject]),
            attributes,
            known.worn_on,
            Assumptions.of(attributes, rula_defaults, subject),
            TimeUseLabels(idle),
            cycle_step,
        )
        recorder = stack.enter_context(closing(Recorder(Path(record)))) if record else None
        engine = Engine(source, setup, recorder)
        stack.callback(engine.close)
        if not isinstance(source, Piped):  # whose header may come much later
            engine.is_ready.wait()
        if not engine.failure:
            address = stack.enter_context(server.serving(api.routes(engine), port))
            stack.callback(engine.stopping.set)  # which ends the pages' events
            yield Twin(address, engine)
    if engine.failure:
        raise engine.failure
    if recorder and recorder.failure:
        raise HarlabError(recorder.failure)


def _references(run: Path) -> References:
    if not (path := run / FILE_NAME if run.is_dir() else run).is_file():
        raise HarlabError(
            f"--reference takes the run folder of `harlab skill`, and {run} has no {FILE_NAME}."
        )
    return References.load(path)


@contextmanager
def _causal_model(model: str | Path, trust: bool) -> Iterator["Classifier"]:
    from harlab.inference.live import causal_classifier, one_thread  # torch is slow to import

    with one_thread():
        yield causal_classifier(model, trust)
