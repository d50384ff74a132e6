"""Checks and times kernels on PyTorch's tensors: tirc's, PyTorch's own, and Triton's where it is installed."""

import argparse
import functools
import importlib
import statistics
import sys
import time
from collections.abc import Callable

import functions
import torch
from compile_times import figure, print_heading, print_row
from launch_times import is_installed, microseconds

import tirc

ON_GPU = torch.cuda.is_available()
SIDE = 4096 if ON_GPU else 256
SMALL_SIDE = 32
PYTORCH: dict[str, Callable[..., torch.Tensor]] = {
    "add": torch.add,
    "softmax": lambda x: torch.softmax(x, 1),
    "layer norm": lambda x, gain, bias: torch.nn.functional.layer_norm(x, gain.shape, gain, bias),
    "GEMM": lambda a, b: a @ b.T,
    "attention": functools.partial(torch.nn.functional.scaled_dot_product_attention, is_causal=True),
}
Call = Callable[[], object]


def wait() -> None:
    if ON_GPU:
        torch.cuda.synchronize()


def make_tensors(name: str, side: int) -> list[torch.Tensor]:
    """The last is the output."""
    params = tirc.compile(functions.compared(side)[name].script(""), device="ref", cache=False).params
    return [torch.randn(p.shape, dtype=getattr(torch, p.dtype), device="cuda" if ON_GPU else "cpu") for p in params]


def make_call(front: str, name: str, side: int, tensors: list[torch.Tensor]) -> Call:
    if front == "tirc":
        return functools.partial(tirc.compile(functions.compared(side)[name].script(""), device="sim"), *tensors)
    if front == "PyTorch" and name == "add":  # its launch is timed, and the others allocate no output
        return functools.partial(torch.add, *tensors[:-1], out=tensors[-1])
    if front == "PyTorch":
        return functools.partial(PYTORCH[name], *tensors[:-1])
    import triton_front

    launch = triton_front.launch_of(name, side)
    return functools.partial(launch.kernel[launch.grid], *tensors, num_warps=launch.warps, **launch.constants)


def check(call: Call, name: str, tensors: list[torch.Tensor]) -> None:
    tensors[-1].fill_(float("nan"))
    result = call()
    result = result if isinstance(result, torch.Tensor) else tensors[-1]
    expected = PYTORCH[name](*(tensor.float() for tensor in tensors[:-1]))
    torch.testing.assert_close(result.float(), expected, rtol=1e-2, atol=1e-2 * expected.std().item())


def kernel_microseconds(call: Call) -> float:
    """Each launch follows a fill that empties L2, and that hides the time which the host takes to launch."""
    filler = torch.empty(1 << 29, dtype=torch.uint8, device="cuda")
    events = [[torch.cuda.Event(enable_timing=True) for _ in range(2)] for _ in range(25)]
    for start, end in events:
        filler.zero_()
        start.record()
        call()
        end.record()
    wait()
    return float(statistics.median(start.elapsed_time(end) for start, end in events)) * 1e3


def timed(front: str, name: str, side: int, measure: Callable[[Call], float]) -> str:
    tensors = make_tensors(name, side)
    try:
        call = make_call(front, name, side, tensors)
        check(call, name, tensors)
    except Exception as error:  # a wrong result too; the other figures are still of use
        print(f"{front}, {name}: {error}", file=sys.stderr)
        return "FAILED"
    return figure(measure(call)) if ON_GPU else "checked"


def print_first_launch(front: str, name: str) -> None:
    """Imports are left out, Triton's as well as tirc's."""
    if front == "Triton":
        importlib.import_module("triton_front")
    tensors = make_tensors(name, SIDE)
    wait()
    start = time.perf_counter()
    make_call(front, name, SIDE, tensors)()
    wait()
    print(f"{(time.perf_counter() - start) * 1e3:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--first", nargs=2, metavar=("FRONT", "NAME"), help="time source to first launch instead")
    if first := parser.parse_args().first:
        print_first_launch(*first)
        return
    fronts = ["tirc", "PyTorch", *["Triton"] * is_installed("triton")]
    rows = [("a launch, on the host", "add", SMALL_SIDE, functools.partial(microseconds, wait=wait))]
    rows += [(name, name, SIDE, functools.partial(kernel_microseconds)) for name in PYTORCH]
    print_heading("Microseconds", *fronts)
    has_failed = False
    for title, name, side, measure in rows:
        cells = [timed(front, name, side, measure) for front in fronts]
        print_row(title, *cells)
        has_failed |= cells[0] == "FAILED"
    sys.exit(has_failed)


if __name__ == "__main__":
    main()
