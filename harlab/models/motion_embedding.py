"""A motion encoder on its own, as a model whose outputs are the embeddings of one IMU."""

from collections.abc import Mapping

from torch import Tensor

from harlab.data.imus import SPEC, STREAM
from harlab.data.spec import Spec
from harlab.models.pretrained import TASK, EncoderWeights
from harlab.models.recogniser import Recogniser
from harlab.nn.encoders.base import near_mean
from harlab.nn.motion_encoder import MotionEncoder


class MotionEmbedding(Recogniser):
    NAME = TASK

    def __init__(self, weights: EncoderWeights) -> None:
        super().__init__(SPEC.model_copy(update={"run": 32, "reads_any_imu": True}), paces=[1])
        self.encoder = MotionEncoder(weights.width)
        self.encoder.load_state_dict(weights.state)
        self.output_size = self.encoder.size

    def _build(self, spec: Spec) -> None:
        self.spec = spec

    def forward(self, inputs: Mapping[str, Tensor], present: Mapping[str, Tensor]) -> Tensor:
        """Over five windows, so that the phase of a repeated move does not count."""
        return near_mean(self.encoder(inputs[STREAM], present[STREAM]), present[STREAM])
