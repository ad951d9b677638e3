"""Video and sound keep their times, and lose faces, speech and everything beside the two tracks."""

import base64
import io
import re
import shutil
import subprocess
from fractions import Fraction
from types import SimpleNamespace

import av
import browser
import numpy as np
import pytest
import soxr
from pages import check_on_a_phone, leave_and_come_back
from PIL import Image
from samples import write, write_video
from scipy.io import wavfile

from harlab.apps.anonymise import faces, footage, voices
from harlab.apps.anonymise.run import anonymise
from harlab.errors import HarlabError
from harlab.io import media
from harlab.io.media.audio import channels
from harlab.simulation import write_workshop

TIMES = [0.25, 0.3, 0.37, 0.6, 0.61, 1.2, 1.5, 2.0]
GREY = (128 - 16) * 255 / 219


@pytest.fixture
def witnesses(monkeypatch):
    """In place of the networks: a face at the top left at 0.3 s, and speech from 0.5 to 0.7 s."""
    face = np.array([(0.3, (0.1, 0.1, 0.2, 0.2), 0.9)], faces.FACE)
    nobody = SimpleNamespace(heads=lambda *_: (np.empty(0), np.empty((0, 4)), np.empty(0)))
    monkeypatch.setattr(faces, "faces_in", lambda *_: face)
    monkeypatch.setattr(voices, "speech_in", lambda *_: [(0.5, 0.7)])
    monkeypatch.setattr(footage.people, "people_in", lambda _: nobody)
    monkeypatch.setattr(footage.people, "version", tuple)
    monkeypatch.setattr(footage.FootageCopier, "check_ready", lambda *_: None)
    for network in ("_silero", "_face_network"):
        monkeypatch.setattr(footage.FootageCopier, network, None)


def write_tagged(path, video, sound, rate=48_000, layout="stereo", times=TIMES, size=(64, 48)):
    """With tags, and every track twice. The picture is white on the left, and the sound a chirp."""
    path.parent.mkdir(parents=True, exist_ok=True)
    tick = Fraction(1, 10 if path.suffix == ".avi" else 1000)
    with av.open(str(path), "w") as container:
        container.metadata.update(title="jdoe", artist="jdoe", location="+52.5200+013.4050/")
        copies = range(1 + bool(video))
        videos = [container.add_stream(video, 10) for _ in copies if video]
        sounds = [container.add_stream(sound, rate, layout=layout) for _ in copies]
        for stream in videos:
            stream.width, stream.height = size
            stream.time_base = stream.codec_context.time_base = tick
        for stream in videos + sounds:
            stream.metadata.update(title="jdoe", handler_name="jdoe")
        pixels = np.zeros((*size[::-1], 3), np.uint8)
        pixels[:, : size[0] // 2] = 255
        for stream in videos:
            for time in times:
                frame = av.VideoFrame.from_ndarray(pixels, "rgb24")
                frame.pts, frame.time_base = round(time / tick), tick
                container.mux(stream.encode(frame))
            container.mux(stream.encode())
        chirp = 0.4 * np.sin(900 * (np.arange(2 * rate) / rate + 1) ** 2, dtype="f4")
        for stream in sounds:
            packed = chirp.repeat(av.AudioLayout(layout).nb_channels)[None]
            frame = av.AudioFrame.from_ndarray(packed, "flt", layout)
            frame.sample_rate, frame.pts = rate, 0
            container.mux([*stream.encode(frame), *stream.encode()])
    return path


def times_of(path):
    return [time for time, _ in media.pictures(path, 0)]


@pytest.mark.parametrize(
    ("name", "video", "sound", "options"),
    [
        ("a.mp4", "libx264", "aac", {}),
        ("a.MOV", "mpeg4", "aac", {"rate": 44_100}),
        ("a.m4v", "libx264", "aac", {"layout": "mono"}),
        ("a.mkv", "mpeg4", "libopus", {"size": (65, 49)}),
        ("a.webm", "libvpx", "libopus", {}),
        ("a.avi", "mpeg4", "pcm_s16le", {"times": [0, 0.1, 0.3, 0.4, 1.5, 1.6]}),
        ("a.wav", None, "pcm_s24le", {"layout": "7.1"}),
        ("a.flac", None, "flac", {"rate": 8000}),
        ("a.mp3", None, "libmp3lame", {"rate": 44_100}),
        ("a.m4a", None, "aac", {}),
        ("a.ogg", None, "libopus", {}),
    ],
)
def test_every_container_keeps_its_times_and_loses_the_rest(
    witnesses, tmp_path, name, video, sound, options
):
    original = write_tagged(tmp_path / "data" / name, video, sound, **options)
    assert b"jdoe" in original.read_bytes()
    copy = anonymise(original, tmp_path / "out").out / name
    assert not re.search(rb"jdoe|52\.52", copy.read_bytes())
    with av.open(copy) as container:
        assert [stream.type for stream in container.streams] == ["video"] * bool(video) + ["audio"]
    rate = options.get("rate", 48_000)
    before, after = (np.hstack(list(channels(path, 0))) for path in (original, copy))
    lossy = name in ("a.mp3", "a.webm")
    assert abs(after[:, int(0.53 * rate) : int(0.67 * rate)]).max() <= 0.002 * lossy
    for kept in (slice(rate // 10, int(0.45 * rate)), slice(int(0.75 * rate), int(1.9 * rate))):
        assert (after[:, kept] - before[:, kept]).std() < (0.03 if lossy else 3e-5)
    if video:
        assert times_of(copy) == pytest.approx(times_of(original), abs=1e-9)
        first, *_, last = (picture.square(20, False) for _, picture in media.pictures(copy, 0))
        assert first[2:5, 2:5] == pytest.approx(GREY, abs=4)
        assert (last[2, 2], first[17, 2], first[17, 17]) == pytest.approx((255, 255, 0), abs=6)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["sample_edit_list.mp4", "bt601.mov", "sample_shorter_audio.mp4"])
def test_awkward_real_files_read_as_before(witnesses, real_data, tmp_path, name):
    original = real_data / "formats/media" / name
    copy = anonymise(original, tmp_path / "out").out / name
    for medium in ("video", "audio"):
        before, after = (media.timing_of(path, medium) for path in (original, copy))
        assert (after.start, after.end) == pytest.approx((before.start, before.end), abs=1e-6)
    frames = zip(media.pictures(original, 0), media.pictures(copy, 0), strict=True)
    for (time, picture), (new_time, new) in frames:
        assert (new_time, new.upright_size(999)) == (pytest.approx(time), picture.upright_size(999))
    lower_halves = (p.square(32, True)[16:].astype(int) for p in (picture, new))
    assert abs(np.subtract(*lower_halves)).mean() < 3
    with av.open(copy) as container:
        assert len(container.streams) == 2
        assert not container.metadata.keys() & {"location", "creation_time"}


@pytest.mark.slow
def test_a_model_trains_on_the_copy_as_on_the_original(
    witnesses, monkeypatch, harlab_cli, tmp_path
):
    monkeypatch.setattr(voices, "speech_in", lambda *_: [])
    write_workshop(data := tmp_path / "data", workers=3, seconds=40)
    for video in sorted(data.rglob("*.mp4"))[1:]:
        video.unlink()
    result = anonymise(data, tmp_path / "out")
    assert result.left_out == {}
    timelines = []
    for folder in (data, result.out):
        assert harlab_cli("inspect", folder)[0] == 0
        options = "--test p03 --streams wrist room --trainer.max_epochs 1 --data.epoch 1"
        run = tmp_path / f"{folder.name}-run"
        assert harlab_cli("fit", folder, "--out", run, *options.split())[0] == 0
        timelines.append((run / "timeline.csv").read_text())
    assert timelines[0] == timelines[1]


def test_a_recordings_settings_for_a_video_go_with_the_video(witnesses, tmp_path):
    write_tagged(tmp_path / "data/p1/r1/room.wav", None, "pcm_s16le")
    write_video(tmp_path / "data/p1/r1/cam.mp4", [0, 0.1], [9, 9])
    write(tmp_path / "data/dataset.yaml", "recordings: {p1/r1: {streams: {cam: {person: 2}}}}")
    out = anonymise(tmp_path / "data", tmp_path / "out", leave_out=["cam.mp4"]).out
    assert "cam" not in (out / "dataset.yaml").read_text()


def test_a_chapter_goes_when_one_before_it_is_cut_short(witnesses, tmp_path):
    folder = tmp_path / "data/p1/r1"
    for number in (1, 2, 3):
        write_tagged(folder / f"room_part{number}.wav", None, "pcm_s16le")
    write(cut := folder / "room_part2.wav", cut.read_bytes()[:50_000])
    result = anonymise(tmp_path / "data", tmp_path / "out")
    assert [file.name for file in result.files] == ["p1/r1/room_part1.wav"]
    assert "cut short" in result.left_out["p1/r1/room_part2.wav"]
    assert "room_part2.wav, which is left out" in result.left_out["p1/r1/room_part3.wav"]


@pytest.mark.parametrize("name", ["b.mp4", "b.wav"])
def test_an_empty_file_is_left_out_and_the_run_goes_on(witnesses, tmp_path, name):
    write_tagged(tmp_path / "data/c.wav", None, "pcm_s16le")
    write(tmp_path / "data" / name, b"")
    result = anonymise(tmp_path / "data", tmp_path / "out")
    assert result.left_out[name].startswith("it is cut short or cannot be decoded (it is empty)")
    assert [file.name for file in result.files] == ["c.wav"]


def test_the_page_shows_the_copy_and_its_ticks_make_the_table_that_mends_it(witnesses, tmp_path):
    name = '<b>"a.mp4'
    original = write_tagged(tmp_path / "data" / name, "libx264", "aac")
    result = anonymise(original, tmp_path / "out")
    assert result.page == tmp_path / "out.check.html"
    with browser.chromium() as chromium, browser.window(chromium) as (context, _):
        tab = context.new_page()
        tab.goto(result.page.as_uri())
        worst = tab.locator("figure").first
        assert re.match(f"{name} at 0.25 s: a head was lost", worst.inner_text().strip())
        encoded = worst.locator("img").get_attribute("src").partition(",")[2]
        worst.get_by_label("A face shows").check()
        assert leave_and_come_back(tab).locator("textarea").is_visible()
        blank = write(tmp_path / "blank.csv", tab.locator("textarea").input_value())
        check_on_a_phone(chromium, result.page)
    shown = np.asarray(Image.open(io.BytesIO(base64.b64decode(encoded))))
    assert shown[4:8, 6:10] == pytest.approx(GREY, abs=8)
    copy = anonymise(original, tmp_path / "out", blank=blank).out / name
    pixels = np.array([picture.square(8, False) for _, picture in media.pictures(copy, 0)])
    assert pixels == pytest.approx(GREY, abs=3)
    assert not np.hstack(list(channels(copy, 0))).any()


def test_nothing_is_written_without_a_witness(monkeypatch, tmp_path):
    write_video(video := tmp_path / "data/a.mp4", [0, 0.1], [9, 9])
    monkeypatch.setattr(footage, "find_spec", lambda name: name != "deface")
    with pytest.raises(HarlabError, match=r"needs deface\. .* pip install '\.\[anonymise\]'$"):
        anonymise(video, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_a_video_of_nobody_is_written_with_a_note(pose_weights, tmp_path):
    pytest.importorskip("deface")
    write_video(video := tmp_path / "data/a.mp4", [0, 0.1], [9, 9])
    assert "Nobody was found in a.mp4" in anonymise(video, tmp_path / "out").summary()


def test_speech_is_silenced_though_the_channels_cancel_and_noise_is_kept(tmp_path):
    pytest.importorskip("silero_vad")
    voice = shutil.which("espeak-ng") or pytest.skip("espeak-ng is not installed")
    subprocess.run([voice, "-w", tmp_path / "said.wav", "My name is on the door"], check=True)
    rate, said = wavfile.read(tmp_path / "said.wav")
    said = soxr.resample(np.trim_zeros(said).astype("f4"), rate, 16_000)
    sound = np.random.default_rng(0).normal(0, 0.01, 16 * 16_000).astype("f4")
    spoken = slice(12 * 16_000, 12 * 16_000 + len(said))  # across the end of the first piece
    sound[spoken] += 0.01 * said / said.std()
    wavfile.write(original := tmp_path / "room.wav", 16_000, np.column_stack([sound, -sound]))
    _, copy = wavfile.read(anonymise(original, tmp_path / "out").out / "room.wav")
    assert not copy[spoken].any()
    assert np.array_equal(copy[: 11 * 16_000, 0], sound[: 11 * 16_000])


@pytest.mark.slow
def test_real_faces_are_found_large_small_turned_and_at_the_edge(real_data):
    pytest.importorskip("deface")
    network, video = faces.CenterFace(), real_data / "utd-mhad/s1/a05_t4/rgb.mp4"
    whole = Image.fromarray(next(media.pictures(video, 0))[1].upright(320, 240))
    small = Image.new("RGB", (1920, 1080), "white")
    small.paste(whole, (960 - 147, 540 - 81))
    views = {
        "large": (whole.crop((135, 69, 159, 93)).resize((720, 720)), (0.5, 0.5)),
        "small": (small, (0.5, 0.5)),
        "lying": (whole.rotate(90, expand=True), (81 / 240, 1 - 147 / 320)),
        "edge": (whole.crop((143, 0, 320, 240)), (4 / 177, 81 / 240)),
    }
    for name, (image, centre) in views.items():
        picture = media.video.DecodedPicture(av.VideoFrame.from_image(image), {})
        boxes = faces.faces_in_frame(network, picture, closely=True)
        assert ((boxes[:, :2] < centre) & (centre < boxes[:, 2:4])).all(1).any(), name


def blank_table(tmp_path, *rows):
    return write(tmp_path / "blank.csv", "\n".join(["file,start,end", *rows, ""]))


def test_blanks_add_up_over_runs_and_are_not_counted_as_heads(witnesses, tmp_path):
    original = write_tagged(tmp_path / "data/a.mp4", "libx264", "aac")
    anonymise(original, out := tmp_path / "out", blank=blank_table(tmp_path, "a.mp4,0,1"))
    anonymise(original, out, blank=blank_table(tmp_path, "a.mp4,1,9"))
    (out / "a.mp4").unlink()
    result = anonymise(original, out)
    assert "heads are covered in 0 of 8 frames, and 8 more are blanked" in result.summary()
    pixels = np.array([picture.square(8, False) for _, picture in media.pictures(out / "a.mp4", 0)])
    assert pixels == pytest.approx(GREY, abs=3)


@pytest.mark.parametrize(
    ("row", "message"),
    [("a.wav,60,70", "outside a.wav"), ("a.wav,-2,-1", "outside"), ("b.wav,0,1", "is gone.$")],
)
def test_a_blank_that_would_hide_nothing_is_refused(witnesses, tmp_path, row, message):
    original = write_tagged(tmp_path / "data/a.wav", None, "pcm_s16le")
    with pytest.raises(HarlabError, match=message):
        anonymise(original, tmp_path / "out", blank=blank_table(tmp_path, row))
    assert not anonymise(original, tmp_path / "out").has_earlier_removals


def test_a_blank_for_a_file_whose_original_is_gone_is_named_and_blocks_nothing(witnesses, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    _, *gone = (write_tagged(data / f"{name}.wav", None, "pcm_s16le") for name in "abc")
    anonymise(data, out, blank=blank_table(tmp_path, "b.wav,0,1"))
    for path in gone:
        path.unlink()
    blank = blank_table(tmp_path, "b.wav,0,1", "c.wav,0,1")
    summary = anonymise(data, out, blank=blank).summary()
    assert "Not blanked or muted: c.wav. The original is gone" in summary
    for _ in range(2):
        result = anonymise(data, out, blank=blank, leave_out=["c.wav"])
        assert ([file.name for file in result.files], result.not_blanked) == (
            ["a.wav", "b.wav"],
            [],
        )


def test_mute_silences_everything_on_later_runs_too(witnesses, harlab_cli, tmp_path):
    data, out = tmp_path / "data", tmp_path / "out"
    write_tagged(data / "a.mp4", "libx264", "aac")
    anonymise(data, out)
    assert harlab_cli("anonymise", data, "--out", out, "--mute")[0] == 0
    write_tagged(data / "b.wav", None, "pcm_s16le")
    files = anonymise(data, out).files
    assert [np.hstack(list(channels(out / file.name, 0))).any() for file in files] == [False] * 2
    assert files[0].blanked_frames == 0


def test_speech_under_a_louder_hum_is_silenced_and_the_hum_is_kept(tmp_path):
    pytest.importorskip("silero_vad")
    voice = shutil.which("espeak-ng") or pytest.skip("espeak-ng is not installed")
    subprocess.run([voice, "-w", tmp_path / "said.wav", "My name is on the door"], check=True)
    rate, said = wavfile.read(tmp_path / "said.wav")
    said, times = np.trim_zeros(said), np.arange(6 * rate) / rate
    hum = sum(np.sin(2 * np.pi * 100 * n * times + n * n) / n**0.5 for n in range(1, 40))
    sound = (0.1 * hum / hum.std()).astype("f4")
    spoken = slice(3 * rate, 3 * rate + len(said))
    sound[spoken] += 0.025 * said / said.std()  # 12 dB below the hum
    wavfile.write(original := tmp_path / "room.wav", rate, sound)
    _, copy = wavfile.read(anonymise(original, tmp_path / "out").out / "room.wav")
    assert not copy[spoken].any()
    assert np.array_equal(copy[: 2 * rate], sound[: 2 * rate])
