import io
import threading
import wave
from fractions import Fraction

import av
import numpy as np
import pytest
from browser import chromium
from PIL import Image
from review_client import review_of
from samples import write, write_video

from harlab.apps.review import playback
from harlab.datasets import open_dataset
from harlab.report import playable, server

EVEN = np.arange(20) / 10
UNEVEN = np.cumsum([0, *[0.04, 0.04, 0.3, 0.1] * 4, 2.5, 0.04, 0.04])
BRIGHTNESS = 30 + 10 * np.arange(20)
CLICK = np.where(np.abs(np.arange(44_100) - 11_025) < 20, 0.9, 0)
"""Two seconds, with a click after half a second."""


def avi(folder):
    with av.open(str(folder / "cam.avi"), "w") as container:
        stream = container.add_stream("mjpeg", 10, width=34, height=18, pix_fmt="yuvj420p")
        for value in BRIGHTNESS:
            frame = av.VideoFrame.from_ndarray(np.full((18, 34, 3), value, np.uint8), "rgb24")
            container.mux(stream.encode(frame))


def chapters(folder):
    write_video(folder / "cam_001.mp4", EVEN[:10], BRIGHTNESS[:10], codec="libx264")
    write_video(folder / "cam_002.mp4", EVEN[:10], BRIGHTNESS[10:], (0, CLICK), codec="libx264")


def video(name, times, clicks=None, codec="mpeg4"):
    options = {"x265-params": "log-level=none"} if codec == "libx265" else None
    return lambda folder: write_video(folder / name, times, BRIGHTNESS, clicks, codec, options)


# The files, the times of their frames and of their click, and whether they play as they are.
VIDEOS = {
    "h264": (video("cam.mp4", EVEN, (0, CLICK), "libx264"), EVEN, 0.5, True),
    "h264 at a variable rate": (video("cam.mov", UNEVEN, None, "libx264"), UNEVEN, None, True),
    "mpeg-4 part 2": (video("cam.mp4", EVEN, (0.7, CLICK)), EVEN, 1.2, False),
    "hevc": (video("cam.mp4", EVEN, None, "libx265"), EVEN, None, False),
    "avi": (avi, EVEN, None, False),
    "matroska at a variable rate": (video("cam.mkv", UNEVEN), UNEVEN, None, False),
    "a late first frame": (video("cam.mp4", EVEN + 1, (0, CLICK), "libx264"), EVEN + 1, 0.5, False),
    "late and silent": (video("cam.mp4", EVEN + 3, None, "libx264"), EVEN + 3, None, False),
    "chapters": (chapters, EVEN, 1.5, False),
}
OFFSET, SPEED = 100, 1.05


@pytest.fixture(scope="module")
def client(tmp_path_factory):
    """Recording n holds the nth of `VIDEOS`, on a clock that is late and slow."""
    root = tmp_path_factory.mktemp("media") / "data"
    description = "recordings:\n"
    for index, (write_files, *_) in enumerate(VIDEOS.values()):
        (root / f"p1/r{index}").mkdir(parents=True)
        write_files(root / f"p1/r{index}")
        description += f"  p1/r{index}: {{clocks: {{cam: {{offset: 100, drift_ppm: 50000}}}}}}\n"
    write(root / "dataset.yaml", description)
    with review_of(root, root.parent / "labels") as client:
        client.root = root
        yield client


def played(client, recording=0, stream=0):
    """The stream's `media`, and the file that it plays."""
    media = client.json(f"recordings/{recording}")["streams"][stream]["media"]
    while not (status := client.get(f"{media['url']}/status").json())["ready"]:
        assert status["error"] is None and 0 <= status["progress"] <= 1
    return media, client.get(media["url"]).content


@pytest.mark.parametrize(("index", "name"), [*enumerate(VIDEOS)])
def test_a_still_is_the_frame_of_its_time_in_any_order(client, index, name):
    media, times = client.json(f"recordings/{index}")["streams"][0]["media"], VIDEOS[name][1]
    for frame in (0, 1, 2, 12, 19, 5):
        at = (on_clock(times[frame] + 0.02, times[0]) - media["start"]) / media["speed"]
        still = Image.open(io.BytesIO(client.get(f"{media['url']}/still?at={at}").content))
        assert np.mean(still) == pytest.approx(BRIGHTNESS[frame], abs=4)


def frames_of(content):
    with av.open(io.BytesIO(content)) as container:
        frames = [(f.time, f.to_ndarray(format="rgb24")) for f in container.decode(video=0)]
        codec = container.streams.video[0].codec_context
        assert codec.name == "h264"
    return np.array([time for time, _ in frames]), np.array([pixels for _, pixels in frames])


def click_in(content):
    with av.open(io.BytesIO(content)) as container:
        blocks = list(container.decode(audio=0))
    sound = np.concatenate([block.to_ndarray()[0] for block in blocks])
    return blocks[0].time + np.flatnonzero(sound > sound.max() / 2).mean() / blocks[0].rate


def on_clock(seconds, first_frame):
    return OFFSET + first_frame + (seconds - first_frame) * SPEED


@pytest.mark.parametrize(("index", "name"), [*enumerate(VIDEOS)])
def test_every_frame_and_the_sound_keep_their_time(client, index, name):
    _, times, click, plays_as_it_is = VIDEOS[name]
    media, content = played(client, index)
    own_files = [path.read_bytes() for path in (client.root / f"p1/r{index}").iterdir()]
    assert (content in own_files) == plays_as_it_is
    shown, pixels = frames_of(content)
    assert pixels[-20:].mean((1, 2, 3)) == pytest.approx(BRIGHTNESS, abs=4)
    on_page = media["start"] + media["speed"] * shown[-20:]
    assert on_page == pytest.approx(on_clock(times, times[0]), abs=1e-3)
    assert shown[0] == 0 and pixels[:-20].sum() == 0
    if click:
        heard = media["start"] + media["speed"] * click_in(content)
        assert heard == pytest.approx(on_clock(click, times[0]), abs=2e-3)
        sound = client.json(f"recordings/{index}")["streams"][1]
        assert sound["media"] is None
        drawn = on_clock(click, sound["start"] - OFFSET)  # each track drifts from its own start
        for lead in (0.01, 3, 0.3, 0.01):  # the file stays open between these
            view = {"start": drawn - lead, "end": drawn + lead, "width": 2000}
            plot = client.json(f"recordings/{index}/streams/1/samples", **view)
            [level] = np.array(plot.get("high") or plot["values"], float)
            assert plot["times"][np.nanargmax(level)] == pytest.approx(drawn, abs=2e-3 + lead / 500)


SEEK = """async ([url, seconds]) => {
  const video = Object.assign(document.createElement("video"), { src: url, muted: true });
  const event = (name) => new Promise((done, fail) => {
    video[`on${name}`] = done;
    video.onerror = () => fail(new Error(video.error.message));
  });
  await event("loadeddata");
  const context = new OffscreenCanvas(1, 1).getContext("2d"), shown = [];
  for (const second of seconds) {
    const drawn = new Promise((done) => video.requestVideoFrameCallback(done));
    video.currentTime = second;
    await Promise.all([event("seeked"), drawn]);
    context.drawImage(video, 0, 0, 1, 1);
    shown.push(context.getImageData(0, 0, 1, 1).data[1]);
  }
  return shown;
}"""


@pytest.fixture
def page(client):
    with chromium() as browser:
        page = browser.new_page()
        page.goto(f"{client.base_url}api/project")
        yield page


def test_a_browser_seeks_to_the_very_frame(client, page):
    wanted = [17, 3, 19, 10, 16, 0, 9]
    for index, (name, (_, times, *_)) in enumerate(VIDEOS.items()):
        media, _ = played(client, index)
        seconds = (on_clock(times[wanted] + 0.02, times[0]) - media["start"]) / media["speed"]
        shown = page.evaluate(SEEK, [f"{client.base_url}{media['url']}", seconds.tolist()])
        assert shown == pytest.approx(BRIGHTNESS[wanted], abs=4), name


def test_a_player_gets_the_file_in_pieces(client, monkeypatch):
    monkeypatch.setattr(server, "MEDIA_PIECE_BYTES", 500)
    media, content = played(client, 2)
    part = client.get(media["url"], headers={"range": "bytes=10-99"})
    assert (part.status_code, part.content) == (206, content[10:100])
    assert part.headers["content-type"] == "video/mp4"
    assert client.get(media["url"], headers={"range": "bytes=10-"}).content == content[10:]
    for first in (10, len(content) - 10):
        piece = client.get(
            media["url"], headers={"range": f"bytes={first}-", "sec-fetch-dest": "video"}
        )
        assert piece.content == content[first : first + 500]


@pytest.mark.parametrize("degrees", [90, 180, 270])
def test_a_turned_video_is_set_upright_as_the_model_sees_it_and_scaled_down(tmp_path, degrees):
    pixels = np.zeros((500, 1920, 3), np.uint8)
    pixels[:250, :960, 0] = 200
    (tmp_path / "data").mkdir()
    with av.open(str(path := tmp_path / "data/cam.mp4"), "w") as container:
        stream = container.add_stream(
            "libx264", 10, {"preset": "ultrafast"}, width=1920, height=500
        )
        stream.set_display_rotation(degrees)
        container.mux(stream.encode(av.VideoFrame.from_ndarray(pixels, "rgb24")) + stream.encode())
    with review_of(path, tmp_path / "labels") as client:
        _, [frame] = frames_of(played(client)[1])
    upright = np.rot90(pixels[::2, ::2], degrees // 90)
    assert frame.shape == upright.shape and np.abs(frame - upright.astype(int)).mean() < 3
    [(_, picture)] = open_dataset(path).recordings[0].streams["cam"].load().pictures(0)
    corners = np.ix_([0, -1], [0, -1], [0])
    assert ((picture.square(8, True)[corners] > 100) == (frame[corners] > 100)).all()


def test_a_plain_sound_file_is_served_and_any_other_is_converted(tmp_path):
    (folder := tmp_path / "data/p1/r1").mkdir(parents=True)
    with wave.open(str(folder / "near.wav"), "w") as file:
        file.setparams((1, 2, 22_050, 0, "NONE", ""))
        file.writeframes((CLICK * 2**15).astype("<i2").tobytes())
    with av.open(str(folder / "room.mp3"), "w") as container:
        stream = container.add_stream("mp3", 22_050, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.float32(CLICK)[None], "fltp", "mono")
        frame.sample_rate, frame.pts, frame.time_base = 22_050, 0, Fraction(1, 22_050)
        container.mux(stream.encode(frame) + stream.encode())
    with review_of(tmp_path / "data", tmp_path / "labels") as client:
        assert played(client, stream=0)[1] == (folder / "near.wav").read_bytes()
        media, content = played(client, stream=1)
        plot = client.json("recordings/0/streams/1/samples", start=0, end=2, width=2000)
    drawn = plot["times"][np.nanargmax(np.array(plot["high"][0], float))]
    assert media["start"] + click_in(content) == pytest.approx(drawn, abs=2e-3)


@pytest.mark.slow
def test_real_files_keep_every_frame(real_data, tmp_path):
    paths = sorted((real_data / "formats/media").glob("*.m[op][4v]"))
    for path in paths:
        own = next(iter(open_dataset(path).recordings[0].streams.values())).load()
        with review_of(path, tmp_path / path.stem) as client:
            media, content = played(client)
        with av.open(io.BytesIO(content)) as container:
            shown = [media["start"] + frame.time for frame in container.decode(video=0)]
        times = [time for time, _ in own.pictures(0)]
        assert shown[-len(times) :] == pytest.approx(times, abs=1e-3), path.name
    assert paths


def test_a_failed_conversion_is_reported_and_can_be_tried_again(tmp_path, monkeypatch):
    path = write_video(tmp_path / "data/cam.mkv", EVEN, BRIGHTNESS)

    def full(*_):
        raise OSError(28, "No space left on device")

    with review_of(path, tmp_path / "labels") as client:
        with monkeypatch.context() as patch:
            patch.setattr(playable, "convert", full)
            assert "No space left" in client.get("api/recordings/0/streams/0/media").json()["error"]
        assert len(frames_of(client.get("api/recordings/0/streams/0/media").content)[0]) == 20


def test_two_convert_at_a_time_with_progress_and_closing_leaves_no_scratch(tmp_path, monkeypatch):
    monkeypatch.setenv("HARLAB_CACHE", str(tmp_path / "cache"))
    for name in ("a", "b", "c"):
        write_video(tmp_path / f"data/p1/r1/{name}.mkv", EVEN, BRIGHTNESS)

    def endless(file, video, sound, report):
        while True:
            report(0.25)
            threading.Event().wait(0.01)

    def progress(stream):
        return client.json(f"recordings/0/streams/{stream}/media/status")["progress"]

    monkeypatch.setattr(playable, "convert", endless)
    monkeypatch.setattr(playback, "_FORGOTTEN_AFTER", np.inf)
    with review_of(tmp_path / "data", tmp_path / "labels") as client:
        while (progress(0), progress(1)) != (0.25, 0.25):
            pass
        assert [progress(2), progress(2)] == [0, 0]
        monkeypatch.setattr(playback, "_FORGOTTEN_AFTER", 0.3)
        while not progress(2):  # the page asks for no other any more
            pass
    assert not [*(tmp_path / "cache/scratch").iterdir()]
