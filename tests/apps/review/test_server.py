"""The command as a process of its own, and the requests that go to the advisor."""

import io
import json
import signal
import subprocess
import sys
import threading
import time
from contextlib import contextmanager, suppress

import httpx
import pandas as pd
import pytest
from review_client import Client, review_of
from samples import write_ramps, write_waves

from harlab.apps.review.advice import Status
from harlab.apps.review.run import reviewing
from harlab.apps.review.worker import AdvisorProcess
from harlab.datasets import open_dataset

# The advisor would only keep the cores busy. The request for poses stands for a long cache build.
WITHOUT_ADVISOR = """
import sys, threading
from harlab.cli import main
from harlab.apps.review.api import Api
from harlab.apps.review.background import Background
Background._start_advisor = lambda _: None
Api.poses = lambda *_: print("busy", flush=True) or threading.Event().wait()
status = main()
print("torch" in sys.modules)
sys.exit(status)
"""


@pytest.fixture
def data(tmp_path):
    return write_ramps(tmp_path / "data", people=2, seconds=20)


@contextmanager
def command(*words, start=("-c", WITHOUT_ADVISOR)):
    arguments = [sys.executable, *start, "review", *map(str, words)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(arguments, text=True, **pipes) as process:
        try:
            with Client(process.stdout.readline().strip()) as client:
                yield process, client
        finally:
            process.kill()


def wait_for(client, activity):
    while (status := client.json("status"))["activity"] != activity:
        time.sleep(0.1)
    return status


def test_every_saved_edit_survives_a_kill_and_a_restart_goes_on(data, tmp_path, harlab_cli):
    out, saved, enough = tmp_path / "labels", [0], threading.Event()

    def keep_labelling(client):
        with suppress(httpx.TransportError):
            while True:
                client.save([(n / 100, 19, "mine") for n in range(saved[0] + 1)])
                saved[0] += 1
                if saved[0] == 5:
                    enough.set()

    with command(data, "--out", out) as (process, client):
        status, _, message = harlab_cli("review", data, "--out", out)
        assert status == 1 and "Another harlab command is writing" in message
        (labelling := threading.Thread(target=keep_labelling, args=(client,))).start()
        assert enough.wait(120)
        process.kill()
        labelling.join()
        port = client.base_url.port
    survivors = open_dataset(data, out).recordings[0].spans()
    assert len(survivors) in (saved[0], saved[0] + 1)

    with command(data, "--out", out, "--port", port) as (process, client):
        assert client.base_url.port == port and len(client.spans()) == len(survivors)
        assert client.classes() == ["a", "b", "mine"]
        with suppress(httpx.TimeoutException):
            client.get("api/recordings/0/streams/0/poses", timeout=0.5)
        assert process.stdout.readline() == "busy\n"
        process.send_signal(signal.SIGTERM)
        printed, messages = process.communicate(timeout=60)
    assert process.returncode == 0 and "Traceback" not in messages
    assert client.base_url.path not in messages
    assert sorted(path.name for path in out.iterdir()) == ["dataset.yaml", "p1", "review.json"]
    assert printed == "False\n", "the page must not wait for torch"


@pytest.mark.slow
@pytest.mark.parametrize("activity", ["preparing", "idle"])
def test_ctrl_c_ends_it_cleanly_with_the_real_advisor(tmp_path, activity):
    data = write_waves(tmp_path / "data")
    with command(data, "--out", tmp_path / "labels", start=("-m", "harlab")) as (process, client):
        assert not wait_for(client, activity)["problem"]
        process.send_signal(signal.SIGINT)
        _, messages = process.communicate(timeout=120)
    assert process.returncode == 0 and "Traceback" not in messages


@pytest.mark.slow
def test_fit_trains_on_a_few_scattered_spans(tmp_path, harlab_cli):
    data, out = write_waves(tmp_path / "data"), tmp_path / "labels"
    for table in data.rglob("labels.csv"):
        table.unlink()
    with review_of(data, out) as client:
        for recording in range(3):
            client.save([(1, 5, "=saw"), (12.5, 16, "007"), (22, 26, "NA")], recording)
        words = client.json("project")["fit_command"].split()[1:]
    brief = ["--test", "p3", "--trainer.max_epochs", 1, "--out", tmp_path / "run"]
    assert harlab_cli(*words, *brief)[0] == 0
    _, facts, _ = harlab_cli("inspect", tmp_path / "run", "--json")
    assert sorted(json.loads(facts)["classes"]) == ["007", "=saw", "NA"]


def test_the_advisors_answers_name_recordings_by_index(data, tmp_path):
    with review_of(data, tmp_path / "labels", model="everyday", streams=["clock"]) as client:
        advisor = client.advisor
        assert advisor.options == {"model": "everyday", "streams": ("clock",), "trust": False}
        assert [len(spans) for spans in advisor.spans.values()] == [4, 4]
        row = {"start": 0, "end": 2, "label": "unknown", "confidence": 0.25}
        assert client.json("recordings/1/timeline") == {"version": 3, "rows": [row]}
        moment = {"recording": 1, "start": 1, "end": 2, "reason": "varied"}
        assert client.json("moments", count=2)["moments"][1:] == [moment]
        similar = client.json("recordings/0/similar", start=0, end=1, count=1)
        assert similar == {"moments": [moment | {"reason": "like p1/r0"}]}
        [disagreement] = client.json("disagreements")["disagreements"]
        assert (disagreement["recording"], disagreement["predicted"]) == (1, "b")
        assert client.post("api/retrain").json()["activity"] == "retraining"
        assert client.post("api/retrain/stop").json()["activity"] == "idle"
        client.save([], 0), client.save([], 1)
        assert client.post("api/retrain").json() == {"error": "Label something first."}
        assert client.get("api/moments?count=1001").status_code == 400
        for address in ("2", "2/labels", "0/streams/1/samples?start=0&end=1", "0/streams/0/media"):
            assert client.get(f"api/recordings/{address}").status_code == 404
    assert advisor.is_closed


def test_a_models_classes_are_offered_once(data, tmp_path):
    with review_of(data, tmp_path / "labels") as client:
        client.advisor.current = Status(classes=("B", "walk", "unknown", "sit"))
        client.json("status")
        assert client.post("api/classes/remove", json={"name": "sit"}).is_success
        client.json("status")
        assert client.classes() == ["a", "b", "walk"]


def test_the_list_is_csv_alone_and_leaves_out_what_is_labelled(tmp_path, harlab_cli):
    data, out = write_waves(tmp_path / "data"), tmp_path / "labels"
    for table in data.rglob("labels.csv"):
        table.unlink()
    assert harlab_cli("review", data, "--list", 10, "--out", out)[0] == 0 and not out.exists()
    with review_of(data, out) as client:
        client.save([(0, 30, "saw")], 0), client.save([(0, 30, "sand")], 2)
        status, printed, _ = harlab_cli("review", data, "--list", 10, "--out", out)
    moments = pd.read_csv(io.StringIO(printed))
    assert status == 0 and list(moments) == ["subject", "recording", "start", "end"]
    assert set(moments.subject) == {"p2"}
    assert (moments.end - moments.start).sum() == pytest.approx(10, abs=1)


@contextmanager
def with_the_real_advisor(data, out):
    advisors = []

    def build(*arguments, **options):
        advisors.append(AdvisorProcess(*arguments, **options))
        return advisors[0]

    with reviewing(data, out, advisor=build) as address, Client(address) as client:
        while not advisors:
            time.sleep(0.01)
        yield client, advisors[0].process


def test_labelling_goes_on_before_the_advisor_is_ready_and_after_it_has_died(data, tmp_path):
    with with_the_real_advisor(data, tmp_path / "labels") as (client, process):
        process.send_signal(signal.SIGSTOP)
        client.save([(0, 1, "a")])
        assert client.json("status")["activity"] == "preparing"
        assert client.json("moments") == {"moments": []}
        assert "still being prepared" in client.post("api/retrain").text
        process.kill()
        assert "process has ended" in wait_for(client, "idle")["problem"]
        assert client.json("recordings/0/timeline")["rows"] == []
        client.save([(0, 2, "a")])
        assert "<html" in client.get("").text and client.get("report/figure.js").is_success


@pytest.mark.slow
def test_the_advisors_process_follows_the_labels_and_ends_with_its_input(tmp_path):
    data = write_waves(tmp_path / "data")
    for table in data.rglob("labels.csv"):
        table.unlink()
    with with_the_real_advisor(data, tmp_path / "labels") as (client, process):
        client.save([(0, 10, "saw")])  # before it is ready
        wait_for(client, "idle")
        assert "at least two classes" in client.post("api/retrain").json()["error"]
        client.save([(0, 10, "saw"), (10, 20, "sand")])
        assert not wait_for(client, "idle")["problem"]
        rows = client.json("recordings/0/timeline")["rows"]
        assert {"saw", "sand"} <= {row["label"] for row in rows}
        assert client.json("recordings/0/similar", start=2, end=6, count=1)["moments"]
        process.stdin.close()  # as when the server is killed
        assert process.wait(120) == 0


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("missing --out labels", "missing: no such file or folder"),
        ("data --out labels --model runs/gone", "runs/gone: no such file or folder"),
    ],
)
def test_a_missing_input_is_refused_and_leaves_no_folder(
    data, harlab_cli, monkeypatch, words, message
):
    monkeypatch.chdir(data.parent)
    status, _, error = harlab_cli("review", *words.split())
    assert status == 1 and message in error and not (data.parent / "labels").exists()


@pytest.mark.parametrize("words", ["", "--list 60 --port 8000", "--out x --port 70000", "--list 0"])
def test_options_that_would_do_nothing_are_refused(data, harlab_cli, words):
    with pytest.raises(SystemExit, match="2"):
        harlab_cli("review", data, *words.split())
