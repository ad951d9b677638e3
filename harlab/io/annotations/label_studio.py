"""Label Studio's JSON export."""

import json
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.annotations.base import MAX_BYTES, _table
from harlab.io.tables.table import Table, read_text


def _label_studio(path: Path) -> Table:
    """Of a task's annotations, the last that was not cancelled."""
    try:
        tasks = json.loads(read_text(path, MAX_BYTES))
        tasks = [
            own for own in (tasks if isinstance(tasks, list) else [tasks]) if own["annotations"]
        ]
        if len(tasks) > 1:
            raise HarlabError(f"{path} holds {len(tasks)} tasks. Export one for each recording.")
        kept = [
            own for task in tasks for own in task["annotations"] if not own.get("was_cancelled")
        ]
        values = [result["value"] for own in kept[-1:] for result in own["result"]]
        rows = [
            {"start": str(value["start"]), "end": str(value["end"]), "label": str(label)}
            for value in values
            for label in value.get("timeserieslabels") or value.get("labels") or ()
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HarlabError(f"{path} is not Label Studio's JSON export ({error!r:.80}).") from None
    return _table(path, dict(enumerate(rows, 1)), None)
