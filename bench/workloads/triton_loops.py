"""For each KERNEL:TARGET, prints the other instructions a step in Triton's leanest main loop. It needs no GPU."""

import json
import sys
from collections.abc import Iterator
from typing import Any

import machine_code
import triton
import triton_kernels
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

SIZE = 4096


def assembly(kernel: triton.JITFunction, types: list[str], constants: dict[str, Any], warps: int, target: str) -> str:
    is_nvidia = target.startswith("sm_")
    lanes = 64 if target.startswith("gfx9") else 32
    chip = GPUTarget("cuda", int(target[3:].rstrip("a")), lanes) if is_nvidia else GPUTarget("hip", target, lanes)
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(constants), strict=True))
    promises = [["tt.divisibility", 16], *([] if is_nvidia else [["tt.pointer_range", 32]])]
    attributes = {(index,): promises for index, name in enumerate(types) if name.startswith("*")}
    compiled = triton.compile(ASTSource(kernel, signature, constants, attributes), chip, {"num_warps": warps})
    return str(compiled.asm["ptx" if is_nvidia else "amdgcn"])


def gemms(inputs: str, layout: str, target: str) -> Iterator[str]:
    """tirc widens float8 to float16 on a chip that lacks it."""
    float8 = {"sm_90a": "fp8e4nv", "gfx942": "fp8e4b8"}.get(target, "fp16")
    element = {"f16": "fp16", "i8": "i8", "fp8": float8}[inputs]
    step, total = 64 if element == "fp16" else 128, "*i32" if inputs == "i8" else "*fp32"
    for tile_n, warps in (128, 4), (256, 8):
        along_k = layout[0] == "n", layout[1] == "t"
        constants = {"size": SIZE, "tile_n": tile_n, "step": step}
        constants |= {"a_has_rows_of_k": along_k[0], "b_has_rows_of_k": along_k[1]}
        if target == "sm_90a":
            boxes = [
                [rows, step] if is_along_k else [step, rows]
                for rows, is_along_k in zip((128, tile_n), along_k, strict=True)
            ]
            types = [f"tensordesc<{element}{box}>" for box in boxes]
            yield assembly(triton_kernels.gemm_with_tma, [*types, total], constants, warps, target)
        else:
            yield assembly(triton_kernels.gemm, [f"*{element}", f"*{element}", total], constants, warps, target)


def attentions(width: str, target: str) -> Iterator[str]:
    for warps in 4, 8:
        constants = {"length": SIZE, "width": int(width), "step": 64, "is_causal": False}
        yield assembly(triton_kernels.attention, ["*fp16"] * 4, constants, warps, target)


def leanest(name: str) -> float | None:
    kernel, target = name.split(":")
    words = kernel.split("-")
    texts = gemms(words[1], words[2], target) if words[0] == "gemm" else attentions(words[1], target)
    kernels = [kernel for text in texts for kernel in machine_code.read_assembly(text, target).values()]
    loops = [machine_code.describe_loop(machine_code.main_loop(kernel)) for kernel in kernels]
    return min((loop.others_per_step for loop in loops if loop), default=None)


if __name__ == "__main__":
    print(json.dumps({name: leanest(name) for name in sys.argv[1:]}))
