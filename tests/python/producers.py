"""Small producers of DLPack, written from its header. Their memory is a NumPy array's, whatever device they name."""

from __future__ import annotations

import ctypes as c
from typing import Any, ClassVar

from numpy.typing import NDArray

CPU, CUDA = 1, 2
READ_ONLY, IS_COPIED = 1, 2


class DLTensor(c.Structure):
    _fields_ = [
        ("data", c.c_void_p),
        ("device", c.c_int32 * 2),
        ("ndim", c.c_int32),
        ("code", c.c_uint8),
        ("bits", c.c_uint8),
        ("lanes", c.c_uint16),
        ("shape", c.POINTER(c.c_int64)),
        ("strides", c.POINTER(c.c_int64)),
        ("byte_offset", c.c_uint64),
    ]


Deleter = c.CFUNCTYPE(None, c.c_void_p)


class Unversioned(c.Structure):
    _fields_ = [("tensor", DLTensor), ("context", c.c_void_p), ("deleter", Deleter)]


class Versioned(c.Structure):
    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("context", c.c_void_p),
        ("deleter", Deleter),
        ("flags", c.c_uint64),
        ("tensor", DLTensor),
    ]


new_capsule = c.PYFUNCTYPE(c.py_object, c.c_void_p, c.c_char_p, c.c_void_p)(("PyCapsule_New", c.pythonapi))


class OldArray:
    """From before DLPack 1.0. `streams` are those that it was asked to be ready on."""

    OFFSET = 64

    def __init__(self, values: NDArray[Any], place: tuple[int, int] = (CUDA, 0), code: int = 2, flags: int = 0) -> None:
        self.values, self.place = values, place
        self.streams: list[int | None] = []
        shape = (c.c_int64 * values.ndim)(*values.shape)
        start, bits = values.ctypes.data - self.OFFSET, values.itemsize * 8
        tensor = DLTensor(start, place, values.ndim, code, bits, 1, shape, None, self.OFFSET)
        self.unversioned = Unversioned(tensor)
        self.versioned = Versioned(version=(1, 3), flags=flags, tensor=tensor)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self.place

    def __dlpack__(self, stream: int | None = None) -> object:
        self.streams.append(stream)
        return new_capsule(c.addressof(self.unversioned), b"dltensor", None)


class Array(OldArray):
    def __dlpack__(self, stream: int | None = None, max_version: tuple[int, int] = (0, 0)) -> object:
        if max_version[0] < 1:
            return super().__dlpack__(stream)
        self.streams.append(stream)
        return new_capsule(c.addressof(self.versioned), b"dltensor_versioned", None)


Export = c.PYFUNCTYPE(c.c_int, c.py_object, c.POINTER(c.c_void_p))
CurrentStream = c.PYFUNCTYPE(c.c_int, c.c_int, c.c_int32, c.POINTER(c.c_void_p))


class ExchangeTable(c.Structure):
    _fields_ = [
        ("version", c.c_uint32 * 2),
        ("older", c.c_void_p),
        ("allocate", c.c_void_p),
        ("export", Export),
        ("unused", c.c_void_p * 2),
        ("current_stream", CurrentStream),
    ]


def _export(array: ExchangedArray, result: Any) -> int:  # noqa: ANN401
    ExchangedArray.unreleased += 1
    array.versioned.deleter = _deleter
    result[0] = c.addressof(array.versioned)
    return 0


def _release(_tensor: int) -> None:
    ExchangedArray.unreleased -= 1


def _current_stream(_kind: int, ordinal: int, result: Any) -> int:  # noqa: ANN401
    result[0] = ExchangedArray.current_streams[ordinal]
    return 0


_TABLE_NAME = b"dlpack_exchange_api"  # a capsule only points to its name
_deleter = Deleter(_release)
_table = ExchangeTable(version=(1, 3), export=Export(_export), current_stream=CurrentStream(_current_stream))


class ExchangedArray(Array):
    """Of a framework with the exchange table, such as PyTorch."""

    __dlpack_c_exchange_api__ = new_capsule(c.addressof(_table), _TABLE_NAME, None)
    current_streams: ClassVar[list[int]] = [0, 0]
    unreleased = 0
