"""Compiles TVMScript for GPUs, and launches it on PyTorch, CuPy, JAX and NumPy arrays."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, overload

from . import _core
from ._arrays import Param
from ._call import as_settings
from ._core import targets
from ._errors import ArgumentError, Blame, DeviceError, Error, Source, SourceError, UsageError
from ._kernel import HostDevice, Kernel
from ._language import PrimFunc, T

__version__ = _core.version
__all__ = [
    "ArgumentError",
    "DeviceError",
    "Error",
    "Kernel",
    "Param",
    "SourceError",
    "T",
    "UsageError",
    "compile",
    "load",
    "targets",
]


class _Scripted(Protocol):
    def script(self) -> str: ...


_Text = str | bytes | os.PathLike[str]
_Function = _Text | _Scripted | Callable[..., object]


def _read(source: _Function, name: str) -> Source:
    if isinstance(source, str | bytes):
        return Source(source, name)
    if isinstance(source, os.PathLike):
        with open(source, "rb") as file:
            return Source(file.read(), os.fspath(source))
    if isinstance(source, PrimFunc):
        return source.source
    return Source(source.script(), name) if hasattr(source, "script") else PrimFunc(source).source


@overload
def compile(
    source: _Function,
    /,
    *,
    function: str | None = None,
    target: str | None = None,
    constants: Mapping[str, int | float] | None = None,
    constant_buffers: Sequence[str] = (),
    schedule: _Text | None = None,
    choices: str | None = None,
    device: HostDevice = "gpu",
    cache: bool = True,
) -> Kernel: ...
@overload
def compile(
    *,
    target: str | None = None,
    constants: Mapping[str, int | float] | None = None,
    constant_buffers: Sequence[str] = (),
    schedule: _Text | None = None,
    choices: str | None = None,
    device: HostDevice = "gpu",
    cache: bool = True,
) -> Callable[[_Function], Kernel]: ...


def compile(
    source: _Function | None = None,
    /,
    *,
    function: str | None = None,
    target: str | None = None,
    constants: Mapping[str, int | float] | None = None,
    constant_buffers: Sequence[str] = (),
    schedule: _Text | None = None,
    choices: str | None = None,
    device: HostDevice = "gpu",
    cache: bool = True,
) -> Kernel | Callable[[_Function], Kernel]:
    """Compiles TVMScript text, a `pathlib.Path` of it, an object with `.script()`, or the function that it decorates.

    function: picks one of several by its name or dotted path.
    target: such as "sm_90a" or "gfx942". The default is the first GPU's, or sm_80 if there is none.
    constants: fixes symbolic sizes and scalar parameters. A fixed scalar is no longer a parameter.
    constant_buffers: the names of weights, which `Kernel.prepare` may repack once.
    schedule: a trace to follow, in place of the planner.
    choices: lines of `DECISION: SETTINGS` for the planner, as `Kernel.explain` lists them.
    device: what runs calls on host arrays. "gpu" copies them there and back, "sim" is the simulator and "ref" the
        evaluator. Arrays on a GPU always run there.
    cache: False neither reads nor writes the cache of compiled modules.
    """
    if source is None:
        return lambda decorated: compile(
            decorated,
            target=target,
            constants=constants,
            constant_buffers=constant_buffers,
            schedule=schedule,
            choices=choices,
            device=device,
            cache=cache,
        )
    script = _read(source, "<source>")
    traces = [] if schedule is None else [_read(schedule, "<schedule>")]
    blame, file, fixed = Blame(script, *traces), os.fsencode(script.file), as_settings(constants)
    weights = (constant_buffers,) if isinstance(constant_buffers, str) else tuple(constant_buffers)

    def make_module(lazy: bool) -> _core.Module:
        lazy = lazy or bool(traces)
        module = _core.compile(blame, script.text, file, function, target, choices, fixed, weights, lazy, cache)
        for trace in traces:
            module.schedule(trace.text, os.fsencode(trace.file))
        return module

    return Kernel(make_module(device == "ref"), device, lambda: make_module(True))


def load(saved: str | os.PathLike[str] | bytes, /, *, target: str | None = None, device: HostDevice = "gpu") -> Kernel:
    """Opens a saved module, from its path or its bytes. Of several targets it takes the best for the first GPU."""
    name = b"<module>"
    if not isinstance(saved, bytes):
        with open(saved, "rb") as file:
            name, saved = os.fsencode(saved), file.read()
    first_gpu = None if target or device != "gpu" else _core.Device(Blame(), 0, 0)
    return Kernel(_core.open(Blame(), saved, name, target, first_gpu), device)
