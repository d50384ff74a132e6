"""What can be measured of the planner's kernels without a GPU. None of it is a speed. See docs/performance.md."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import machine_code
from machine_code import Kernel, Loop
from operators import Attention, Gemm, Operator
from table import Workload, add_selection, selected

TARGETS = ["sm_80", "sm_90a", "gfx90a", "gfx942", "gfx1100"]
BOUND_BY_MEMORY = {"skinny", "int4", "memory", "decode"}
# Triton 3.6's leanest float16 GEMM loops, in other instructions a step, for runs without --triton.
TRITON_GEMM = {"sm_80": 112.0, "sm_90a": 83.0, "gfx942": 87.0, "gfx1100": 455.0}
SECTOR_BYTES = 32
SECONDS_FOR_ONE = 120
HEADINGS = [
    "Workload", "Target", "Family", "Matrix instruction", "Registers", "Loop", "Others", "Triton", "16-byte",
    "Conflicts", "Sector use", "Traffic", "Misses",
]  # fmt: skip


@dataclass
class Counts:
    conflicts: float  # extra turns for each request to shared memory
    sector_use: float
    traffic: float  # the bytes of all sectors, over those of the parameters


@dataclass
class Measures:
    workload: str
    target: str
    families: list[str] = field(default_factory=list)
    choices: str = ""
    registers: int = 0
    loop: Loop | None = None
    triton: float | None = None
    accesses: tuple[int, int] = (0, 0)
    counts: Counts | None = None
    faults: list[str] = field(default_factory=list)  # what --check fails on
    misses: list[str] = field(default_factory=list)


def inspect(program: Path, what: str, operator: Operator, target: str, choices: str) -> Any:  # noqa: ANN401
    sizes = [f"{name}={value}" for name, value in operator.sizes().items()]
    output = subprocess.run(
        [program, what, target, choices, *sizes],
        input=operator.script(target),
        capture_output=True,
        text=True,
        check=True,
        timeout=SECONDS_FOR_ONE,
    )
    return json.loads(output.stdout)


def simulate(program: Path, workload: Workload, target: str, choices: str) -> Counts:
    what = "streams" if workload.family in BOUND_BY_MEMORY else "tiles"
    found = inspect(program, what, workload.operator, target, choices)

    def total(key: str) -> int:
        return sum(kernel["total"][key] for kernel in found["counts"])

    moved = max(total("global_sectors") * SECTOR_BYTES, 1)
    conflicts = total("bank_conflicts") / max(total("shared_requests"), 1)
    return Counts(conflicts, total("global_bytes_used") / moved, moved / found["parameter_bytes"])


def wanted_opcode(workload: Workload, target: str) -> str:
    """A part of the name of the matrix instruction that the workload must use, or nothing."""
    if workload.family in BOUND_BY_MEMORY or target in ("gfx906", "gfx1030"):
        return ""
    if target.startswith("sm_"):
        return "GMMA" if target == "sm_90a" else "MMA"
    return "mfma" if target.startswith("gfx9") else "wmma"


def read_code(result: Measures, launched: list[Kernel]) -> None:
    loops = [machine_code.main_loop(kernel) for kernel in launched]
    main = max(range(len(launched)), key=lambda i: (machine_code.work(loops[i]), len(loops[i])))
    result.registers = launched[main].registers
    result.loop = machine_code.describe_loop(loops[main])
    result.accesses = machine_code.global_accesses(loops[main])
    if not result.accesses[1]:  # another warp loads
        result.accesses = machine_code.global_accesses([each.opcode for each in launched[main].instructions])
    if scratch := max(kernel.scratch_bytes for kernel in launched):
        result.faults.append(f"{scratch} B of scratch")
    result.faults += sorted({note for kernel in launched for note in kernel.notes})


def judge(result: Measures, workload: Workload) -> None:
    wanted = wanted_opcode(workload, result.target)
    if wanted not in (result.loop.matrix_opcode if result.loop else ""):
        result.faults.append(f"no {wanted}")
    counts = result.counts
    missed = {
        "loop": result.loop and result.triton and round(result.loop.others_per_step) > round(result.triton),
        "conflicts": counts and counts.conflicts > 0.05,
        "sectors": counts and counts.sector_use < 0.95,
    }
    result.misses = [name for name, is_missed in missed.items() if is_missed]


def measure(args: argparse.Namespace, workload: Workload, target: str, triton: float | None) -> Measures:
    result = Measures(workload.name, target, triton=triton)
    try:
        found = inspect(args.inspector, "code", workload.operator, target, "\n".join(args.choose))
        plan, kernels = found["plan"], machine_code.read_assembly(found["assembly"], target)
        notes = [note for kernel in plan["kernels"] for note in kernel["notes"]]
        result.families = [note["text"] for note in notes if note["key"] == "family"]
        result.choices = "\n".join(f"{decision['name']}: {decision['taken']}" for decision in plan["decisions"])
        read_code(result, [kernels[kernel["name"]] for kernel in plan["kernels"]])
        if not args.no_counts and "fallback" not in result.families:
            result.counts = simulate(args.inspector, workload, target, result.choices)
    except subprocess.CalledProcessError as error:
        result.faults.append(error.stderr.strip().splitlines()[0] if error.stderr.strip() else str(error))
    except subprocess.TimeoutExpired:
        result.faults.append(f"stopped after {SECONDS_FOR_ONE} s")
    judge(result, workload)
    return result


def triton_kernel(workload: Workload) -> str | None:
    """The name that triton_loops.py has for the kernel to compare with."""
    operator = workload.operator
    if workload.family in BOUND_BY_MEMORY:
        return None
    if isinstance(operator, Attention):
        return f"attention-{operator.width}" if operator.width in (64, 128) else None
    return (
        f"gemm-{operator.inputs.replace('bf', 'f')}-{operator.layout}" if isinstance(operator, Gemm) else "gemm-f16-nt"
    )


def triton_loops(python: str | None, pairs: list[tuple[Workload, str]]) -> list[float | None]:
    wanted = [f"{kernel}:{target}" if (kernel := triton_kernel(workload)) else "" for workload, target in pairs]
    known = {each: TRITON_GEMM.get(each.split(":")[1]) for each in wanted if each.startswith("gemm-f16")}
    if python and any(wanted):
        command = [python, "-B", str(Path(__file__).with_name("triton_loops.py")), *sorted(set(wanted) - {""})]
        known = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    return [known.get(each) for each in wanted]


def cells(result: Measures, workload: Workload) -> list[str]:
    loop, counts = result.loop, result.counts
    return [
        result.workload,
        result.target,
        ", ".join(f"{name} ({count})" if count > 1 else name for name, count in Counter(result.families).items()),
        loop.matrix_opcode if loop else "",
        str(result.registers or ""),
        f"{loop.instructions} ({loop.matrix_instructions})" if loop else "",
        f"{loop.others_per_step:.0f}" if loop else "",
        f"{result.triton:.0f}" if result.triton else "",
        "{} of {}".format(*result.accesses) if result.accesses[1] else "",
        f"{counts.conflicts:.0%}" if counts else "",
        f"{counts.sector_use:.0%}" if counts else "",
        f"{counts.traffic:.2f}" if counts and workload.family in BOUND_BY_MEMORY else "",
        ", ".join(result.faults + result.misses),
    ]


def print_row(texts: list[str]) -> None:
    widths = [42, 7, 15, 27, 3, 10, 5, 4, 8, 4, 4, 5, 0]
    print("| " + " | ".join(text.ljust(width) for text, width in zip(texts, widths, strict=True)) + " |", flush=True)


def print_details(result: Measures) -> None:
    opcodes = ", ".join(f"{count} {opcode}" for opcode, count in result.loop.opcodes.items()) if result.loop else ""
    for line in [*result.choices.splitlines(), opcodes]:
        print(f"    {line}")


def summary_cell(results: list[Measures]) -> str:
    kinds = Counter(miss for each in results for miss in each.misses)
    kinds.update("fault" for each in results if each.faults)
    clean = sum(not each.faults and not each.misses for each in results)
    return f"{clean} of {len(results)}" + "".join(f", {kind} {count}" for kind, count in sorted(kinds.items()))


def first_loop_cell(results: list[Measures]) -> str:
    first = results[0]
    return f"{first.loop.others_per_step:.0f} ({first.triton:.0f})" if first.loop and first.triton else ""


def print_summary(pairs: list[tuple[Workload, str]], results: list[Measures]) -> None:
    groups: dict[str, dict[str, list[Measures]]] = {}
    for (workload, target), result in zip(pairs, results, strict=True):
        groups.setdefault(workload.family, {}).setdefault(target, []).append(result)
    targets = list(dict.fromkeys(target for _, target in pairs))
    tables = {
        "How many meet every measure, and how many miss each:": summary_cell,
        "The other instructions a step in the first of each family, with Triton's in brackets:": first_loop_cell,
    }
    for title, cell in tables.items():
        print(f"\n{title}\n\n| Family | " + " | ".join(targets) + " |\n" + "|---" * (len(targets) + 1) + "|")
        for family, by_target in groups.items():
            if any(texts := [cell(by_target[target]) for target in targets]):
                print(f"| {family} | " + " | ".join(texts) + " |")


def read_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser)
    parser.add_argument("--target", action="append", help=f"repeatable; the default is {', '.join(TARGETS)}")
    parser.add_argument("--choose", action="append", default=[], metavar="'DECISION: SETTINGS'")
    parser.add_argument("--no-counts", action="store_true", help="skip the simulator")
    parser.add_argument("--details", action="store_true", help="also print the choices and the loop's opcodes")
    parser.add_argument("--check", action="store_true", help="fail on scratch, a C75xx note or the wrong instruction")
    parser.add_argument("--triton", metavar="PYTHON", help="a Python that has Triton, to compile its kernels")
    parser.add_argument("--json", type=Path, metavar="FILE", help="also write all measures there")
    parser.add_argument("--jobs", type=int, default=os.cpu_count())
    parser.add_argument("--inspector", type=Path, default=Path(__file__).parents[2] / "build/bench/bench-inspect")
    args = parser.parse_args()
    args.target = args.target or TARGETS
    tools = ["ptxas", "nvdisasm"] if any(target.startswith("sm_") for target in args.target) else []
    for tool in [args.inspector, *tools]:
        if not shutil.which(tool):
            parser.error(f"{tool} is missing; docs/performance.md says how to get it")
    return args


def main() -> None:
    args = read_arguments()
    pairs = [(workload, target) for target in args.target for workload in selected(args)]
    tritons = triton_loops(args.triton, pairs)
    print("| " + " | ".join(HEADINGS) + " |\n" + "|---" * len(HEADINGS) + "|")
    results = []
    with ProcessPoolExecutor(args.jobs) as pool:
        measured = pool.map(partial(measure, args), *zip(*pairs, strict=True), tritons)
        for (workload, _), result in zip(pairs, measured, strict=True):
            results.append(result)
            print_row(cells(result, workload))
            if args.details:
                print_details(result)
    print_summary(pairs, results)
    if args.json:
        args.json.write_text(json.dumps([asdict(result) for result in results], indent=1))
    sys.exit(1 if args.check and any(result.faults for result in results) else 0)


if __name__ == "__main__":
    main()
