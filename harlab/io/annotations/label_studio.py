"""Label Studio's JSON export."""

import json
import re
from pathlib import Path

from harlab.errors import HarlabError
from harlab.io.annotations.base import MAX_BYTES, Tool, span_table
from harlab.io.tables.table import Table, read_text


def _read(path: Path) -> Table:
    """Reads the task's last annotation that was not cancelled."""
    try:
        export = json.loads(read_text(path, MAX_BYTES))
        tasks = export if isinstance(export, list) else [export]
        tasks = [task for task in tasks if task["annotations"]]
        if len(tasks) > 1:
            raise HarlabError(f"{path} holds {len(tasks)} tasks. Export one for each recording.")
        annotations = tasks[0]["annotations"] if tasks else []
        kept = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
        values = [result["value"] for result in kept[-1]["result"]] if kept else []
        rows = [
            {"start": str(value["start"]), "end": str(value["end"]), "label": str(label)}
            for value in values
            for label in value.get("timeserieslabels") or value.get("labels") or ()
        ]
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise HarlabError(f"{path} is not Label Studio's JSON export ({error!r:.80}).") from None
    return span_table(path, dict(enumerate(rows, 1)), None)


LABEL_STUDIO = Tool("Label Studio", lambda path, head: re.search(r'"annotations"\s*:', head), _read)
