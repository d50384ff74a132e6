"""The `T` of TVMScript, as far as Python evaluates it: in decorators, signatures and constants around a function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ._errors import Source


class PrimFunc:
    """A function written in place, with the values that the names around it had when it was defined."""

    def __init__(self, function: Callable[..., object]) -> None:
        from ._capture import capture  # it needs `inspect` and `ast`, which are slow to import

        self.source: Source = capture(function)

    def script(self) -> str:
        return self.source.text.decode()


class Term:
    """`T.name`, or a call of it. Anything else that Python computes of one has no `name`."""

    def __init__(self, name: str | None, call: tuple[tuple[object, ...], dict[str, object]] | None = None) -> None:
        self.name, self.call = name, call

    def __call__(self, *args: object, **keywords: object) -> Term:
        return Term(None if self.call else self.name, (args, keywords))

    def _computed(self, *_operands: object) -> Term:
        return Term(None)

    __getitem__ = __neg__ = __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = _computed
    __floordiv__ = __rfloordiv__ = __mod__ = __rmod__ = __lshift__ = __rshift__ = _computed
    __iter__ = None


class Language:
    """Lets Python define a TVMScript function without TVM. Python never runs the body."""

    def prim_func(self, function: Callable[..., object] | None = None, **_dialect: object) -> Any:  # noqa: ANN401
        return PrimFunc(function) if function else PrimFunc

    def __getattr__(self, name: str) -> Any:  # noqa: ANN401
        if name.startswith("_"):
            raise AttributeError(name)
        return Term(name)


T = Language()
