"""Times compiling from C, the command and Python, beside Triton where it is installed.

Run it from the kit's python/."""

import argparse
import functools
import importlib.util
import os
import resource
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import functions
from operators import Operator

import tirc

HERE = Path(__file__).resolve().parent
PROGRAMS = HERE.parent / "bin"
ROUNDS = 3
COMPILE_FILES = """
import sys, tirc
def compile(path):
    tirc.compile(open(path).read(), target=sys.argv[1], cache=False)
"""
COMPILE_ONE = COMPILE_FILES + "compile(sys.argv[2])"
# A child's ru_maxrss starts at its parent's, so it reads its own peak.
COMPILE_ON_TWO_THREADS = f"""{COMPILE_FILES}
from concurrent.futures import ThreadPoolExecutor
list(ThreadPoolExecutor(2).map(compile, sys.argv[2:]))
print(next(line.split()[1] for line in open("/proc/self/status") if line.startswith("VmHWM")))
"""

Times = dict[str, float]


def cpu_seconds() -> float:
    children = resource.getrusage(resource.RUSAGE_CHILDREN)
    return time.process_time() + children.ru_utime + children.ru_stime


def cpu_milliseconds(work: Callable[[], object]) -> float:
    work()
    times = []
    for _ in range(ROUNDS):
        start = cpu_seconds()
        work()
        times.append(cpu_seconds() - start)
    return statistics.median(times) * 1e3


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True, cwd=HERE).stdout


def write(folder: Path, operator: Operator, target: str) -> Path:
    path = folder / f"{operator.name()}.py"
    path.write_text(operator.script(target))
    return path


def tirc_times(path: Path, target: str) -> Times:
    row = run(PROGRAMS / "bench-compile", PROGRAMS / "tirc", path.parent, path, target).splitlines()[-1].split()[2:]
    times = dict(zip(["new command", "command hit", "warm C", "before LLVM", "hit C"], map(float, row), strict=True))
    compile_here = functools.partial(tirc.compile, path.read_text(), target=target)
    return times | {
        "new Python": cpu_milliseconds(lambda: run(sys.executable, "-c", COMPILE_ONE, target, path)),
        "warm Python": cpu_milliseconds(lambda: compile_here(cache=False)),
        "hit Python": cpu_milliseconds(compile_here),
    }


def triton_times(name: str, target: str) -> Times:
    import triton_front

    compile_here = functools.partial(triton_front.compile_once, name, target)
    with mock.patch.dict(os.environ, TRITON_ALWAYS_COMPILE="1"):
        times = {"warm Triton": cpu_milliseconds(compile_here)}
        if name in ("add", "GEMM"):  # the others would take minutes more
            times["new Triton"] = cpu_milliseconds(lambda: run(sys.executable, triton_front.__file__, name, target))
    return times | {"hit Triton": cpu_milliseconds(compile_here)}


COLUMNS = ["new command", "new Python", "new Triton", "warm C", "warm Python", "warm Triton", "before LLVM"]
COLUMNS += ["hit C", "hit Python", "hit Triton", "command hit"]


def print_row(*cells: str) -> None:
    print(f"| {' | '.join(cells)} |", flush=True)


def print_heading(*cells: str) -> None:
    print()
    print_row(*cells)
    print("|---" * len(cells) + "|")


def figure(value: float | None) -> str:
    return "" if value is None else f"{value:.{0 if value >= 20 else 1 if value >= 2 else 2}f}"


def compare(folder: Path, targets: list[str], has_triton: bool) -> dict[str, dict[str, Times]]:
    print_heading("CPU ms", "Target", *COLUMNS)
    table: dict[str, dict[str, Times]] = {target: {} for target in targets}
    for target in targets:
        for name, operator in functions.compared().items():
            times = tirc_times(write(folder, operator, target), target)
            table[target][name] = times = times | (triton_times(name, target) if has_triton else {})
            print_row(name, target, *(figure(times.get(column)) for column in COLUMNS))
    return table


def print_ratios(table: dict[str, dict[str, Times]]) -> None:
    print_heading(
        "Times as fast as Triton", "GEMM, new command", "GEMM, new Python", "Warm, geomean", "tirc's own share"
    )
    for target, rows in table.items():
        fresh = [rows["GEMM"]["new Triton"] / rows["GEMM"][front] for front in ("new command", "new Python")]
        warm = statistics.geometric_mean(row["warm Triton"] / row["warm C"] for row in rows.values())
        share = statistics.geometric_mean(row["before LLVM"] / row["warm C"] for row in rows.values())
        print_row(target, *(f"{ratio:.1f}" for ratio in [*fresh, warm]), f"{share:.0%}")


def print_model(folder: Path, targets: list[str]) -> None:
    print_heading(f"{len(functions.model())} kernels on two threads", "Seconds", "CPU seconds", "Peak MB")
    for target in targets:
        paths = [write(folder, operator, target) for operator in functions.model()]
        wall, cpu = time.perf_counter(), cpu_seconds()
        peak = int(run(sys.executable, "-c", COMPILE_ON_TWO_THREADS, target, *paths))
        print_row(target, f"{time.perf_counter() - wall:.2f}", f"{cpu_seconds() - cpu:.2f}", f"{peak * 1.024e-3:.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", default=["sm_80", "sm_90a", "gfx942", "gfx1100"])
    targets = parser.parse_args().targets
    has_triton = importlib.util.find_spec("triton") is not None
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(TIRC_CACHE=folder, TRITON_CACHE_DIR=folder, TRITON_DEFAULT_FP_FUSION="1")
        # A new process finds its imports compiled, as after an ordinary installation.
        os.environ.update(PYTHONDONTWRITEBYTECODE="", PYTHONPYCACHEPREFIX=folder)
        processor = next(line for line in Path("/proc/cpuinfo").read_text().splitlines() if "model name" in line)
        peer = f"Triton {importlib.import_module('triton').__version__}" if has_triton else "no Triton"
        print(f"{processor.partition(': ')[2]}, {peer}")
        table = compare(Path(folder), targets, has_triton)
        if has_triton:
            print_ratios(table)
        print_model(Path(folder), targets)


if __name__ == "__main__":
    main()
