"""The exceptions, and the source lines that they show."""

from __future__ import annotations

import os


class Error(Exception):
    """A failure. `line` and `column` count from 1, and are 0 if the cause has no place in a source."""

    def __init__(self, cause: str, file: str = "", line: int = 0, column: int = 0, text: str = "") -> None:
        super().__init__(cause, file, line, column, text)
        self.cause, self.file, self.line, self.column, self.text = cause, file, line, column, text

    def __str__(self) -> str:
        if not self.line:
            return self.cause
        message = f"{self.file}:{self.line}:{self.column}: {self.cause}"
        indent = "".join(c if c == "\t" else " " for c in self.text[: max(self.column - 1, 0)])
        return f"{message}\n{self.text}\n{indent}^" if self.text else message


class UsageError(Error, ValueError):
    """An unknown target, device or format."""


class SourceError(Error):
    """The function is wrong, or cannot be compiled for the target."""


class ArgumentError(Error, ValueError):
    """The arguments do not suit the function. Nothing was launched."""


class DeviceError(Error, RuntimeError):
    """There is no such device, or it failed."""


# In the order of tirc_status.
_KINDS = {1: UsageError, 2: SourceError, 3: ArgumentError, 4: DeviceError, 5: SourceError}


class Source:
    """Text for the compiler. Its line number `shift + 1` is the first line of `file`."""

    def __init__(self, text: str | bytes, file: str, shift: int = 0, shown: list[str] | None = None) -> None:
        self.text = text.encode(errors="surrogateescape") if isinstance(text, str) else text
        self.file, self.shift, self._shown = file, shift, shown

    def line(self, number: int) -> str:
        lines = self._shown or [line.decode("utf-8-sig", "replace") for line in self.text.splitlines()]
        return lines[number - 1].rstrip() if 0 < number <= len(lines) else ""


class Blame:
    """Makes an exception of a failure of the C API."""

    def __init__(self, *sources: Source) -> None:
        self._sources = {source.file: source for source in sources}

    def __call__(self, status: int, file: bytes, line: int, column: int, cause: bytes) -> Error:
        name = os.fsdecode(file)
        source = self._sources.get(name) or Source("", name)
        line = max(line - source.shift, 0)
        return _KINDS.get(status, Error)(cause.decode(errors="replace"), name, line, column, source.line(line))
