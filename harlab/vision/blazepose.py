"""BlazePose's two networks (Bazarevsky et al., 2020): one finds people, one places their joints."""

import math
import struct
import threading
from typing import NamedTuple

import numpy as np
from PIL import Image
from scipy.special import expit

from harlab.kinematics.names import BLAZEPOSE, other_side
from harlab.vision.weights import Weights, require_runtime, unusable

JOINTS = len(BLAZEPOSE)
_DETECTOR_SIDE, _LANDMARK_SIDE, _HEAT_SIDE = 224, 256, 64
_POINTS = 39
"""The joints, the two points that give the next crop, and four that are not used."""
_MARGIN = 1.25
_ANCHORS = np.concatenate(
    [
        (np.mgrid[:cells, :cells][::-1].reshape(2, -1).T.repeat(count, 0) + 0.5) / cells
        for cells, count in ((28, 2), (14, 2), (7, 6))
    ]
)
OTHER_SIDE = [BLAZEPOSE.index(other_side(name)) for name in BLAZEPOSE]


class Crop(NamedTuple):
    """A square of the picture, in pixels, turned clockwise by `angle` radians."""

    x: float
    y: float
    side: float
    angle: float = 0.0

    @classmethod
    def around(cls, hips: np.ndarray, above_head: np.ndarray) -> "Crop":
        right, down = (above_head - hips).tolist()
        side = 2 * _MARGIN * math.hypot(right, down)
        return cls(float(hips[0]), float(hips[1]), side, math.atan2(right, -down))

    @property
    def rotation(self) -> np.ndarray:
        """Rows: the crop's x and y axes in the picture."""
        cos, sin = math.cos(self.angle), math.sin(self.angle)
        return np.array([[cos, sin], [-sin, cos]])

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """From shares of the crop's side."""
        return (points - 0.5) * self.side @ self.rotation + (self.x, self.y)


class Frame:
    """An upright picture, from which crops are cut."""

    def __init__(self, pixels: np.ndarray) -> None:
        self.pixels, (self.height, self.width) = pixels, pixels.shape[:2]
        self.image = Image.fromarray(pixels)
        self._reduced = {1: self.image}

    def cut(self, crop: Crop, size: int) -> np.ndarray:
        """Bytes `[size, size, 3]`, black outside the picture."""
        factor = max(1, int(crop.side / size / 1.5))  # averaging first avoids aliasing
        if factor not in self._reduced:
            self._reduced[factor] = self.image.reduce(factor)
        axes = crop.rotation.T * crop.side / size
        matrix = np.column_stack([axes, crop.to_picture(np.zeros(2))]) / factor
        return np.asarray(
            self._reduced[factor].transform(
                (size, size),
                Image.Transform.AFFINE,
                matrix.ravel().tolist(),
                Image.Resampling.BILINEAR,
            )
        )


class Detection(NamedTuple):
    face: np.ndarray
    """Its centre, in pixels."""
    crop: Crop
    score: float


class Pose(NamedTuple):
    """The 33 landmarks of `BLAZEPOSE`. Axes: right, down, away from the camera."""

    score: float
    """The network's belief that there is a person."""
    pixels: np.ndarray
    """`[joint, 3]`. Depth is from the hips, in pixels too."""
    visibility: np.ndarray
    """`[joint]`: the chance that it is inside the picture and not hidden."""
    metres: np.ndarray
    """`[joint, 3]`, from the middle of the hips."""
    next_crop: Crop


class _Network:
    def __init__(self, content: bytes, side: int, sizes: tuple[int, ...]) -> None:
        """`sizes` picks the outputs, by their number of values."""
        from ai_edge_litert.interpreter import Interpreter

        self._interpreter = Interpreter(model_content=_pruned(content, sizes), num_threads=1)
        self._interpreter.allocate_tensors()
        self._in_use = threading.Lock()
        [image] = self._interpreter.get_input_details()
        outputs = {out["shape"].prod(): out for out in self._interpreter.get_output_details()}
        if image["shape"].tolist() != [1, side, side, 3] or not outputs.keys() >= {*sizes}:
            raise ValueError("other inputs or outputs")
        self._input, self._outputs = image["index"], [outputs[size]["index"] for size in sizes]

    def __call__(self, image: np.ndarray) -> list[np.ndarray]:
        with self._in_use:  # tables, and so poses, are read in several threads
            self._interpreter.set_tensor(self._input, image[None])
            self._interpreter.invoke()
            return [self._interpreter.get_tensor(index)[0] for index in self._outputs]


def _pruned(content: bytes, sizes: tuple[int, ...]) -> bytes:
    """Without the layers that serve only other outputs. The person's mask takes 40% of the time."""
    from ai_edge_litert.schema_py_generated import ModelT
    from flatbuffers import Builder

    model = ModelT.InitFromPackedBuf(content, 0)
    graph = model.subgraphs[0]
    graph.outputs = [index for index in graph.outputs if graph.tensors[index].shape.prod() in sizes]
    needed, layers = set(graph.outputs), []
    for layer in reversed(graph.operators):
        if needed.intersection(layer.outputs):
            needed.update(layer.inputs)
            layers.append(layer)
    graph.operators, builder = layers[::-1], Builder(len(content))
    builder.Finish(model.Pack(builder), b"TFL3")
    return bytes(builder.Output())


class BlazePose:
    def __init__(self, weights: Weights) -> None:
        require_runtime()
        sizes = (5 * _POINTS, 1, _HEAT_SIDE**2 * _POINTS, 3 * _POINTS)
        try:
            anchors = len(_ANCHORS)
            self._detector = _Network(weights.detector, _DETECTOR_SIDE, (12 * anchors, anchors))
            self._landmarks = _Network(weights.landmarks, _LANDMARK_SIDE, sizes)
        except (ValueError, RuntimeError, TypeError, struct.error):
            raise unusable(f"{weights.path} holds other networks than BlazePose's") from None

    def detect(self, frame: Frame, region: Crop, least_score: float) -> list[Detection]:
        """The people whose heads are in `region`, the surest first."""
        boxes, logits = self._detector(frame.cut(region, _DETECTOR_SIDE) / np.float32(127.5) - 1)
        scores = expit(logits[:, 0])
        kept = np.flatnonzero(scores > least_score)
        kept = kept[np.argsort(-scores[kept])]
        boxes, scores = boxes[kept].reshape(-1, 6, 2) / _DETECTOR_SIDE, scores[kept]
        points = region.to_picture(boxes[:, [0, 2, 3]] + _ANCHORS[kept, None])
        widths, detections = boxes[:, 1, 0] * region.side, []
        while len(points):
            is_same = np.linalg.norm(points[:, 0] - points[0, 0], axis=1) <= abs(widths[0]) / 2
            face, hips, top = np.average(points[is_same], 0, scores[is_same])
            detections.append(Detection(face, Crop.around(hips, top), float(scores[0])))
            points, scores, widths = points[~is_same], scores[~is_same], widths[~is_same]
        return detections

    def pose(self, frame: Frame, crop: Crop, mirrored: bool = False) -> Pose:
        """With `mirrored`, the network sees the crop's mirror image, and errs in other ways."""
        image = frame.cut(crop, _LANDMARK_SIDE)
        image = np.ascontiguousarray(image[:, ::-1]) if mirrored else image
        points, score, heat, metres = self._landmarks(image / np.float32(255))
        points, metres = points.reshape(_POINTS, 5), metres.reshape(_POINTS, 3)
        places = _refined(points[:, :2] / _LANDMARK_SIDE, heat)
        joints = OTHER_SIDE if mirrored else list(range(JOINTS))
        if mirrored:
            places[:, 0], metres[:, 0] = 1 - places[:, 0], -metres[:, 0]
        pixels = np.column_stack(
            [crop.to_picture(places), points[:, 2] * crop.side / _LANDMARK_SIDE]
        )
        metres[:, :2] = metres[:, :2] @ crop.rotation
        is_inside = ((pixels[:, :2] >= 0) & (pixels[:, :2] <= (frame.width, frame.height))).all(1)
        visibility = expit(points[:, 3]) * is_inside
        next_crop = Crop.around(pixels[JOINTS, :2], pixels[JOINTS + 1, :2])
        return Pose(float(score[0]), pixels[joints], visibility[joints], metres[joints], next_crop)


def _refined(places: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Moves each point to the centre of its heat map's 7 x 7 cells around it, where that is hot."""
    cells = np.floor(places * _HEAT_SIDE).astype(int)[:, :, None] + np.arange(-3, 4)
    columns, rows = cells[:, 0, None, :], cells[:, 1, :, None]
    is_inside = (np.minimum(columns, rows) >= 0) & (np.maximum(columns, rows) < _HEAT_SIDE)
    points = np.arange(len(places))[:, None, None]
    weights = expit(heat[rows % _HEAT_SIDE, columns % _HEAT_SIDE, points]) * is_inside
    sums = np.column_stack([(weights * columns).sum((1, 2)), (weights * rows).sum((1, 2))])
    centres = sums / weights.sum((1, 2)).clip(1e-9)[:, None] / _HEAT_SIDE
    return np.where(weights.max((1, 2))[:, None] > 0.5, centres, places)
