"""Running a transformer's linear layers in 8-bit integers, on a CPU."""

from typing import Any

import numpy as np
import onnx
import onnxruntime
import torch
from numba import njit
from numpy.typing import NDArray
from torch import Tensor

Floats = NDArray[np.float32]

_LARGEST_WEIGHT = 64  # on AVX2, two products with larger ones could overflow 16 bits
_TINY = 1e-12


def quantize(encoder: Any) -> None:
    """Changes the layers of a SigLIP encoder in place."""
    # Patches arrive transposed, and every sum in the layers would keep that slow layout.
    encoder.layers[0].register_forward_pre_hook(lambda _, args: (args[0].contiguous(), *args[1:]))
    for layer in encoder.layers:
        for block in (layer.self_attn, layer.mlp):
            for name, part in list(block.named_children()):
                if isinstance(part, torch.nn.Linear):
                    setattr(block, name, Int8Linear(part))
        if layer.mlp.config.hidden_act == "gelu_pytorch_tanh":
            layer.mlp.activation_fn = torch.nn.GELU()  # within 0.0005, and several times as fast


class Int8Linear(torch.nn.Module):
    """Each token is rounded on a scale of its own, as is each output's row of weights."""

    def __init__(self, layer: torch.nn.Linear) -> None:
        super().__init__()
        self._bias, weights = layer.bias.detach().numpy().copy(), layer.weight.detach().numpy()
        self._steps = np.maximum(np.abs(weights).max(1) / _LARGEST_WEIGHT, _TINY)
        whole = np.rint(weights / self._steps[:, None]).astype(np.int8)
        self._totals, self._product = whole.sum(1, np.int32), _product_with(whole.T)

    def forward(self, tokens: Tensor) -> Tensor:
        rows = tokens.flatten(0, -2).contiguous()
        whole, steps, zeros = _round(rows.numpy(), rows.amin(1).numpy(), rows.amax(1).numpy())
        (sums,) = self._product.run(None, {"inputs": whole})
        outputs = _scale(sums, steps, zeros, self._steps, self._totals, self._bias)
        return torch.from_numpy(outputs).unflatten(0, tokens.shape[:-1])


def _product_with(weights: NDArray[np.int8]) -> Any:
    """PyTorch's own product of integers is slower than that of floats on most processors."""
    make, kinds = onnx.helper, onnx.TensorProto
    graph = make.make_graph(
        [make.make_node("MatMulInteger", ["inputs", "weights"], ["sums"])],
        "product",
        [make.make_tensor_value_info("inputs", kinds.UINT8, None)],
        [make.make_tensor_value_info("sums", kinds.INT32, None)],
        [onnx.numpy_helper.from_array(weights, "weights")],
    )
    model = make.make_model_gen_version(graph, opset_imports=[make.make_opsetid("", 17)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 1, False
    return onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )


@njit(cache=True, nogil=True)
def _round(
    rows: Floats, lows: Floats, highs: Floats
) -> tuple[NDArray[np.uint8], Floats, NDArray[np.int32]]:
    """Each row as bytes, with its step and the byte that stands for exactly 0."""
    whole = np.empty(rows.shape, np.uint8)
    steps, zeros = np.empty(len(rows), np.float32), np.empty(len(rows), np.int32)
    for row in range(len(rows)):
        low, high = min(lows[row], 0), max(highs[row], _TINY)
        steps[row] = (high - low) / 254  # one step is spare, as the zero is rounded too
        zeros[row] = np.ceil(-low / steps[row])
        scale, shift = np.float32(1 / steps[row]), np.float32(zeros[row] + 0.5)
        source, target = rows[row], whole[row]
        for column in range(len(source)):
            target[column] = np.int32(source[column] * scale + shift)
    return whole, steps, zeros


@njit(cache=True, nogil=True)
def _scale(
    sums: NDArray[np.int32],
    steps: Floats,
    zeros: NDArray[np.int32],
    weight_steps: Floats,
    weight_totals: NDArray[np.int32],
    bias: Floats,
) -> Floats:
    outputs = np.empty((len(steps), len(bias)), np.float32)
    for row in range(len(steps)):
        step, zero = steps[row], zeros[row]
        source, target = sums[row], outputs[row]
        for column in range(len(bias)):
            total = np.float32(np.int32(source[column] - zero * weight_totals[column]))
            target[column] = total * step * weight_steps[column] + bias[column]
    return outputs
