"""How the CPU time and peak memory of the command grow with its input, at 1, 10 and 100 times the usual size."""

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

COMPILE = ["compile", "-o", os.devnull]
SIMULATE = ["run", "--blocks", "1"]

# What grows, its usual size, the source for a size, and the command.
DIMENSIONS: list[tuple[str, int, Callable[[int], str], list[str]]] = [
    ("Blocks that fuse", 4, lambda blocks: chain(blocks, "X[r, c] * 3 + A[r, c]"), COMPILE),
    ("Blocks that do not", 4, lambda blocks: chain(blocks, STENCIL), COMPILE),
    ("The same, simulated", 4, lambda blocks: chain(blocks, STENCIL), SIMULATE),
    ("Scheduled blocks", 4, lambda blocks: chain(blocks, STENCIL, BOUND_LOOPS), COMPILE),
    ("Expression depth", 9, deep_expression, COMPILE),
    ("Functions in the file", 10, many_functions, COMPILE),
]


def run_once(arguments: list[str]) -> tuple[float, float]:
    """CPU seconds and peak MiB of a new process."""
    environment = os.environ | {"TIRC_CACHE": "off", "TIRC_RECORDS": "off"}
    silence = (os.POSIX_SPAWN_OPEN, sys.stdout.fileno(), os.devnull, os.O_WRONLY, 0)
    child = os.posix_spawn(arguments[0], arguments, environment, file_actions=[silence])
    _, status, usage = os.wait4(child, 0)
    if status != 0:
        sys.exit(f"{' '.join(arguments)} failed")
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def measure(arguments: list[str]) -> str:
    runs = [run_once(arguments)]
    while len(runs) < ROUNDS and runs[0][0] < ONE_ROUND_SECONDS:
        runs.append(run_once(arguments))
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
        for name, usual, source, command in DIMENSIONS:
            arguments = [options.tirc, *command, str(path), "--func", "main", "--target", options.target]
            cells = []
            for scale in SCALES:
                path.write_text(source(usual * scale))
                cells.append(measure(arguments))
            print(f"| {name} | {usual} | {' | '.join(cells)} |", flush=True)


if __name__ == "__main__":
    main()
