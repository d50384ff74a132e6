"""What differs between the frameworks whose arrays a kernel takes. None of them is imported here."""

from __future__ import annotations

import functools
import operator
import sys
from collections.abc import Callable
from typing import Any, NamedTuple

from . import _core

CPU, CUDA, CUDA_HOST, ROCM, ROCM_HOST, CUDA_MANAGED = 1, 2, 3, 10, 11, 13  # DLPack's types of device
HOST = (CPU, 0)

Array = Any
Capsule = object
Place = tuple[int, int]


class Param(NamedTuple):
    """A parameter of a kernel. An extent that depends on the call is -1."""

    name: str
    dtype: str
    dlpack_type: tuple[int, int, int]
    shape: tuple[int, ...]
    is_buffer: bool
    is_read: bool
    is_written: bool


class Tensor(NamedTuple):
    """What a DLPack capsule says."""

    address: int
    place: Place
    dlpack_type: tuple[int, int, int]
    shape: tuple[int, ...]
    strides: tuple[int, ...] | None
    is_writable: bool


class Framework:
    """Any producer of DLPack."""

    is_mutable = True
    shortcut: tuple[Callable[[Array], Capsule], Callable[[int], int]] | None = None  # see _core.shortcuts

    def place(self, array: Array) -> Place:
        kind, ordinal = array.__dlpack_device__()
        return HOST if kind in (CPU, CUDA_HOST, ROCM_HOST) else (CUDA if kind == CUDA_MANAGED else int(kind), ordinal)

    def current_stream(self, array: Array, place: Place) -> int | None:
        """None if the framework does not tell."""
        return self.shortcut[1](place[1]) if self.shortcut else _core.exchange_stream(array, place)

    def export(self, array: Array, param: Param, place: Place, stream: int) -> Capsule:
        """The framework makes `stream` wait for the array's value."""
        # DLPack calls CUDA's default stream 1.
        ordering = {} if place == HOST else {"stream": 1 if place[0] == CUDA and not stream else stream}
        try:
            return array.__dlpack__(max_version=(1, 1), **ordering)
        except TypeError:  # from before DLPack 1.0
            return array.__dlpack__(**ordering)

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        space = like.__array_namespace__()
        return space.zeros(shape, dtype=getattr(space, dtype), device=like.device)


class _Torch(Framework):
    def __init__(self) -> None:
        self._torch = sys.modules["torch"]
        self._gpu = ROCM if self._torch.version.hip else CUDA
        # The private function is many times as fast. Builds for the CPU lack it.
        raw_stream = getattr(self._torch._C, "_cuda_getCurrentRawStream", self._stream_handle)
        self.shortcut = self._torch.utils.dlpack.to_dlpack, raw_stream

    def _stream_handle(self, device: int) -> int:
        return int(self._torch.cuda.current_stream(device).cuda_stream)

    def place(self, array: Array) -> Place:
        return (self._gpu, array.get_device()) if array.is_cuda else super().place(array)

    def export(self, array: Array, param: Param, place: Place, stream: int) -> Capsule:
        if place == HOST or stream == self.current_stream(array, place):
            return self._torch.utils.dlpack.to_dlpack(array)
        with self._torch.cuda.device(place[1]):
            return super().export(array.detach(), param, place, stream)

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        return like.new_zeros(shape, dtype=getattr(self._torch, dtype))


class _CuPy(Framework):
    def __init__(self) -> None:
        current_stream = sys.modules["cupy"].cuda.get_current_stream
        self.shortcut = operator.methodcaller("__dlpack__", stream=-1), lambda device: current_stream(device).ptr

    def export(self, array: Array, param: Param, place: Place, stream: int) -> Capsule:
        with array.device:
            return super().export(array, param, place, stream)

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        with like.device:
            return sys.modules["cupy"].zeros(shape, dtype)


class _Jax(Framework):
    is_mutable = False


@functools.lru_cache(64)
def _type_name(dtype: object) -> str:
    """NumPy takes microseconds to name a type. One of the other byte order gets a name such as ">f4"."""
    return str(dtype)


class _NumPy(Framework):
    def place(self, array: Array) -> Place:
        return HOST

    def export(self, array: Array, param: Param, place: Place, stream: int) -> Capsule:
        """NumPy's own export refuses bfloat16 and float8, and in version 1 also bool and read-only arrays."""
        if _type_name(array.dtype) != param.dtype:
            raise BufferError(f"it must be {param.dtype}, but is {array.dtype}")
        if any(stride % array.itemsize for stride in array.strides):
            raise BufferError("its strides are not whole elements")
        address, is_read_only = array.__array_interface__["data"]
        strides = tuple(stride // array.itemsize for stride in array.strides)
        return _core.make_tensor(address, HOST, param.dlpack_type, array.shape, strides, not is_read_only)

    def zeros(self, like: Array, shape: tuple[int, ...], dtype: str) -> Array:
        return sys.modules["numpy"].zeros(shape, dtype)


_FRAMEWORKS = {"torch": _Torch, "cupy": _CuPy, "jax": _Jax, "jaxlib": _Jax, "numpy": _NumPy}


@functools.cache
def _instance(kind: type[Framework]) -> Framework:
    return kind()


@functools.lru_cache(256)
def framework_of(array_type: type) -> Framework | None:
    if not hasattr(array_type, "__dlpack_device__"):
        return None
    packages = (base.__module__.partition(".")[0] for base in array_type.__mro__)
    kind = next((_FRAMEWORKS[package] for package in packages if package in _FRAMEWORKS), None)
    framework = _instance(kind) if kind else Framework()
    if framework.shortcut:
        _core.shortcuts[array_type] = framework.shortcut
    return framework
