"""Triton's kernels to compare with. Their tiles divide the sizes, so their loops have no masks."""

import triton
import triton.language as tl


@triton.jit  # type: ignore[untyped-decorator]
def gemm(
    a: tl.tensor,
    b: tl.tensor,
    c: tl.tensor,
    size: tl.constexpr,
    tile_n: tl.constexpr,
    step: tl.constexpr,
    a_has_rows_of_k: tl.constexpr,
    b_has_rows_of_k: tl.constexpr,
) -> None:
    rows = tl.program_id(0) * 128 + tl.arange(0, 128)[:, None]
    columns = tl.program_id(1) * tile_n + tl.arange(0, tile_n)[None, :]
    inner = tl.arange(0, step)
    left = a + (rows * size + inner[None, :] if a_has_rows_of_k else rows + inner[None, :] * size)
    right = b + (columns * size + inner[:, None] if b_has_rows_of_k else columns + inner[:, None] * size)
    total = tl.zeros((128, tile_n), c.dtype.element_ty)
    for _ in range(size // step):
        total = tl.dot(tl.load(left), tl.load(right), total, out_dtype=total.dtype)
        left += step if a_has_rows_of_k else step * size
        right += step if b_has_rows_of_k else step * size
    tl.store(c + rows * size + columns, total)


@triton.jit  # type: ignore[untyped-decorator]
def gemm_with_tma(
    a: tl.tensor_descriptor,
    b: tl.tensor_descriptor,
    c: tl.tensor,
    size: tl.constexpr,
    tile_n: tl.constexpr,
    step: tl.constexpr,
    a_has_rows_of_k: tl.constexpr,
    b_has_rows_of_k: tl.constexpr,
) -> None:
    row, column = tl.program_id(0) * 128, tl.program_id(1) * tile_n
    total = tl.zeros((128, tile_n), c.dtype.element_ty)
    for start in range(0, size, step):
        left = a.load([row, start]) if a_has_rows_of_k else a.load([start, row]).T
        right = b.load([column, start]).T if b_has_rows_of_k else b.load([start, column])
        # float8's short sums are promoted as often as tirc promotes them.
        total = tl.dot(left, right, total, max_num_imprecise_acc=step, out_dtype=total.dtype)
    tl.store(c + (row + tl.arange(0, 128)[:, None]) * size + column + tl.arange(0, tile_n)[None, :], total)


@triton.jit  # type: ignore[untyped-decorator]
def attend(
    queries: tl.tensor,
    keys: tl.tensor,
    values: tl.tensor,
    state: tl.tuple,
    rows: tl.tensor,
    first: tl.tensor,
    end: tl.tensor,
    width: tl.constexpr,
    step: tl.constexpr,
    is_masked: tl.constexpr,
) -> tuple[tl.tensor, tl.tensor, tl.tensor]:
    peak, mass, mix = state
    scale: tl.constexpr = 1.4426950408889634 / width**0.5
    offsets = tl.arange(0, step)[:, None] * width + tl.arange(0, width)[None, :]
    for start in range(first, end, step):
        at = tl.multiple_of(start, step)
        scores = tl.dot(queries, tl.load(keys + at * width + offsets).T)
        if is_masked:
            scores = tl.where(at + tl.arange(0, step)[None, :] <= rows[:, None], scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        mix = tl.dot(weights.to(queries.dtype), tl.load(values + at * width + offsets), mix * decay[:, None])
        mass = mass * decay + tl.sum(weights, 1)
        peak = new_peak
    return peak, mass, mix


@triton.jit  # type: ignore[untyped-decorator]
def attention(
    q: tl.tensor,
    k: tl.tensor,
    v: tl.tensor,
    out: tl.tensor,
    length: tl.constexpr,
    width: tl.constexpr,
    step: tl.constexpr,
    is_causal: tl.constexpr,
) -> None:
    """A program takes 128 queries of one head."""
    head, first_row = tl.program_id(1) * length * width, tl.program_id(0) * 128
    rows = first_row + tl.arange(0, 128)
    offsets = head + rows[:, None] * width + tl.arange(0, width)[None, :]
    queries = tl.load(q + offsets)
    state = tl.full((128,), float("-inf"), tl.float32), tl.zeros((128,), tl.float32), tl.zeros((128, width), tl.float32)
    if is_causal:
        state = attend(queries, k + head, v + head, state, rows, 0, first_row, width, step, False)
        state = attend(queries, k + head, v + head, state, rows, first_row, first_row + 128, width, step, True)
    else:
        state = attend(queries, k + head, v + head, state, rows, 0, length, width, step, False)
    tl.store(out + offsets, (state[2] / state[1][:, None]).to(queries.dtype))
