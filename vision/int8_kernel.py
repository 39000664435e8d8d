"""An exact product of 8-bit matrices, for processors that have AVX2 and no VNNI.

Libraries widen every pair of products to 32 bits, which takes a second multiplication and leaves
them at twice the speed of floats. Here 16 products are summed in 16 bits first. The weights are
scaled so that no input can overflow such a sum.
"""

from typing import Any

import numpy as np
from llvmlite import ir  # type: ignore[import-untyped]
from numba import njit, types
from numba.core import cgutils
from numba.extending import intrinsic
from numpy.typing import NDArray

ZERO = 128  # inputs are unsigned, and this one stands for 0
_STEPS = 8  # in a run, which is summed in 16 bits. A step takes four inputs, a pair for each lane
ROWS, _VECTORS = 4, 2  # a tile of the output, which stays in registers
_COLUMNS = 8 * _VECTORS  # of a tile, and of a panel of the weights
_LINE_BYTES = 4 * _COLUMNS  # a step's weights, or a row of a tile
_RUN_BYTES = (1 + _STEPS) * _LINE_BYTES
_TILE = [(row, vector) for row in range(ROWS) for vector in range(_VECTORS)]
MULTIPLE = 4 * _STEPS  # of both sides of the weights

_LARGEST_WEIGHT = 64  # the instruction saturates if a pair of products passes 16 bits
_LARGEST_LANE = (2**15 - 1) // ZERO - _STEPS  # rounding may add a half to each of its weights

_READ_INTO_L2 = (0, 2, 1)
_NUMBER = ir.IntType(64)
_INT8, _INT16, _INT32 = (ir.VectorType(ir.IntType(bits), 256 // bits) for bits in (8, 16, 32))


def weight_steps(weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each output's row of weights, the finest step to round it to that `multiply` allows."""
    sizes = np.abs(weights)
    lanes = np.einsum("orslp->orl", sizes.reshape(len(sizes), -1, _STEPS, 2, 2))
    steps: NDArray[np.float32] = np.maximum(
        sizes.max(1) / _LARGEST_WEIGHT, lanes.max((1, 2)) / _LARGEST_LANE
    )
    return steps


def pack(weights: NDArray[np.int8]) -> NDArray[np.int8]:
    """In the order of reading. Each run starts with the sums that cancel the inputs' `ZERO`."""
    shape = (len(weights) // _COLUMNS, _COLUMNS, -1, _STEPS, 4)
    runs = np.ascontiguousarray(weights.reshape(shape).transpose(0, 2, 3, 1, 4))
    lanes = runs.sum(2, np.int16, keepdims=True)
    starts = -ZERO * (lanes[..., 0::2] + lanes[..., 1::2])
    return np.concatenate([starts.view(np.int8), runs], axis=2)


def _address(code: Any, kind: Any, start: Any, *offsets: tuple[Any, int]) -> Any:
    """Each offset is a count and a size in bytes."""
    for count, size in offsets:
        start = code.add(start, code.mul(count, _NUMBER(size)))
    return code.inttoptr(start, kind.as_pointer())


def _call(code: Any, name: str, result: Any, *arguments: Any) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    return code.call(cgutils.get_or_insert_function(code.module, kind, f"llvm.{name}"), arguments)


def _write_run(code: Any, inputs: Any, weights: Any, depth: Any, run: Any) -> dict[Any, Any]:
    """The instructions for one run. Returns its sums in 16 bits, for each vector of the tile."""

    def columns(kind: Any, step: int) -> list[Any]:
        start = (run, _RUN_BYTES), (_NUMBER(step), _LINE_BYTES)
        places = (_address(code, kind, weights, *start, (_NUMBER(n), 32)) for n in range(_VECTORS))
        return [code.load(place, align=1) for place in places]

    starts = columns(_INT16, 0)
    lanes = {(row, vector): starts[vector] for row, vector in _TILE}
    for step in range(_STEPS):
        loaded = columns(_INT8, step + 1)
        for row in range(ROWS):
            offsets = (depth, row), (run, MULTIPLE), (_NUMBER(step), 4)
            four = code.load(_address(code, _INT32.element, inputs, *offsets), align=1)
            first = code.insert_element(_INT32(None), four, _NUMBER(0))
            repeated = code.bitcast(code.shuffle_vector(first, first, _INT32(None)), _INT8)
            for vector, column in enumerate(loaded):
                products = _call(code, "x86.avx2.pmadd.ub.sw", _INT16, repeated, column)
                total = code.add(lanes[row, vector], products)
                # An empty instruction. LLVM would reorder the sums, and run out of registers.
                barrier = ir.FunctionType(_INT16, [_INT16])
                lanes[row, vector] = code.asm(barrier, "", "=x,0", [total], side_effect=True)
    return lanes


@intrinsic
def _fill_tile(
    typing: Any, sums: Any, inputs: Any, weights: Any, ahead: Any, width: Any, depth: Any
) -> Any:
    """Takes four addresses, and the bytes in a row of the first two. `ahead` is only prefetched."""

    def write(context: Any, code: Any, signature: Any, arguments: Any) -> None:
        sums, inputs, weights, ahead, width, depth = arguments
        totals = {place: cgutils.alloca_once_value(code, _INT32(None)) for place in _TILE}
        with cgutils.for_range(code, code.udiv(depth, _NUMBER(MULTIPLE))) as runs:
            line = _address(code, _INT8.element, ahead, (runs.index, _RUN_BYTES))
            _call(code, "prefetch.p0", ir.VoidType(), line, *map(_INT32.element, _READ_INTO_L2))
            for place, lanes in _write_run(code, inputs, weights, depth, runs.index).items():
                widened = _call(code, "x86.avx2.pmadd.wd", _INT32, lanes, _INT16([1] * 16))
                code.store(code.add(code.load(totals[place]), widened), totals[place])
        for (row, vector), total in totals.items():
            place = _address(code, _INT32, sums, (width, row), (_NUMBER(vector), 32))
            code.store(code.load(total), place, align=1)

    return types.void(*[types.intp] * 6), write


@njit(cache=True, nogil=True)
def multiply(inputs: NDArray[np.uint8], packed: NDArray[np.int8]) -> NDArray[np.int32]:
    """(inputs - ZERO) @ weights.T, for contiguous inputs with a multiple of `ROWS` rows."""
    count, depth = inputs.shape
    sums = np.empty((count, len(packed) * _COLUMNS), np.int32)
    for panel in range(len(packed)):
        weights = packed.ctypes.data + panel * packed.strides[0]
        for row in range(0, count, ROWS):
            _fill_tile(  # type: ignore[call-arg]  # numba passes `typing`
                sums.ctypes.data + row * sums.strides[0] + panel * _LINE_BYTES,
                inputs.ctypes.data + row * depth,
                weights,
                # Each tile fetches a share of the next panel.
                weights + packed.strides[0] + row // ROWS * _LINE_BYTES % _RUN_BYTES,
                sums.strides[0],
                depth,
            )
    return sums
