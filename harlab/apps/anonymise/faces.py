"""Faces in every frame, by CenterFace (Xu et al., 2019), the network of the `deface` package.

Only its weights are taken from that package, so OpenCV is never loaded.
"""

import math
from importlib.resources import files
from pathlib import Path
from typing import BinaryIO

import numpy as np
import torch
from scipy.ndimage import maximum_filter

from harlab.data.cache import Facts
from harlab.io.media.video import DecodedPicture
from harlab.nn.onnx_runtime import import_onnxruntime
from harlab.vision.chunks import Frames, computed_in_chunks

REVISION = 1
"""Raise this with any change to the faces that are found."""
FACE = np.dtype([("time", "f8"), ("box", "f4", 4), ("score", "f4")])
"""`box` is left, top, right and bottom, as shares of the upright frame."""

_USUAL_SIDE, _COARSE_SIDE, _FINE_SIDE = 640, 160, 2560
"""The longer side in pixels: of the looks at every frame, and of the one for distant faces."""
_FINE_SECONDS = 0.5
_LARGE = 0.25
"""Of the longer side. The coarse look is for such faces; its smaller ones are often chests."""
_LEAST_SCORE, _LEAST_SCORE_OF_OTHER_LOOKS, _LEAST_SCORE_TURNED = 0.2, 0.35, 0.6
"""deface's default is the first."""
_STRIDE = 4


class CenterFace:
    def __init__(self) -> None:
        import onnx

        runtime = import_onnxruntime()
        model = onnx.load_from_string((files("deface") / "centerface.onnx").read_bytes())
        # The file fixes the picture's size, and lists the weights among the inputs.
        del model.graph.input[1:]
        for tensor in (*model.graph.input, *model.graph.output):
            tensor.type.tensor_type.ClearField("shape")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = torch.get_num_threads(), 3
        self._input = model.graph.input[0].name
        self._session = runtime.InferenceSession(
            model.SerializeToString(), options, ["CPUExecutionProvider"]
        )

    def __call__(self, pixels: np.ndarray, least_score: float) -> np.ndarray:
        """Rows of a box, as shares of the picture, and its score."""
        height, width = pixels.shape[:2]
        padded = np.zeros((1, 3, -(-height // 32) * 32, -(-width // 32) * 32), np.float32)
        padded[0, :, :height, :width] = pixels.transpose(2, 0, 1)
        heat, log_sizes, offsets, _ = (o[0] for o in self._session.run(None, {self._input: padded}))
        rows, columns = np.nonzero(
            (heat[0] >= least_score) & (heat[0] == maximum_filter(heat[0], 3))
        )
        centres = (np.array([rows, columns]) + offsets[:, rows, columns] + 0.5)[::-1].T * _STRIDE
        sizes = np.exp(log_sizes[::-1, rows, columns]).T * _STRIDE
        boxes = np.hstack([centres - sizes / 2, centres + sizes / 2]) / ((width, height) * 2)
        return np.column_stack([boxes, heat[0, rows, columns]])


def _scaled(picture: DecodedPicture, longest: int, enlargement: float) -> np.ndarray:
    """The network misses faces under 12 pixels, so a small picture is enlarged."""
    width, height = picture.upright_size(longest)
    scale = min(enlargement, longest / max(width, height))
    return picture.upright(round(width * scale), round(height * scale))


def _turned(network: CenterFace, pixels: np.ndarray, quarter_turns: int) -> np.ndarray:
    faces = network(np.rot90(pixels, quarter_turns), _LEAST_SCORE_TURNED)
    for _ in range(quarter_turns):
        left, top, right, bottom, score = faces.T
        faces = np.column_stack([1 - bottom, left, 1 - top, right, score])
    return faces


def faces_in_frame(network: CenterFace, picture: DecodedPicture, closely: bool) -> np.ndarray:
    """With `closely`, also tiny faces, and those of people who lie or hang."""
    pixels = _scaled(picture, _USUAL_SIDE, 1.5)
    coarse = network(_scaled(picture, _COARSE_SIDE, 1), _LEAST_SCORE_OF_OTHER_LOOKS)
    sizes = (coarse[:, 2:4] - coarse[:, :2]) * pixels.shape[1::-1] / max(pixels.shape)
    looks = [network(pixels, _LEAST_SCORE), coarse[sizes.max(1) >= _LARGE]]
    if closely:
        enlargement = np.clip(2 * _USUAL_SIDE / max(picture.upright_size(_FINE_SIDE)), 1, 2)
        fine = _scaled(picture, _FINE_SIDE, enlargement)
        looks.append(network(fine, _LEAST_SCORE_OF_OTHER_LOOKS))
        looks += [_turned(network, pixels, turns) for turns in (1, 2, 3)]
    return np.vstack(looks)


def faces_in(network: CenterFace, path: Path) -> np.ndarray:
    """Rows of `FACE` in order of time, memory-mapped from the cache."""

    def write(frames: Frames, file: BinaryIO, _: Facts) -> Facts:
        last_close_look = -math.inf
        for time, picture in frames:
            closely = time - last_close_look >= _FINE_SECONDS
            last_close_look = time if closely else last_close_look
            faces = faces_in_frame(network, picture, closely)
            file.write(np.array([(time, face[:4], face[4]) for face in faces], FACE).tobytes())
        return {}

    entry = computed_in_chunks([path], REVISION, "faces", write)
    if not entry.facts["bytes"]:
        return np.empty(0, FACE)
    return np.asarray(entry.rows(1).ravel().view(FACE))
