import base64
import io
import json
from functools import partial
from itertools import pairwise
from types import SimpleNamespace

import httpx
import numpy as np
import pandas as pd
import pytest
import tiny_vision
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from samples import write, write_video

import harlab
from harlab.apps.labelling import server
from harlab.apps.labelling.assistant import Prompt
from harlab.apps.labelling.local import LocalViewer, VisionLanguage
from harlab.apps.labelling.run import VISION_MODEL
from harlab.apps.labelling.watching import stretches

SERVER = ["--server", "http://localhost/v1?key=hidden", "--model", "eye"]


def seconds_in(body):
    """The video's brightness is ten times its time."""
    urls = [part["image_url"]["url"] for part in body["messages"][1]["content"]]
    files = (
        io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,"))) for url in urls
    )
    return [np.mean(Image.open(file)) / 10 for file in files]


@pytest.fixture
def service(tmp_path, monkeypatch, capsys):
    """A mock server that tells dark from bright, and keeps what was printed before each request."""

    def handle(request):
        service.bodies.append(body := json.loads(request.content))
        service.printed.append(capsys.readouterr().err)
        if len(service.bodies) == service.fails_at:
            return httpx.Response(403, content=iter([b"{}"]))
        word = "dark" if np.mean(seconds_in(body)) < 10 else service.bright
        text = word if "response_format" in body else f"it is {word}"
        reply = json.dumps({"choices": [{"message": {"content": text}}]})
        return httpx.Response(200, content=iter([reply.encode()]))

    service = SimpleNamespace(bodies=[], printed=[], fails_at=None, bright="very bright")
    client = partial(httpx.Client, transport=httpx.MockTransport(handle), trust_env=False)
    monkeypatch.setattr(httpx, "Client", client)
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.delenv(server.KEY, raising=False)
    return service


@pytest.fixture
def take(tmp_path):
    times = np.arange(210) / 10
    return write_video(tmp_path / "site/anna/welding/door.mp4", times, times * 10).parent


@pytest.fixture
def watch(harlab_cli, take, tmp_path):
    def run(*options):
        out = ["--out", tmp_path / "out", "--overwrite"]
        status, _, messages = harlab_cli("labels", "watch", tmp_path / "site", *out, *options)
        if status:
            return messages
        return pd.read_csv(tmp_path / "out/anna/welding/labels.csv").fillna("")

    return run


def test_stretches_get_classes_that_fit_can_read(watch, service, tmp_path):
    table = watch(*SERVER, "--classes", "Dark", "very_bright")
    assert table[["start", "end", "label"]].to_numpy().tolist() == [
        [0, 5, "Dark"],
        [5, 10, "Dark"],
        [10, 15, "very_bright"],
        [15, pytest.approx(21, abs=0.11), "very_bright"],
    ]
    assert set(table.model_labelled) == {"label by eye"}
    [recording] = harlab.open_dataset(tmp_path / "site", tmp_path / "out/dataset.yaml").recordings
    assert [span.values["label"] for span in recording.spans()] == list(table.label)


def test_the_warning_comes_before_the_first_frame_and_once(watch, service):
    watch(*SERVER)
    first, *later = service.printed
    assert "Frames will be sent to http://localhost/v1/chat/completions: up to 12" in first
    assert "measured to be poor" in first
    assert "hidden" not in first
    assert "poor" not in "".join(later)


def test_the_server_sees_the_spans_frames_and_no_label_or_name(watch, service, take):
    write(take / "labels.csv", "start,end,label\n12,18,grinding\n")
    write(
        take.parent.parent / "dataset.yaml",
        "recordings: {anna/welding: {clocks: {door: {offset: 3}}}}",
    )
    assert watch(*SERVER).iloc[0].tolist() == [
        12,
        18,
        "grinding",
        "It is very bright.",
        "text by eye",
    ]
    [body] = service.bodies
    assert seconds_in(body) == pytest.approx([10, 12, 14], abs=0.25)
    words = json.dumps([body["messages"][0], {**body, "messages": None}])
    assert not any(word in words for word in ("grinding", "welding", "anna", "door"))
    assert {part["type"] for part in body["messages"][1]["content"]} == {"image_url"}


def test_a_persons_values_and_time_stay_and_unfilmed_spans_are_not_guessed(watch, service, take):
    rows = "start,end,label,text\n0,4,mine,\n3,6,,overlaps\n7,9,,free\n20,40,,unfilmed\n"
    write(take / "labels.csv", rows)
    table = watch(*SERVER, "--classes", "dark", "very bright")
    assert list(table.label) == ["mine", "", "dark", ""]
    assert list(table.model_labelled) == ["", "", "label by eye", ""]
    assert len(service.bodies) == 1
    assert (take / "labels.csv").read_text() == rows


def test_the_folders_classes_come_with_their_descriptions_and_may_be_declined(watch, service, take):
    write(take.parent.parent / "dataset.yaml", "classes: {dark: The lamp is off, lit: It is on}")
    service.bright = "other"
    assert list(watch(*SERVER, "--pick").end) == [5, 10]
    assert "dark: The lamp is off" in service.bodies[0]["messages"][0]["content"]


def test_a_stopped_run_goes_on_and_a_changed_video_is_watched_again(watch, service, take):
    service.fails_at = 3
    assert "answers 403" in watch(*SERVER)
    assert len(watch(*SERVER)) == 4
    assert len(service.bodies) == 5
    write_video(take / "door.mp4", np.arange(210) / 10, [250] * 210)
    assert set(watch(*SERVER).text) == {"It is very bright."}


@pytest.mark.parametrize(
    ("labels", "options", "advice"),
    [
        ("start,end,text\n0,4,mine\n", [], "Name a new column with --column"),
        (
            "start,end,label\n0,4,a\n",
            ["--pick", "--column", "b"],
            "Name the classes with --classes",
        ),
        ("start,end,label\n0,4,a\n", ["--frames", 17], "--frames takes 1 to 16"),
        ("start,end,label\n0,4,a\n", ["--stream", "dor"], "Did you mean 'door'"),
    ],
)
def test_refusals_come_before_any_request(watch, service, take, labels, options, advice):
    write(take / "labels.csv", labels)
    assert advice in watch(*SERVER, *options)
    assert not service.bodies


def test_a_folder_without_video_is_refused_as_such(watch, service, take):
    (take / "door.mp4").unlink()
    write(take / "wrist.csv", "time,acc_x\n0,1\n1,2\n")
    assert "site has no stream with video" in watch(*SERVER)


def test_a_lone_videos_captions_are_found_again(harlab_cli, service, take, tmp_path):
    video, out = take / "door.mp4", tmp_path / "seen"
    assert harlab_cli("labels", "watch", video, "--out", out, *SERVER)[0] == 0
    status, printed, _ = harlab_cli("inspect", video, "--dataset", out)
    assert status == 0 and "4 spans cover 100%" in printed and "--label-column" not in printed


@given(st.floats(0, 1e4), st.floats(0.01, 300), st.floats(0.5, 60))
def test_stretches_cover_the_video_end_to_end(start, length, seconds):
    parts = stretches(start, start + length, seconds)
    assert (parts[0][0], parts[-1][1]) == (start, start + length)
    assert all(before[1] == after[0] for before, after in pairwise(parts))
    assert all(min(length, seconds / 2) - 1e-6 < b - a < 1.5 * seconds + 1e-6 for a, b in parts)


def test_a_local_model_can_only_name_a_class(watch, tmp_path):
    folder = tiny_vision.write_smolvlm(tmp_path / "tiny")
    table = watch("--model", folder, "--classes", "sand", "fetch tools", "--seconds", 10)
    assert len(table) == 2
    assert set(table.label) <= {"sand", "fetch tools"}
    assert set(table.model_labelled) == {"label by tiny"}
    assert "cannot be had" in watch("--model", tmp_path / "absent")


@pytest.mark.slow
def test_the_published_model_looks_at_the_frame(hub):
    hub(VisionLanguage, VISION_MODEL)
    prompt = Prompt("What colour is this picture?", "Colour", ("red", "blue"))
    frames = np.full((2, 1, 64, 64, 3), np.array([255, 0, 0]), np.uint8)
    frames[1] = frames[1][..., ::-1]
    assert [LocalViewer(VISION_MODEL).look(prompt, one) for one in frames] == ["red", "blue"]
