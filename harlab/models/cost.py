"""What a model costs, without its frozen backbones."""

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from harlab.models.recogniser import Recogniser
from harlab.nn.modes import evaluating


def cost_of(model: Recogniser) -> dict[str, int]:
    """Parameters, and multiply-accumulate operations per window."""
    spec, device = model.spec, model.device
    inputs = {
        stream.name: torch.zeros(
            1, spec.run, stream.samples(spec.window), len(stream.channels), device=device
        )
        for stream in spec.inputs
    }
    present = dict.fromkeys(inputs, torch.ones(1, spec.run, dtype=torch.bool, device=device))
    # Fused LSTM and attention kernels hide their products from the counter.
    with (
        torch.backends.mkldnn.flags(enabled=False, allow_tf32=None),
        torch.backends.cudnn.flags(enabled=False),
        sdpa_kernel(SDPBackend.MATH),
        FlopCounterMode(display=False) as counter,
        evaluating(model),
    ):
        model(inputs, present)
    return {
        "parameters": sum(parameter.numel() for parameter in model.parameters()),
        "macs": counter.get_total_flops() // 2 // spec.run,
    }
