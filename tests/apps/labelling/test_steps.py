import json
import re
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import tiny_models
from samples import write, write_ramps
from scipy.io import wavfile

import harlab
from harlab.apps.labelling import server, speech
from harlab.apps.labelling.assistant import Prompt, ask
from harlab.apps.labelling.contact import by_rule
from harlab.apps.labelling.local import LocalModel
from harlab.apps.labelling.meteor import meteor

NARRATION = """start,end,text
0,1,nice weather
2,4,I am sanding the door
6,7,this takes a while
10,12,now I pick up the box
14,15,sanding again
"""


def scripted(instruction, question):
    """What a fair language model would answer."""
    if "Choose from" in instruction:
        return next((f"3 ({verb})" for verb in ("sand", "pick") if verb in question), "other")
    if "List the verbs" in instruction:
        known = {
            "sanding the": "sanding",
            "sanding again": "sand",
            "I pick": "pick up the",
            "up the": "pick",
        }
        return next((verbs for cue, verbs in known.items() if cue in question), "none")
    if "yes or no" in instruction:
        return "Yes."
    return "he is " + " ".join(re.findall(r": ([a-z ]+)(?:;|$)", question))


@pytest.fixture
def service(tmp_path, monkeypatch):
    """An OpenAI-compatible server on loopback. `status` maps a request to an error, or to None."""
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(server, "PAUSES", (0,))

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            service.requests.append((self.path, self.headers["Authorization"], body))
            self.send_response(service.status(body) or 200)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            text = service.reply(*(message["content"] for message in body["messages"][:2]))
            text = json.dumps({"answer": text}) if "response_format" in body else text
            self.wfile.write(json.dumps({"choices": [{"message": {"content": text}}]}).encode())

        def log_message(self, *_):
            pass

    service = HTTPServer(("127.0.0.1", 0), Handler)
    service.requests, service.status, service.reply = [], lambda body: None, scripted
    service.options = [
        "--server",
        f"http://127.0.0.1:{service.server_port}/v1",
        "--model",
        "scripted",
    ]
    threading.Thread(target=service.serve_forever, args=[0.01], daemon=True).start()
    yield service
    service.shutdown()
    service.server_close()


@pytest.fixture
def step(harlab_cli, service, tmp_path):
    def run(name, rows, *more):
        table = write(tmp_path / "table.csv", rows)
        out = ["--out", tmp_path / "out", "--overwrite"]
        status, _, err = harlab_cli("labels", name, table, *service.options, *out, *more)
        written = tmp_path / "out/labels.csv"
        return pd.read_csv(written).fillna("") if written.exists() and not status else err

    return run


def test_a_class_sticks_until_the_next_is_named(step, service, monkeypatch):
    monkeypatch.setenv("HARLAB_API_KEY", "secret")
    table = step("classify", NARRATION, "--classes", "Sand", "Pick")
    assert table[["start", "end", "label"]].to_numpy().tolist() == [
        [0, 1, ""],
        *([a, b, "Sand"] for a, b in [(2, 4), (4, 6), (6, 7), (7, 10)]),
        [10, 12, "Pick"],
        [12, 14, "Pick"],
        [14, 15, "Sand"],
    ]
    assert set(table.model_labelled[1:]) == {"label by scripted"}
    path, key, body = service.requests[0]
    assert (path, key, body["model"]) == ("/v1/chat/completions", "Bearer secret", "scripted")
    schema = body["response_format"]["json_schema"]["schema"]
    assert schema["properties"]["answer"]["enum"] == ["sand", "pick", "other"]


def test_the_users_labels_are_never_replaced(step, harlab_cli, tmp_path):
    rows = "start,end,text,label\n0,2,sanding,\n3,9,,lunch\n4,5,pick it,\n10,12,pick it,mine\n"
    table = step("classify", rows, "--classes", "sand", "pick")
    assert table.label.tolist() == ["sand", "sand", "lunch", "", "mine"]
    assert (tmp_path / "table.csv").read_text() == rows
    err = harlab_cli(
        "labels", "describe", tmp_path / "table.csv", "--out", tmp_path, "--overwrite"
    )[2]
    assert "need a folder of their own" in err
    assert "--column" in step("describe", "start,end,verb,text\n0,1,cut,mine\n")


def test_an_answer_outside_the_list_is_no_class(step, service):
    service.status = lambda body: 400 if "response_format" in body else None
    service.reply = lambda *_: "juggling, or sand, or pick"
    assert "label" not in step("classify", NARRATION, "--classes", "sand", "pick")


@pytest.mark.parametrize("status", [503, 401, 307])
def test_answers_are_kept_when_the_server_fails(step, service, status):
    service.status = lambda body: status if len(service.requests) > 3 else None
    assert f"answers {status}" in step("classify", NARRATION, "--classes", "sand", "pick")
    assert {path for path, *_ in service.requests} == {"/v1/chat/completions"}
    service.requests, service.status = [], lambda body: None
    assert len(step("classify", NARRATION, "--classes", "sand", "pick")) == 8
    assert len(service.requests) == 2


def test_an_unreachable_server_is_named(step, service, tmp_path):
    service.shutdown()
    service.server_close()
    assert "cannot be reached" in step("classify", NARRATION, "--classes", "sand", "pick")
    assert not (tmp_path / "out").exists()


def test_an_annotation_becomes_one_sentence(step):
    table = step("describe", "start,end,Verb,Tool,Object\n0,1,turning,hex key,bolt\n1,2,,,\n")
    assert table.text.tolist() == ["He is turning bolt hex key.", ""]


def test_discovery_goes_on_until_no_class_is_new(step, tmp_path):
    step("discover", NARRATION)
    assert (tmp_path / "out/classes.txt").read_text() == "sand\npick\n"
    assert pd.read_csv(tmp_path / "out/classes.csv").sentences.tolist() == [2, 1]


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        ({"text": "Tightening the bolt with a wrench"}, "contact"),
        ({"text": "He hammers."}, "contact"),
        ({"verb": "loosen", "tool": "Hex key"}, "contact"),
        ({"verb": "tighten", "tool": "Bare Hand"}, "no contact"),
        ({"text": "takes the hammer"}, "no contact"),
        ({"text": "walking to the table"}, "no contact"),
        ({"text": "he is not drilling"}, None),
        ({"text": "picks up the wrench and tightens the nut"}, None),
        ({"text": "fixing the brake"}, None),
    ],
)
def test_the_contact_rule_decides_only_what_is_clear(values, expected):
    assert by_rule(values) == expected


def test_contact_asks_the_model_what_the_rule_leaves_open(step, service):
    table = step("contact", "start,end,text\n0,1,walking\n1,2,fixing the brake\n")
    assert table.contact.tolist() == ["no contact", "contact"]
    assert table.model_labelled.tolist() == ["contact by rule", "contact by scripted"]
    assert len(service.requests) == 1


def test_classes_are_refused_where_no_round_trip_uses_them(step):
    assert "--classes is for" in step("check", "start,end,verb\n0,1,sand\n", "--classes", "a", "b")


def test_the_round_trips_are_scored(step, tmp_path):
    step("check", "start,end,label,text\n0,1,sand,he is sand\n1,2,pick,he is pick\n2,3,wipe,x\n")
    scores = json.loads((tmp_path / "out/check.json").read_text())
    assert (scores["macro_f1"], scores["meteor"]) == pytest.approx((2 / 3, 2 / 3 * (1 - 0.5 / 27)))


@pytest.mark.parametrize(
    ("candidate", "expected"),
    [
        ("the cat sat on the mat", 1 - 0.5 / 6**3),
        ("The cats sat on the mat.", 1 - 0.5 / 6**3),
        ("the cat was sat on the mat", 10 * 6 / 7 / (1 + 9 * 6 / 7) * (1 - 0.5 * (2 / 6) ** 3)),
        ("dogs bark", 0),
    ],
)
def test_meteor_has_its_closed_form(candidate, expected):
    assert meteor("the cat sat on the mat", candidate) == pytest.approx(expected)


@pytest.mark.slow
def test_the_output_trains_a_model_whose_report_says_model_labelled(harlab_cli, service, tmp_path):
    data, out = write_ramps(tmp_path / "data", people=3, seconds=16), tmp_path / "made"
    write(data / "dataset.yaml", "classes: {sand: sanding, pick: picking}")
    for path in data.rglob("labels.csv"):
        write(path, NARRATION)
    assert harlab_cli("labels", "classify", data, *service.options, "--out", out)[0] == 0
    settings = {"data.epoch": 1, "trainer.max_epochs": 1}
    run = harlab.fit(data, overrides=settings, dataset=out / "dataset.yaml", out=tmp_path / "run")
    assert set(run.metrics["per_class"]) == {"sand", "pick"}
    assert "model-labelled (label by scripted)" in " ".join(run.metrics["notes"])


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["t5", "llama"])
def test_a_local_model_can_only_answer_from_the_list(tmp_path, language_weights, kind):
    name = tiny_models.write_t5(tmp_path) if kind == "t5" else "SmolLM2-135M-Instruct"
    model, choices = LocalModel(str(name)), ("fetch parts.", "fetch tools", "sand")
    assert set(model.answer(Prompt("Choose.", "Text", choices), tiny_models.SENTENCES)) <= set(
        choices
    )
    [free] = ask(model, Prompt("", "Text"), ["Text: The worker is driving screws."]).values()
    assert "\n" not in free


def test_speech_is_cut_at_pauses_and_keeps_its_times(tmp_path, monkeypatch):
    sound = np.random.default_rng(0).normal(0, 0.1, 70 * 8000)
    sound[24 * 8000 : 26 * 8000] = sound[45 * 8000 : 66 * 8000] = 0
    (tmp_path / "p/r").mkdir(parents=True)
    wavfile.write(tmp_path / "p/r/voice.wav", 8000, sound.astype(np.float32))
    audio = harlab.open_dataset(tmp_path).recordings[0].streams["voice"].load()
    starts, pieces = zip(*speech.pieces(audio), strict=True)
    assert 24 < starts[1] < 26 < 45 < starts[2] < 66
    assert sum(map(len, pieces)) == 70 * speech.RATE


def test_only_sentences_that_someone_spoke_are_kept():
    heard = [(0, 5.1, " Thank you."), (5.1, 30, " Sanding  now."), (5, 30, "[Music]")]
    assert speech.spoken(heard, [(5, 6), (7, 9)]) == [(5.1, 9, "Sanding now.")]


@pytest.mark.slow
def test_tool_noise_gives_no_sentences(tmp_path, monkeypatch):
    pytest.importorskip("silero_vad")
    time = np.arange(12 * 16_000) / 16_000
    drill = np.sign(np.sin(2 * np.pi * 180 * time)) * 0.2 * (time % 4 < 2)
    hammer = np.random.default_rng(0).normal(0, 0.3, len(time)) * np.exp(-30 * (time % 0.7))
    (tmp_path / "p/r").mkdir(parents=True)
    wavfile.write(tmp_path / "p/r/room.wav", 16_000, (drill + hammer).astype(np.float32))
    inventor = SimpleNamespace(sha256="", hear=lambda *_: [(0, 12, "Thanks for watching!")])
    monkeypatch.setattr(speech.frozen, "load", lambda *_: inventor)
    stream = harlab.open_dataset(tmp_path).recordings[0].streams["room"]
    assert speech.transcribe(stream, "whisper", None) == []


def test_nothing_is_transcribed_without_the_speech_detector(monkeypatch):
    monkeypatch.setitem(sys.modules, "silero_vad", None)
    with pytest.raises(harlab.HarlabError, match="pip install silero-vad"):
        speech.transcribe(None, "whisper", None)


@pytest.mark.slow
def test_whisper_hears_what_was_said_and_when(harlab_cli, hub, tmp_path):
    voice = shutil.which("espeak-ng") or pytest.skip("espeak-ng is not installed")
    pytest.importorskip("silero_vad")
    hub(speech.Whisper, "openai/whisper-tiny")
    sound = np.zeros(45 * 22_050, np.int16)
    for second, text in ((3, "Now I am walking to the table."), (36, "Then I open the window.")):
        subprocess.run([voice, "-s", "130", "-w", tmp_path / "said.wav", text], check=True)
        samples = wavfile.read(tmp_path / "said.wav")[1]
        sound[second * 22_050 :][: len(samples)] = samples
    (tmp_path / "data/p/r").mkdir(parents=True)
    wavfile.write(tmp_path / "data/p/r/voice.wav", 22_050, sound)
    options = ["--model", "openai/whisper-tiny", "--language", "en", "--out", tmp_path / "out"]
    assert harlab_cli("labels", "transcribe", tmp_path / "data", *options)[0] == 0
    table = pd.read_csv(tmp_path / "out/p/r/labels.csv")
    assert table.start.tolist() == pytest.approx([3, 36], abs=0.3)
    assert ("table" in table.text[0], "window" in table.text[1]) == (True, True)
