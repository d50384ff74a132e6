"""Times a convolution or attention workload beside cuDNN, PyTorch's attention and Triton. The GPU kit calls it.

For each peer it prints a row as bench-workload does. On the simulator it only compares the results."""

import argparse
import statistics
import sys
from collections.abc import Callable
from functools import partial

import torch
from operators import TYPES, Attention, Conv2d, Operator, PatchConv3d
from table import SHAPES, workloads
from torch.nn import attention, functional

import tirc

Inputs = list[torch.Tensor]
Way = Callable[..., torch.Tensor]

ROUNDS = 15
ROTATION_BYTES = 512 << 20
MAX_SETS = 32
# Of the norm of each row of the result, for float16 and for bfloat16.
TOLERANCES = {torch.float16: 0.01, torch.bfloat16: 0.04}


def convolve(operator: Conv2d | PatchConv3d, x: torch.Tensor, w: torch.Tensor) -> torch.Tensor:
    """Permuted views of NHWC are PyTorch's channels-last format, so nothing is copied."""
    if isinstance(operator, PatchConv3d):
        return functional.conv3d(x, w, stride=(operator.frames, operator.side, operator.side))
    conv2d = partial(functional.conv2d, stride=operator.stride, padding=operator.window // 2)
    if operator.layout == "nchw":
        return conv2d(x, w)
    return conv2d(x.permute(0, 3, 1, 2), w.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)


def attend(operator: Attention, backend: attention.SDPBackend, *inputs: torch.Tensor) -> torch.Tensor:
    is_grouped = operator.heads != operator.key_heads
    with attention.sdpa_kernel(backend):
        return functional.scaled_dot_product_attention(*inputs, is_causal=operator.is_causal, enable_gqa=is_grouped)


def attend_in_triton(operator: Attention, step: int, warps: int, stages: int, *inputs: torch.Tensor) -> torch.Tensor:
    import triton_kernels

    out = torch.empty_like(inputs[0])
    grid = operator.queries // 128, operator.batch * operator.heads
    constants = operator.queries, operator.width, step, operator.is_causal
    triton_kernels.attention[grid](*inputs, out, *constants, num_warps=warps, num_stages=stages)
    return out


def peers(operator: Operator, on_gpu: bool) -> dict[str, list[Way]]:
    """Each counts with the fastest of its ways."""
    if isinstance(operator, Conv2d | PatchConv3d):
        return {"MIOpen" if torch.version.hip else "cuDNN": [partial(convolve, operator)]}
    if not isinstance(operator, Attention):
        raise SystemExit(f"{operator.name()} is neither a convolution nor attention")
    backends = {"cuDNN": attention.SDPBackend.CUDNN_ATTENTION, "FlashAttention": attention.SDPBackend.FLASH_ATTENTION}
    found: dict[str, list[Way]] = {name: [partial(attend, operator, backend)] for name, backend in backends.items()}
    is_plain = operator.heads == operator.key_heads and operator.queries == operator.keys
    if on_gpu and is_plain and operator.queries % 128 == 0 and operator.width in (64, 128):
        found["Triton"] = [partial(attend_in_triton, operator, *way) for way in ((64, 4, 3), (64, 8, 3), (128, 8, 2))]
    return found


def largest_difference(ours: torch.Tensor, theirs: torch.Tensor) -> float:
    """Of a row, over its norm. It is NaN if an element is."""
    ours_by_rows, theirs_by_rows = (each.squeeze().float().flatten(0, -2) for each in (ours, theirs))
    return float(((ours_by_rows - theirs_by_rows).norm(dim=1) / theirs_by_rows.norm(dim=1)).max())


def captured(way: Way, sets: list[Inputs]) -> torch.cuda.CUDAGraph:
    """It keeps all results until its end, so that they too rotate through memory."""
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = [way(*inputs) for inputs in sets]
    del results
    return graph


def microseconds(ways: list[Way], sets: list[Inputs]) -> list[float]:
    """They take turns. Of two replays in a row the second is timed, so that the host is ahead of the device."""
    graphs = [captured(way, sets) for way in ways]
    samples: list[list[float]] = [[] for _ in ways]
    start, end = torch.cuda.Event(enable_timing=True), torch.cuda.Event(enable_timing=True)
    for first in range(ROUNDS):
        for who in ((first + turn) % len(ways) for turn in range(len(ways))):
            graphs[who].replay()
            start.record()
            graphs[who].replay()
            end.record()
            end.synchronize()
            samples[who].append(start.elapsed_time(end) * 1e3 / len(sets))
    return [statistics.median(each) for each in samples]


def agreeing_ways(operator: Operator, inputs: Inputs, result: torch.Tensor) -> list[tuple[str, Way]]:
    usable = []
    for peer, ways in peers(operator, result.is_cuda).items():
        for way in ways:
            try:
                theirs = way(*inputs)
            except Exception as error:  # each library refuses in its own way
                print(f"{peer} declines: {(str(error).strip() or repr(error)).splitlines()[0]}", file=sys.stderr)
                continue
            if (difference := largest_difference(result, theirs)) <= TOLERANCES[result.dtype]:
                usable.append((peer, way))
            else:
                print(f"{peer} differs from tirc by {difference:.3g} of a row, and is left out", file=sys.stderr)
    if not usable:
        raise SystemExit("no peer takes this workload and agrees with tirc")
    return usable


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("name")
    parser.add_argument("--device", choices=["cuda", "hip", "sim"], default="cuda")
    parser.add_argument("--target", required=True)
    args = parser.parse_args()
    operator = {each.name: each.operator for shapes in SHAPES for each in workloads([], shapes)}[args.name]
    on_gpu = args.device != "sim"
    torch.manual_seed(1)
    torch.backends.cudnn.benchmark = True
    print(f"PyTorch {torch.__version__}, cuDNN {torch.backends.cudnn.version()}", file=sys.stderr)

    kernel = tirc.compile(operator.script(args.target), target=args.target, device="gpu" if on_gpu else "sim")
    dtype = getattr(torch, TYPES[operator.element if isinstance(operator, Attention) else "f16"])
    place = "cuda" if on_gpu else "cpu"
    inputs = [torch.randn(param.shape, dtype=dtype, device=place) for param in kernel.params[:-1]]

    def ours(*tensors: torch.Tensor) -> torch.Tensor:
        out = torch.empty(kernel.params[-1].shape, dtype=dtype, device=place)
        kernel(*tensors, out)
        return out

    result = torch.full(kernel.params[-1].shape, float("nan"), dtype=dtype, device=place)
    kernel(*inputs, result)
    ways = agreeing_ways(operator, inputs, result)
    if not on_gpu:
        print(f"tirc agrees with {', '.join(peer for peer, _ in ways)}")
        return
    count = min(-(-ROTATION_BYTES // sum(each.nbytes for each in [*inputs, result])), MAX_SETS)
    sets = [[each.clone() for each in inputs] for _ in range(count)]
    our_time, *times = microseconds([ours, *(way for _, way in ways)], sets)
    for peer in dict(ways):
        best = min(time for (name, _), time in zip(ways, times, strict=True) if name == peer)
        print(f"{our_time:.2f}\t\t{best:.2f}\t{peer}")


if __name__ == "__main__":
    main()
