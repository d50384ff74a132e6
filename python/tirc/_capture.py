"""Turns a Python function into a script: its own lines, below assignments of the constants that it uses."""

from __future__ import annotations

import ast
import inspect
import math
import numbers
import types
from collections.abc import Callable, Iterator
from typing import TypeVar

from ._errors import Source, SourceError
from ._language import Language, Term

_MAX_DEPTH = 16


class _NotConstant(Exception):
    pass


def _defining_frames(code: types.CodeType) -> Iterator[types.FrameType]:
    """The running frames whose code encloses this code, innermost first."""
    frame = inspect.currentframe()
    while frame:
        if any(constant is code for constant in frame.f_code.co_consts):
            yield frame
            code = frame.f_code
        frame = frame.f_back


def _visible_names(function: types.FunctionType) -> dict[str, object]:
    """A closure lacks the names that only the signature uses, so those come from the frames around the definition."""
    frames = list(_defining_frames(function.__code__))
    if not frames and "<locals>" in function.__qualname__:
        raise SourceError(f"the scope around {function.__name__} has ended; mark it @T.prim_func where it is defined")
    names = dict(function.__globals__)
    for frame in reversed(frames):
        is_function = frame.f_code.co_flags & inspect.CO_NEWLOCALS
        names = {**names, **frame.f_locals} if is_function else {**frame.f_locals, **names}
    for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
        try:
            names[name] = cell.cell_contents
        except ValueError:  # it has no value yet
            names.pop(name, None)
    return names


def _is_language(value: object) -> bool:
    return isinstance(value, Language) or (isinstance(value, types.ModuleType) and value.__name__.startswith("tvm"))


class _Constants:
    """Writes Python's values as TVMScript."""

    def __init__(self, names: dict[str, object]) -> None:
        self.lines: list[str] = []
        self._names = names
        self._defined: set[str] = set()

    def define(self, name: str, value: object) -> None:
        if name not in self._defined:
            self._defined.add(name)
            text = self._spell(value, name, 0)
            self.lines.append(f"{name} = {text}\n")

    def _spell(self, value: object, name: str | None, depth: int) -> str:
        if depth > _MAX_DEPTH:
            raise _NotConstant
        if value is None or isinstance(value, bool):
            return repr(value)
        if isinstance(value, str):
            return str.__repr__(value)
        if isinstance(value, numbers.Integral):
            return repr(int(value))
        if isinstance(value, numbers.Real):
            return repr(float(value)) if math.isfinite(value) else f'T.float("{float(value)}")'
        if isinstance(value, tuple | list):
            return "(" + "".join(self._spell(item, None, depth + 1) + ", " for item in value) + ")"
        if isinstance(value, dict):
            pairs = (self._spell(k, None, depth + 1) + ": " + self._spell(v, None, depth + 1) for k, v in value.items())
            return "{" + ", ".join(pairs) + "}"
        if isinstance(value, Term | TypeVar):
            return self._spell_term(value, name, depth)
        if type(value).__module__.partition(".")[0] in ("numpy", "torch") and "dtype" in type(value).__name__.lower():
            return repr(str(value).removeprefix("torch."))
        raise _NotConstant

    def _spell_term(self, term: Term | TypeVar, name: str | None, depth: int) -> str:
        # A symbol has identity, so only its first name declares it.
        first = next((known for known, value in self._names.items() if value is term), name)
        if first and first != name:
            self.define(first, term)
            return first
        if isinstance(term, TypeVar):
            return "T.int64()"
        if not term.name:
            raise _NotConstant
        if not term.call:
            return f"T.{term.name}"
        args = [self._spell(arg, None, depth + 1) for arg in term.call[0]]
        args += [f"{key}={self._spell(arg, None, depth + 1)}" for key, arg in term.call[1].items()]
        return f"T.{term.name}({', '.join(args)})"


class _Capture(ast.NodeVisitor):
    """Defines each outer name that the function reads. `config.size` becomes `config_size`, which keeps its columns."""

    def __init__(self, function: types.FunctionType) -> None:
        self.file = function.__code__.co_filename
        try:
            self.shown, first = inspect.findsource(function.__code__)
        except OSError:
            raise SourceError(f"Python has no source for {function.__name__}; put it in a file, or pass text") from None
        block = inspect.getblock(self.shown[first:])
        opening = "if True:\n" if block[0][0].isspace() else "\n"
        self.tree = ast.parse(opening + "".join(block))
        ast.increment_lineno(self.tree, first - 1)
        self.lines = {first + 1 + i: bytearray(line.encode()) for i, line in enumerate(block)}
        self.names = _visible_names(function)
        self.constants = _Constants(self.names)
        self.used = {node.id for node in ast.walk(self.tree) if isinstance(node, ast.Name)}
        self.used.update(function.__code__.co_varnames)
        self.paths: dict[str, str] = {}  # what each flattened name stands for
        self.hidden: set[str] = set()
        self.alias = "T"

    def visit_Name(self, node: ast.Name) -> None:
        self._capture(node, node.id)

    def visit_Attribute(self, node: ast.Attribute) -> None:
        path = ast.unparse(node)
        if path.replace(".", "_").isidentifier():
            self._capture(node, path)
        else:
            self.generic_visit(node)

    def _capture(self, node: ast.expr, path: str) -> None:
        root, *attributes = path.split(".")
        if root in self.hidden or root not in self.names:
            return
        value, name = self.names[root], root
        try:
            for attribute in attributes:
                if _is_language(value):
                    self.alias = name
                    return
                value, name = getattr(value, attribute), f"{name}.{attribute}"
            self.constants.define(self._flatten(node, name) if attributes else name, value)
        except (_NotConstant, AttributeError):
            cause = f"'{path}' is not a number, a string, a type or a list of them, which is all that a kernel can use"
            text = self.shown[node.lineno - 1].rstrip()
            raise SourceError(cause, self.file, node.lineno, node.col_offset + 1, text) from None

    def _flatten(self, node: ast.expr, path: str) -> str:
        """`a.b.c` and `a.b_c` need different names, so a digit takes the dots' place where the underscore is taken."""
        line, place = self.lines[node.lineno], slice(node.col_offset, node.col_offset + len(path.encode()))
        if line[place] == path.encode():
            for name in (path.replace(".", filler) for filler in "_0123456789"):
                if name not in self.used and name not in self.names and self.paths.setdefault(name, path) == path:
                    line[place] = name.encode()
                    return name
        raise _NotConstant


def capture(function: Callable[..., object]) -> Source:
    function = inspect.unwrap(function)
    if not isinstance(function, types.FunctionType) or function.__name__ == "<lambda>":
        raise TypeError(f"expected TVMScript, an object with .script() or a function, not {type(function).__name__}")
    reader = _Capture(function)
    definition = next(node for node in ast.walk(reader.tree) if isinstance(node, ast.FunctionDef))
    reader.visit(definition.args)
    reader.hidden = {*function.__code__.co_varnames, *function.__code__.co_cellvars}
    for statement in definition.body:
        reader.visit(statement)

    own = [line.decode() for number, line in reader.lines.items() if number >= definition.lineno]
    above = [*reader.constants.lines, f"{own[0][: definition.col_offset]}@{reader.alias}.prim_func\n"]
    room = definition.lineno - 1 - len(above)
    return Source("".join(["\n" * room, *above, *own]), reader.file, max(-room, 0), reader.shown)
