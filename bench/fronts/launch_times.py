"""Times launches on the first GPU: from C, and from Python beside PyTorch and Triton where they are installed.

Run it from the kit's python/. With --stand-in it times only the host's work, on a driver that runs nothing."""

import argparse
import functools
import importlib.util
import os
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable
from pathlib import Path
from unittest import mock

import functions
from compile_times import HERE, PROGRAMS, figure, print_heading, print_row, run, write

import tirc


def is_installed(package: str) -> bool:
    return importlib.util.find_spec(package) is not None


def microseconds(call: Callable[[], object], wait: Callable[[], object] = lambda: None) -> float:
    """What the host spends on a call, in batches that are short enough for a driver's queue."""
    call()
    return statistics.median(timeit.repeat(call, setup=wait, number=200, repeat=51)) / 200 * 1e6


def print_host_costs() -> None:
    """Arrays of no elements take the whole way of a call, but for the driver."""
    add = tirc.compile(functions.Add(0).script(""), device="sim", cache=False)
    for package in filter(is_installed, ["numpy", "torch"]):
        framework = importlib.import_module(package)
        call = functools.partial(add, *(framework.zeros(0, dtype=framework.float32) for _ in range(3)))
        print(f"{microseconds(call):.2f} us a call from Python on empty arrays of {package} {framework.__version__}")


def cold_and_warm(*command: str | Path) -> list[str]:
    """Each is a new process. The first finds every cache empty, the driver's too."""
    with tempfile.TemporaryDirectory() as folder:
        caches = dict.fromkeys(["TIRC_CACHE", "CUDA_CACHE_PATH", "TRITON_CACHE_DIR"], folder)
        with mock.patch.dict(os.environ, caches):
            return [figure(float(run(*command).split()[0])) for _ in range(2)]


def print_first_launches(folder: Path, target: str, peers: list[str]) -> None:
    fronts = ["C", *peers]
    print_heading("Source to first launch, ms", *(f"{front} {state}" for front in fronts for state in ("cold", "warm")))
    for name, operator in functions.compared().items():
        cells = cold_and_warm(PROGRAMS / "bench-launch", "first", write(folder, operator, target))
        for peer in peers:
            cells += cold_and_warm(sys.executable, HERE / "frameworks.py", "--first", peer, name)
        print_row(name, *cells)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stand-in", metavar="FOLDER", help="the folder of the stand-in driver")
    stand_in = parser.parse_args().stand_in
    with tempfile.TemporaryDirectory() as folder:
        os.environ["TIRC_CACHE"] = folder
        small = write(Path(folder), functions.Add(1024), "")
        if stand_in:
            with mock.patch.dict(os.environ, LD_LIBRARY_PATH=os.path.abspath(stand_in)):
                print(run(PROGRAMS / "bench-launch", "each", small), end="")
            print_host_costs()
            return
        target = tirc.compile(small).target
        if target.startswith("sm_"):
            print(run(PROGRAMS / "bench-launch", "each", small), end="")
        has_torch = is_installed("torch") and importlib.import_module("torch").cuda.is_available()
        peers = ["tirc", *["Triton"] * is_installed("triton")] if has_torch else []
        print_first_launches(Path(folder), target, peers)
        if has_torch:
            sys.exit(subprocess.call([sys.executable, HERE / "frameworks.py"]))


if __name__ == "__main__":
    main()
