"""Peak memory of `harlab pose` and `VIDEO.objects` for a short and a long video.

    HARLAB_DATA=DIR python benchmarks/video_memory.py

The video is one clip of UTD-MHAD, repeated. The real networks are loaded and see the first frame.
Their answers are then repeated, since an hour would take them hours. Everything else runs as usual.
"""

import subprocess
import sys
from itertools import count
from pathlib import Path

import av
from common import DATA, Options, in_scratch, main, named

STAND_INS = """
import resource, sys, harlab
from harlab.vision.blazepose import BlazePose

def repeat_first_answer(network, name):
    method, answers = getattr(network, name), []
    def repeating(*arguments, **options):
        if len(answers) < (2 if name == "pose" else 1):  # the first pose only places the crop
            answers.append(method(*arguments, **options))
        return answers[-1]
    setattr(network, name, repeating)

repeat_first_answer(BlazePose, "pose")
repeat_first_answer(BlazePose, "detect")
folder = sys.argv[1]
streams = harlab.open_dataset(folder).recordings[0].streams
"""
CASES = {
    "harlab pose": "harlab.write_pose(folder, folder + '.csv')",
    "rgb.pose": "streams['rgb.pose'].load()",
    "rgb.objects": "from harlab.nn.backbones.detection import Detector\n"
    "repeat_first_answer(Detector, 'proposals')\n"
    "streams['rgb.objects'].load()",
}
PEAK = "\nprint(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e6)"


def write_repeated(clip: Path, copy: Path, seconds: float) -> None:
    with av.open(clip) as source, av.open(copy, "w") as container:
        video = source.streams.video[0]
        stream = container.add_stream_from_template(video)
        for start in count(0, video.duration):
            if start * video.time_base >= seconds:
                return
            source.seek(0)
            for packet in source.demux(video):
                if packet.size:
                    packet.pts, packet.dts = packet.pts + start, packet.dts + start
                    packet.stream = stream
                    container.mux(packet)


def memory(scratch: Path, options: Options) -> None:
    """The later cases find the people in the cache."""
    for minutes in (6, 60):
        (folder := scratch / str(minutes)).mkdir()
        write_repeated(min(DATA.glob("utd-mhad/s1/*/rgb.mp4")), folder / "rgb.mp4", 60 * minutes)
        (folder / "dataset.yaml").write_text("objects: [person, shoe, bookshelf]")
        for name, code in CASES.items():
            peak = subprocess.check_output([sys.executable, "-c", STAND_INS + code + PEAK, folder])
            print(f"{name}, {minutes} minutes: {float(peak):,.0f} MB", flush=True)


if __name__ == "__main__":
    main(__doc__, named(in_scratch(memory)))
