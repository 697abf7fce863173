"""A teacher in INT8, which on a processor with VNNI takes half the time of bfloat16."""

import copy
import warnings

import torch
from torch import Tensor, nn

from edgebench.compress.census import multiply_adds
from edgebench.compress.layers import main_output
from edgebench.compress.model import Model
from edgebench.compress.samples import Samples

LEAST_MULTIPLY_ADDS = 100_000_000  # Below this, converting takes longer than it saves.
CALIBRATION_SAMPLES = 64
MOST_ERROR = 0.06  # of the logits' spread


def has_vnni() -> bool:
    return any(torch.cpu.get_capabilities().get(name) for name in ("avx512_vnni", "avx_vnni"))


def in_int8(model: Model, samples: Samples) -> nn.Module | None:
    """None where it would not be faster, or would not give the same answers."""
    if not has_vnni() or multiply_adds(model) < LEAST_MULTIPLY_ADDS:
        return None
    inputs = samples.inputs(samples.draw(CALIBRATION_SAMPLES, seed=0))
    try:
        # It warns that torchao replaces it, but torchao's INT8 must be compiled to be fast.
        with torch.no_grad(), warnings.catch_warnings(action="ignore"):
            quantized, exact = _calibrated(model.module, inputs)
            outputs = main_output(quantized(inputs))
    except Exception:  # The user's network cannot be traced.
        return None
    expected, got = (each - each.mean(1, keepdim=True) for each in map(samples.logits, (exact, outputs)))
    return quantized if (got - expected).norm() <= MOST_ERROR * expected.norm() else None


def _calibrated(module: nn.Module, inputs: Tensor) -> tuple[nn.Module, Tensor]:
    """The INT8 network, and the float one's outputs."""
    from torch.ao import quantization
    from torch.ao.quantization import quantize_fx

    observers = quantization.MinMaxObserver, quantization.default_per_channel_weight_observer
    config = quantization.QConfig(*observers)  # type: ignore[no-untyped-call]
    mapping = quantization.QConfigMapping().set_global(config)
    observed = quantize_fx.prepare_fx(copy.deepcopy(module), mapping, (inputs,))
    exact = main_output(observed(inputs))
    return quantize_fx.convert_fx(observed), exact
