"""The download is tried against a server of the test's own."""

import io
import sys
import threading
import zipfile
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler

import pytest

from harlab import HarlabError
from harlab.vision import weights
from harlab.vision.blazepose import BlazePose


def archive(names=("pose_detector.tflite", "pose_landmarks_detector.tflite")):
    with zipfile.ZipFile(file := io.BytesIO(), "w") as task:
        for name in names:
            task.writestr(name, f"the network {name}")
    return file.getvalue()


@pytest.fixture
def published(tmp_path, monkeypatch):
    """The file that the server offers."""
    pytest.importorskip("ai_edge_litert")
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("HARLAB_WEIGHTS", str(tmp_path / "weights"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    handler = partial(SimpleHTTPRequestHandler, directory=tmp_path)
    with HTTPServer(("127.0.0.1", 0), handler) as server:
        monkeypatch.setattr(weights, "ADDRESS", f"http://127.0.0.1:{server.server_port}/published")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield tmp_path / "published"
        server.shutdown()


def test_the_weights_are_downloaded_once(published):
    published.write_bytes(archive())
    assert weights.pose_weights().detector == b"the network pose_detector.tflite"
    published.unlink()
    assert weights.pose_weights().landmarks == b"the network pose_landmarks_detector.tflite"


@pytest.mark.parametrize(
    "content",
    [None, b"<html>Log in", archive(["x"]), archive()[:-9], archive().replace(b"the", b"The")],
    ids=["missing", "a login page", "another zip", "cut short", "changed"],
)
def test_a_bad_download_is_not_kept_and_the_remedy_works(published, tmp_path, content):
    if content:
        published.write_bytes(content)
    with pytest.raises(HarlabError, match="into a folder, and set HARLAB_WEIGHTS"):
        weights.pose_weights()
    assert not any((tmp_path / "cache/weights").iterdir())
    (tmp_path / "weights").mkdir()
    (tmp_path / "weights" / weights.FILE_NAME).write_bytes(archive())
    assert weights.pose_weights().path.parent.name == "weights"


def test_other_networks_are_refused(published):
    published.write_bytes(archive())
    with pytest.raises(HarlabError, match="other networks than BlazePose's"):
        BlazePose(weights.pose_weights())


def test_a_missing_extra_is_named_before_any_download(published, monkeypatch):
    monkeypatch.setitem(sys.modules, "ai_edge_litert", None)
    with pytest.raises(HarlabError, match="pip install ai-edge-litert"):
        weights.pose_weights()
