"""onnxruntime, without the usage reports that its official builds send to Microsoft."""

import os
from typing import Any


def import_onnxruntime() -> Any:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it is read when the library loads
    import onnxruntime

    onnxruntime.disable_telemetry_events()  # for Windows, and where it was loaded before
    return onnxruntime
