"""A compiled function, and where its calls run."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable, Mapping
from typing import Any, Literal, overload

from . import _core
from ._arrays import CPU, CUDA, HOST, ROCM, Param, Place
from ._call import Call, as_settings
from ._errors import ArgumentError, Blame, DeviceError, UsageError

HostDevice = Literal["gpu", "sim", "ref"]
TextFormat = Literal["source", "tir", "lowered", "ll", "ptx", "asm", "trace"]

_FORMATS = ["tir", "lowered", "ll", "ptx", "asm", "hsaco", "trace", "module", "source"]  # in the order of tirc_format
_DEVICE_KINDS = {CUDA: 1, ROCM: 2, CPU: 3}  # tirc_device_kind; the simulator's memory is the host's


@functools.cache
def _device(place: Place) -> _core.Device:
    return _core.Device(Blame(), _DEVICE_KINDS[place[0]], place[1])


def _from_json(text: str) -> dict[str, Any]:
    import json  # it is slow to import

    return dict(json.loads(text))


class Kernel(_core.Launcher):
    """A compiled function. Call it on arrays and numbers; outputs that are left out are made and returned."""

    def __init__(
        self, module: _core.Module, host: HostDevice, reparse: Callable[[], _core.Module] | None = None
    ) -> None:
        if host not in ("gpu", "sim", "ref"):
            raise UsageError(f'device must be "gpu", "sim" or "ref", not {host!r}')
        self.name, self.target, self.is_from_cache, params, symbols = module.describe()
        self.params = tuple(Param(*param) for param in params)
        self.symbols = tuple(symbols)
        self.tuning: dict[str, Any] | None = None
        self._module, self._host, self._reparse = module, host, reparse
        self._executables: dict[Place, _core.Executable] = {}
        self._weights: Call | None = None  # held, so that no other array can come to lie at their addresses

    def __repr__(self) -> str:
        return f"<tirc.Kernel {self.name}({', '.join(param.name for param in self.params)}) for {self.target}>"

    @overload
    def emit(self, format: TextFormat = "asm") -> str: ...
    @overload
    def emit(self, format: Literal["hsaco", "module"]) -> bytes: ...

    def emit(self, format: str = "asm") -> str | bytes:
        """What `tirc compile --emit` writes."""
        if format not in _FORMATS:
            raise UsageError(f"format must be one of {', '.join(_FORMATS)}, not {format!r}")
        code = self._module.emit(_FORMATS.index(format))
        return code if format in ("hsaco", "module") else code.decode()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a module that `tirc.load`, the command and libtirc_rt can launch without compiling."""
        saved = self.emit("module")
        with open(path, "wb") as file:
            file.write(saved)

    def explain(self, /, **sizes: int) -> dict[str, Any]:
        """What `tirc explain --json` gives for these symbolic sizes."""
        return _from_json(self._module.explain((), as_settings(sizes)))

    def tune(self, sizes: Mapping[str, int | float] | None = None, *, seconds: float = 10, gpu: int = 0) -> Kernel:
        """Times the candidates and records the best. Gives a kernel that follows it, with the report as `tuning`."""
        if not self._reparse:
            raise UsageError("a saved module cannot be tuned")
        module = self._reparse()
        report = module.tune(_device(self._gpu_place(gpu)), as_settings(sizes), seconds)
        tuned = Kernel(module, self._host, self._reparse)
        tuned.tuning = _from_json(report)
        return tuned

    def prepare(self, /, **weights: object) -> Kernel:
        """Repacks the constant buffers once. Gives a kernel to call with these same arrays, which must not change."""
        values = [weights.pop(param.name, None) if param.is_buffer else None for param in self.params]
        stream = weights.pop("stream", None)
        for name in weights:
            raise ArgumentError(f"{self.name} has no buffer named {name}")
        if all(value is None for value in values):
            raise ArgumentError("prepare takes the constant buffers by name, and was given none")
        prepared = Kernel(self._module, self._host, self._reparse)
        prepared.tuning = self.tuning
        call = prepared._weights = Call(self.params, values, stream)
        if self._launches_in_place(call):
            prepared._keep(call.place, self._executable(call.place).prepare(tuple(call.args), {}, call.stream))
        return prepared

    def _gpu_place(self, ordinal: int) -> Place:
        return CUDA if self.target.startswith("sm_") else ROCM, ordinal

    def _executable(self, place: Place) -> _core.Executable:
        if place not in self._executables:
            self._keep(place, _core.Executable(self._module, _device(place)))
        return self._executables[place]

    def _keep(self, place: Place, executable: _core.Executable) -> None:
        self._executables[place] = executable
        self._add_executable(executable)

    def _launches_in_place(self, call: Call) -> bool:
        """Otherwise the arrays go to the evaluator, or are copied to a GPU."""
        return call.place != HOST or self._host == "sim"

    def _call(self, args: tuple[object, ...], keywords: dict[str, object] | None) -> object:
        """Any call that the base class does not launch by itself."""
        if len(args) > len(self.params):
            raise ArgumentError(f"{self.name} takes {len(self.params)} arguments, but was given {len(args)}")
        named = dict(keywords or {})
        values = [*args, *(named.pop(param.name, None) for param in self.params[len(args) :])]
        stream = named.pop("stream", None)
        for name in named.keys() - self.symbols:
            raise ArgumentError(f"{self.name} has no size or further parameter named {name}")
        settings = as_settings(named)
        call = Call(self.params, values, stream)
        outputs = call.add_outputs(self._module, settings)
        self._run(call, settings)
        return outputs[0] if len(outputs) == 1 else tuple(outputs) or None

    def _run(self, call: Call, settings: dict[str, int | float]) -> None:
        if self._launches_in_place(call):
            self._executable(call.place).launch(tuple(call.args), settings, call.stream)
            if call.must_wait:
                _device(call.place).synchronize(call.stream)
        elif self._host == "ref":
            self._module.evaluate(tuple(call.args), settings)
        else:
            self._run_on_copies(call, settings)

    def _run_on_copies(self, call: Call, settings: dict[str, int | float]) -> None:
        from ._staging import copied_to

        place = self._gpu_place(0)
        try:
            device = _device(place)
        except DeviceError as error:
            raise DeviceError(f'{error.cause}. To run on the simulator, compile with device="sim"') from None
        with copied_to(device, self.params, call.args) as copies:
            self._executable(place).launch(copies, settings, call.stream)
            device.synchronize(call.stream)
