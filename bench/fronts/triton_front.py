"""Triton's side of functions.compared. `triton_front.py NAME TARGET` compiles one once, and needs no GPU."""

import sys
from typing import Any, NamedTuple

import triton
import triton_kernels
import triton_loops
import triton_rows


class Launch(NamedTuple):
    kernel: triton.JITFunction
    types: list[str]
    constants: dict[str, Any]
    warps: int
    grid: tuple[int, ...]


def launch_of(name: str, side: int = 4096) -> Launch:
    tiles = {"size": side, "tile_n": 256, "step": 64, "a_has_rows_of_k": True, "b_has_rows_of_k": True}
    heads = {"length": side, "width": 128, "step": 64, "is_causal": True}
    return {
        "add": Launch(triton_rows.add, ["*fp32"] * 3, {"width": 1024}, 4, (side * side // 1024,)),
        "softmax": Launch(triton_rows.softmax, ["*fp16"] * 2, {"width": side}, 8, (side,)),
        "layer norm": Launch(triton_rows.layer_norm, ["*fp16"] * 4, {"width": side}, 8, (side,)),
        "GEMM": Launch(triton_kernels.gemm, ["*fp16", "*fp16", "*fp32"], tiles, 8, (side // 128, side // 256)),
        "attention": Launch(triton_kernels.attention, ["*fp16"] * 4, heads, 8, (side // 128, side // 128)),
    }[name]


def skip_ptxas(_backend: object = None, stages: dict[str, Any] | None = None, *_rest: object) -> tuple[str, str]:
    """tirc stops at PTX, so Triton does too. Newer versions also call this with no arguments, for a cache key."""
    if stages and "cubin" in stages:
        stages["cubin"] = lambda _ptx, _metadata: b""
    return "skip_ptxas", "skip_ptxas"


def compile_once(name: str, target: str) -> None:
    triton.knobs.runtime.add_stages_inspection_hook = skip_ptxas
    launch = launch_of(name)
    triton_loops.assembly(launch.kernel, launch.types, launch.constants, launch.warps, target)


if __name__ == "__main__":
    compile_once(*sys.argv[1:])
