"""Runs a kernel on a GPU for arrays in host memory, by copying them there and back."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Iterator, Sequence

from . import _core
from ._arrays import Param, Tensor


def _span(tensor: Tensor) -> tuple[int, int]:
    """The address of its lowest byte, and the one after its highest."""
    size = tensor.dlpack_type[1] * tensor.dlpack_type[2] // 8
    if tensor.strides is None or 0 in tensor.shape:
        return tensor.address, tensor.address + math.prod(tensor.shape) * size
    reaches = [(extent - 1) * stride * size for extent, stride in zip(tensor.shape, tensor.strides, strict=True)]
    low, high = sum(min(reach, 0) for reach in reaches), sum(max(reach, 0) for reach in reaches)
    return tensor.address + low, tensor.address + high + size


def _merged(spans: Sequence[tuple[int, int]]) -> list[tuple[int, int]]:
    """Views of one array share one copy, so that they overlap on the GPU as they do here."""
    merged: list[tuple[int, int]] = []
    for start, end in sorted(span for span in spans if span[0] < span[1]):
        if merged and start < merged[-1][1]:
            merged[-1] = (merged[-1][0], max(end, merged[-1][1]))
        else:
            merged.append((start, end))
    return merged


@contextlib.contextmanager
def copied_to(device: _core.Device, params: Sequence[Param], args: Sequence[object]) -> Iterator[tuple[object, ...]]:
    """Gives the arguments with copies for capsules. What the kernel writes comes back, unless there is an exception."""
    tensors = {i: Tensor(*_core.read_tensor(args[i])) for i, param in enumerate(params) if param.is_buffer}
    copies: dict[tuple[int, int], int] = {}

    def on_device(address: int) -> int:
        return next((copy + address - start for (start, end), copy in copies.items() if start <= address < end), 0)

    try:
        for start, end in _merged([_span(tensor) for tensor in tensors.values()]):
            copies[start, end] = device.allocate(end - start)
            device.upload(copies[start, end], start, end - start)
        moved = {i: _core.make_tensor(on_device(t.address), device.place(), *t[2:]) for i, t in tensors.items()}
        yield tuple(moved.get(i, arg) for i, arg in enumerate(args))
        for start, end in _merged([_span(tensor) for i, tensor in tensors.items() if params[i].is_written]):
            device.download(start, on_device(start), end - start)
    finally:
        for copy in copies.values():
            device.deallocate(copy)
