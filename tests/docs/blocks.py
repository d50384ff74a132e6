"""Tries a page's code blocks. docs/development.md says what each kind of block means."""

import ast
import contextlib
import io
import linecache
import os
import pathlib
import re
import subprocess
import tempfile
from collections.abc import Iterator

from pages import ROOT, Block, Page

BUILD = pathlib.Path(os.environ["BUILD_DIR"])
NEEDS = ("gpu", "build")


class WrongExample(AssertionError):
    pass


def _require(condition: object, cause: str) -> None:
    if not condition:
        raise WrongExample(cause)


def _require_part(part: str, whole: str, what: str) -> None:
    """Spaces do not count, and ... stands for anything."""
    rest = "".join(whole.split())
    _require(part.strip(), "the block is empty")
    for piece in part.split("..."):
        squeezed = "".join(piece.split())
        _require(squeezed in rest, f"this is not in {what}:\n{piece}")
        rest = rest[rest.index(squeezed) + len(squeezed) :]


@contextlib.contextmanager
def _in_checkout() -> Iterator[None]:
    """A folder that looks like a built checkout, and may be written to."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        os.symlink(BUILD, "build")
        for name in "bench", "examples", "include":
            os.symlink(ROOT / name, name)
        yield


class _Reader:
    """Follows one page from the top. Files and Python's names carry over from block to block."""

    def __init__(self, page: Page) -> None:
        self._commands = [block.text for block in page.blocks if block.kind in ("sh", "sh status")]
        self._names: dict[str, object] = {"__name__": "__main__"}
        self._output = ""

    def follow(self, block: Block) -> None:
        output, self._output = self._output, ""
        match block.kind:
            case "sh" | "sh status":
                self._run_shell(block.text, int(block.value or 0))
            case "python":
                self._run_python(block.text)
            case "python file":
                self._save(block.text)
            case "text output":
                _require_part(block.text, output, f"the output of the block before,\n{output}")
            case "c from" | "python from":
                _require(block.value.startswith("examples/"), "an excerpt must come from examples/")
                _require_part(block.text, (ROOT / block.value).read_text(), block.value)
            case "sh needs" if block.value in NEEDS:
                self._run_shell(block.text, 0, "-n")
            case "python needs" if block.value in NEEDS:
                ast.parse(block.text)
            case other:
                _require(other == "text diagram", f"nothing tests a block that opens with ```{other}")

    def _run_shell(self, commands: str, status: int, *options: str) -> None:
        shell = ["bash", "-e", "-o", "pipefail", *options, "-c", commands]
        ran = subprocess.run(shell, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
        self._output = ran.stdout.decode()
        _require(ran.returncode == status, f"the exit status is {ran.returncode}, not {status}:\n{self._output}")

    def _run_python(self, code: str) -> None:
        """From a file, since tirc reads the source of the functions that it decorates."""
        path = pathlib.Path("example.py")
        path.write_text(code)
        linecache.clearcache()
        with contextlib.redirect_stdout(io.StringIO()) as output:
            exec(compile(code, path, "exec", dont_inherit=True), self._names)
        self._output = output.getvalue()

    def _save(self, text: str) -> None:
        name = "".join(re.findall(r"\A# (\w+\.py)\n", text))
        _require(name, "its first line must be a comment with the file's name")
        _require(any(name in commands for commands in self._commands), f"no command on the page uses {name}")
        pathlib.Path(name).write_text(text)


def try_examples(page: Page) -> None:
    _require(not re.search(r"\n\n(    |\t)|```|~~~", page.prose), f"{page.path} has code outside a pair of fences")
    reader = _Reader(page)
    with _in_checkout():
        for block in page.blocks:
            try:
                reader.follow(block)
            except Exception as error:
                raise WrongExample(f"{page.path}:{block.line}: {error}") from error
