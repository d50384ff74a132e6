"""How the CPU time and peak memory of `tirc compile` grow with its input, at 1, 10 and 100 times the usual size."""

import argparse
import os
import statistics
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

SCALES = (1, 10, 100)
ROUNDS = 3
ONE_ROUND_SECONDS = 1.0
MATRIX = '((1024, 1024), "float32")'

PLAIN_LOOPS = "for i, j in T.grid(1024, 1024):"
BOUND_LOOPS = """for i in T.thread_binding(1024, thread="blockIdx.x"):
      for j in T.thread_binding(1024, thread="threadIdx.x"):"""


def function(body: str, name: str = "main") -> str:
    return f"@T.prim_func\ndef {name}(A: T.Buffer{MATRIX}, B: T.Buffer{MATRIX}):\n{body}\n"


def block(output: str, value: str, loops: str = PLAIN_LOOPS) -> str:
    return f"""    {loops}
        with T.sblock("{output}"):
            r, c = T.axis.remap("SS", [i, j])
            {output}[r, c] = {value}
"""


def chain(blocks: int, step: str, loops: str = PLAIN_LOOPS) -> str:
    """Each block applies `step` to X, the result of the one before."""
    names = ["A", *(f"X{i}" for i in range(1, blocks)), "B"]
    buffers = "".join(f"    {name} = T.sblock_alloc_buffer{MATRIX}\n" for name in names[1:-1])
    return function(buffers + "".join(block(names[i + 1], step.replace("X", names[i]), loops) for i in range(blocks)))


def deep_expression(depth: int) -> str:
    return function(block("B", "A[r, c]" + "".join(f" {'+-'[i % 2]} A[r, c] * {i}.5" for i in range(depth))))


def many_functions(count: int) -> str:
    return "".join(function(block("B", f"A[r, c] + {i}"), f"other{i}" if i else "main") for i in range(count))


STENCIL = "X[r, c] + X[(r + 1) % 1024, c] + X[r, (c + 1) % 1024]"

# What grows, its usual size, and the source for a size.
DIMENSIONS: list[tuple[str, int, Callable[[int], str]]] = [
    ("Blocks that fuse", 4, lambda blocks: chain(blocks, "X[r, c] * 3 + A[r, c]")),
    ("Blocks that do not", 4, lambda blocks: chain(blocks, STENCIL)),
    ("Scheduled blocks", 4, lambda blocks: chain(blocks, STENCIL, BOUND_LOOPS)),
    ("Expression depth", 9, deep_expression),
    ("Functions in the file", 10, many_functions),
]


def compile_once(tirc: str, path: Path, target: str) -> tuple[float, float]:
    """CPU seconds and peak MiB of a new process."""
    arguments = [tirc, "compile", str(path), "--func", "main", "--target", target, "-o", os.devnull]
    child = os.posix_spawn(tirc, arguments, os.environ | {"TIRC_CACHE": "off", "TIRC_RECORDS": "off"})
    _, status, usage = os.wait4(child, 0)
    if status != 0:
        sys.exit(f"{' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(tirc: str, path: Path, target: str) -> str:
    runs = [compile_once(tirc, path, target)]
    while len(runs) < ROUNDS and runs[0][0] < ONE_ROUND_SECONDS:
        runs.append(compile_once(tirc, path, target))
    seconds, mebibytes = map(statistics.median, zip(*runs, strict=True))
    return f"{seconds * 1e3:,.0f} ms, {mebibytes:.0f} MiB"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tirc", help="the command")
    parser.add_argument("--target", default="sm_80")
    options = parser.parse_args()
    print(f"| What grows, for {options.target} | Usual | {' | '.join(f'{scale}x' for scale in SCALES)} |")
    print("|---" * (2 + len(SCALES)) + "|")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "grown.py"
        for name, usual, source in DIMENSIONS:
            cells = []
            for scale in SCALES:
                path.write_text(source(usual * scale))
                cells.append(measure(options.tirc, path, options.target))
            print(f"| {name} | {usual} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
