"""One call of a kernel: from the frameworks' arrays to capsules, and the stream that they are ready on."""

from __future__ import annotations

import operator
from collections.abc import Mapping, Sequence
from typing import Any

from . import _core
from ._arrays import CUDA, HOST, ROCM, Array, Framework, Param, Place, framework_of
from ._errors import ArgumentError


def as_number(name: str, value: Any) -> int | float:  # noqa: ANN401
    if isinstance(value, int | float):
        return value
    if not hasattr(value, "__float__") and not hasattr(value, "__index__"):
        raise ArgumentError(f"{name} must be a number, not {type(value).__name__}")
    try:
        return as_number(name, value.item()) if hasattr(value, "item") else operator.index(value)
    except TypeError:
        return float(value)


def as_settings(named: Mapping[str, object] | None) -> dict[str, int | float]:
    return {name: as_number(name, value) for name, value in (named or {}).items()}


def _stream_handle(stream: object) -> int:
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if not isinstance(handle, int) or handle < 0:
        raise ArgumentError(f"stream must be a PyTorch or CuPy stream, or a handle, not {stream!r}")
    return handle


def _describe(place: Place) -> str:
    kind = {CUDA: "CUDA", ROCM: "HIP"}.get(place[0], f"DLPack type {place[0]},")
    return "the host" if place == HOST else f"{kind} device {place[1]}"


class Call:
    """`args` holds a capsule, a number or None for each parameter."""

    def __init__(self, params: Sequence[Param], values: Sequence[object], stream: object) -> None:
        self._params = params
        self._arrays: dict[int, tuple[Framework, Array]] = {}
        self.args: list[object] = [None] * len(params)
        self.place = HOST
        for i, (param, value) in enumerate(zip(params, values, strict=True)):
            if value is not None and param.is_buffer:
                self._add_array(i, value)
            elif value is not None:
                self.args[i] = as_number(param.name, value)
        self._choose_stream(stream)
        for i, (framework, array) in self._arrays.items():
            self._export(i, framework, array)

    def _add_array(self, i: int, array: Array) -> None:
        array_type: type = type(array)
        param, framework = self._params[i], framework_of(array_type)
        if not framework:
            raise ArgumentError(f"{param.name} must be an array that supports DLPack, not {array_type.__name__}")
        if param.is_written and not framework.is_mutable:
            raise ArgumentError(f"{param.name} is written, but this array is immutable; pass None, and it is returned")
        if hasattr(array, "is_neg") and array.is_neg():
            raise ArgumentError(f"{param.name} is negated lazily, which DLPack cannot say; call resolve_neg() on it")
        place = framework.place(array)
        if self._arrays and place != self.place:
            first = self._params[next(iter(self._arrays))].name
            raise ArgumentError(f"{param.name} is on {_describe(place)}, but {first} is on {_describe(self.place)}")
        if place[0] not in (HOST[0], CUDA, ROCM):
            raise ArgumentError(f"{param.name} is on {_describe(place)}, which tirc cannot use")
        self._arrays[i], self.place = (framework, array), place

    def _choose_stream(self, given: object) -> None:
        """A framework that goes on using another stream could read the results, or free the inputs, too early."""
        self.stream, self.must_wait = 0 if given is None else _stream_handle(given), False
        if self.place != HOST and given is None:
            users = dict(self._arrays.values())
            streams = [framework.current_stream(array, self.place) for framework, array in users.items()]
            self.stream = next((stream for stream in streams if stream is not None), 0)
            self.must_wait = any(stream != self.stream for stream in streams)

    def _export(self, i: int, framework: Framework, array: Array) -> None:
        param = self._params[i]
        try:
            self.args[i] = framework.export(array, param, self.place, self.stream)
        except (BufferError, RuntimeError) as error:
            raise ArgumentError(f"{param.name} cannot be passed: {error}") from error
        if param.is_written and not _core.read_tensor(self.args[i])[-1]:
            raise ArgumentError(f"{param.name} is written, but this array is read-only")

    def add_outputs(self, module: _core.Module, settings: dict[str, int | float]) -> list[Array]:
        """Makes the buffers that were left out, in the framework of the first array."""
        left_out = {i: param for i, param in enumerate(self._params) if param.is_buffer and self.args[i] is None}
        for param in left_out.values():
            if not param.is_written:
                raise ArgumentError(f"{param.name} is missing")
        outputs = []
        for i, param in left_out.items():
            if not self._arrays:
                raise ArgumentError(f"{param.name} is missing, and there is no array to make it like")
            framework, like = next(iter(self._arrays.values()))
            outputs.append(framework.zeros(like, module.infer_shape(tuple(self.args), settings, i), param.dtype))
            self._export(i, framework, outputs[-1])
        return outputs
