"""A model as ONNX, with its scaling inside and its spec in the metadata."""

import copy
import json
import logging
import warnings
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from harlab.errors import HarlabError
from harlab.files import replacing
from harlab.models.checkpoint import FORMAT
from harlab.models.task import Task
from harlab.nn.context import Bidirectional
from harlab.nn.encoders.deepconvlstm import DeepConvLstm
from harlab.nn.onnx_runtime import import_onnxruntime

TOLERANCE = 1e-4


class _OnnxLstm(nn.Module):
    """ONNX's own operator. Traced through torch's LSTM, the number of steps would be fixed."""

    def __init__(self, lstm: nn.LSTM) -> None:
        super().__init__()
        self.hidden, self.layers = lstm.hidden_size, lstm.num_layers
        self.directions = ("", "_reverse")[: 1 + lstm.bidirectional]

        def gates(name: str) -> Tensor:
            both = torch.stack(
                [getattr(lstm, name + suffix).detach() for suffix in self.directions]
            )
            return both.unflatten(1, (4, -1))[:, [0, 3, 1, 2]].flatten(1, 2)  # in ONNX's order

        for layer in range(self.layers):
            self.register_buffer(f"w{layer}", gates(f"weight_ih_l{layer}"))
            self.register_buffer(f"r{layer}", gates(f"weight_hh_l{layer}"))
            biases = [gates(f"bias_{side}_l{layer}") for side in ("ih", "hh")]
            self.register_buffer(f"b{layer}", torch.cat(biases, 1))

    def forward(self, x: Tensor) -> tuple[Tensor, None]:
        x, count = x.transpose(0, 1), len(self.directions)
        for layer in range(self.layers):
            states = torch.onnx.ops.symbolic(
                "LSTM",
                [x, *(self.get_buffer(f"{name}{layer}") for name in "wrb")],
                {"hidden_size": self.hidden, "direction": ("forward", "bidirectional")[count - 1]},
                dtype=x.dtype,
                shape=(x.shape[0], count, x.shape[1], self.hidden),
            )
            x = states.transpose(1, 2).flatten(2)
        return x.transpose(0, 1), None


class _Unbatched(nn.Module):
    """Takes a flat list without a batch axis: each stream's windows, then their presence mask."""

    def __init__(self, model: Task, with_distances: bool) -> None:
        super().__init__()
        self.model, self._with_distances = model, with_distances

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        streams, batched = self.model.spec.streams, [tensor[None] for tensor in tensors]
        inputs, present = (dict(zip(streams, batched[i::2], strict=True)) for i in (0, 1))
        if self._with_distances:
            details = self.model.in_detail(inputs, present)
            return details["values"][0], details["distances"][0]
        return (self.model(inputs, present)[0],)


def _example_inputs(model: Task, windows: int) -> dict[str, Tensor]:
    """Noise with the training data's mean and deviation, by the name of each input."""
    generator, inputs = torch.Generator().manual_seed(windows), {}
    stages = model.network.stages()
    for stream in model.spec.inputs:
        mean, deviation = stages[stream.name].mean, stages[stream.name].deviation
        shape = (windows, stream.samples(model.spec.window), len(stream.channels))
        inputs[stream.name] = mean + deviation * torch.randn(shape, generator=generator)
        inputs[f"{stream.name}:present"] = torch.rand(windows, generator=generator) < 0.9
        inputs[f"{stream.name}:present"][10:20] = False
    return inputs


def export_onnx(model: Task, out: Path, with_distances: bool = False) -> float:
    """Returns how far onnxruntime is from torch; more than `TOLERANCE` is refused."""
    if not all(map(find_spec, ("onnx", "onnxruntime", "onnxscript"))):
        raise HarlabError("ONNX is an extra: pip install onnx onnxruntime onnxscript.")
    if with_distances and not model.exemplars:
        raise HarlabError(
            "This model keeps no training windows to measure distances from. A classifier does "
            "that was trained with validation data, and with model.unknown left on."
        )
    InferenceSession = import_onnxruntime().InferenceSession

    unbatched, inputs = _Unbatched(model.cpu(), with_distances).eval(), _example_inputs(model, 7)
    traced = copy.deepcopy(unbatched)
    for part in list(traced.modules()):
        if isinstance(part, Bidirectional | DeepConvLstm):
            part.add_module("lstm", _OnnxLstm(part.lstm))
    windows = torch.export.Dim("windows")
    for name in ("torch.onnx", "onnxscript", "onnx_ir"):
        logging.getLogger(name).setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                traced,
                ([*inputs.values()],),
                input_names=list(inputs),
                output_names=["output", "distances"][: 1 + with_distances],
                dynamic_shapes=([{0: windows}] * len(inputs),),
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0][:200]
        raise HarlabError(f"This model cannot be written as ONNX: {cause}") from error
    assert program
    spec = model.spec.model_dump(mode="json", exclude={"trained_on", "inherited", "motion"})
    metadata = {"format": FORMAT, "task": model.NAME, "spec": spec, "model": model.settings.plain()}
    if model.calibration:
        metadata["calibration"] = model.calibration.plain()
    program.model.metadata_props["harlab"] = json.dumps(metadata)
    with replacing(out) as scratch, torch.inference_mode():
        program.save(scratch, external_data=False)
        session, worst = InferenceSession(scratch, providers=["CPUExecutionProvider"]), 0.0
        for count in (1, 2, 45):
            inputs = _example_inputs(model, count)
            try:
                outputs = session.run(None, {name: x.numpy() for name, x in inputs.items()})
            except Exception as error:  # onnxruntime's have no common base
                raise HarlabError(
                    f"As ONNX, this model does not take {count} windows: {error}"[:300]
                ) from None
            expected = torch.stack(unbatched([*inputs.values()])).numpy()
            worst = max(worst, float(np.abs(np.stack(outputs) - expected).max()))
        if not worst <= TOLERANCE:
            raise HarlabError(
                f"The ONNX model differs from torch by {worst:.2g}, so it is not kept."
            )
    return worst
