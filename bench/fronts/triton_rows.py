"""Triton's kernels for the work that memory bounds. A program takes one row, whose width is a power of two."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def add(x: tl.tensor, y: tl.tensor, z: tl.tensor, width: tl.constexpr) -> None:
    at = tl.program_id(0) * width + tl.arange(0, width)
    tl.store(z + at, tl.load(x + at) + tl.load(y + at))


@triton.jit  # type: ignore[untyped-decorator]
def softmax(x: tl.tensor, y: tl.tensor, width: tl.constexpr) -> None:
    at = tl.program_id(0) * width + tl.arange(0, width)
    row = tl.load(x + at).to(tl.float32)
    weights = tl.exp(row - tl.max(row))
    tl.store(y + at, weights / tl.sum(weights))


@triton.jit  # type: ignore[untyped-decorator]
def layer_norm(x: tl.tensor, gain: tl.tensor, bias: tl.tensor, y: tl.tensor, width: tl.constexpr) -> None:
    columns = tl.arange(0, width)
    row = tl.load(x + tl.program_id(0) * width + columns).to(tl.float32)
    centred = row - tl.sum(row) / width
    normed = centred * tl.rsqrt(tl.sum(centred * centred) / width + 1e-5)
    tl.store(y + tl.program_id(0) * width + columns, normed * tl.load(gain + columns) + tl.load(bias + columns))
