"""Reads what a chip will run: SASS from ptxas and nvdisasm, or AMDGCN."""

import math
import re
import subprocess
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

# Other instructions are counted for so many multiply-adds of one warp.
STEP = 64 * 64 * 64

LABEL = re.compile(r"(\.L\w+):")
SASS_INSTRUCTION = re.compile(r"\s*/\*[0-9a-f]+\*/\s+(@!?U?P\w+\s+)?([A-Z][\w.]*)(.*);")
AMD_INSTRUCTION = re.compile(r"\s+()([a-z]\w+)([^;]*)")
GLOBAL_ACCESS = re.compile(r"(LDG|STG|LDGSTS|UTMALDG|UTMASTG|UBLKCP)\b|(global|buffer|flat)_(load|store)")
WIDE_ACCESS = re.compile(r"\.128|^UTMA|^UBLKCP|_dwordx4|_b128")


@dataclass
class Instruction:
    opcode: str
    goes_on: bool = True  # the next one may follow it
    jumps_to: str | None = None


@dataclass
class Kernel:
    instructions: list[Instruction] = field(default_factory=list)
    labels: dict[str, int] = field(default_factory=dict)
    registers: int = 0
    scratch_bytes: int = 0
    notes: list[str] = field(default_factory=list)  # ptxas's on lost speed


@dataclass
class Loop:
    instructions: int
    matrix_instructions: int
    matrix_opcode: str
    others_per_step: float
    opcodes: dict[str, int]


def multiply_adds(opcode: str) -> int:
    """Of one warp; 0 unless it is a matrix instruction."""
    if shape := re.match(r"[HIQ]MMA\.(16|8)(8)(\d+)", opcode):
        return math.prod(map(int, shape.groups()))
    if shape := re.match(r"[HIQ]GMMA\.(\d+)x(\d+)x(\d+)", opcode):
        return math.prod(map(int, shape.groups())) // 4
    shape = re.match(r"v_(?:mfma|wmma)_\w*?(\d+)x(\d+)x(\d+)", opcode)
    return math.prod(map(int, shape.groups())) if shape else 0


def read_instruction(predicate: str | None, opcode: str, operands: str) -> Instruction:
    jump = re.search(r"\.L\w+", operands) if re.match(r"BRA\b|s_c?branch", opcode) else None
    is_conditional = bool(predicate) or "cbranch" in opcode or (jump is not None and "," in operands)
    ends = jump is not None or opcode in ("EXIT", "s_endpgm") or opcode.startswith("RET")
    return Instruction(opcode, is_conditional or not ends, jump[0] if jump else None)


def read_listing(text: str, start: str, instruction: re.Pattern[str]) -> dict[str, Kernel]:
    """`start` finds the first line of a kernel, and its name."""
    kernels: dict[str, Kernel] = {}
    kernel = Kernel()
    for line in text.splitlines():
        if name := re.match(start, line):
            kernel = kernels[name[1]] = Kernel()
        elif line.startswith(".Lfunc_end"):
            kernel = Kernel()
        elif label := LABEL.match(line):
            kernel.labels[label[1]] = len(kernel.instructions)
        elif parts := instruction.match(line):
            kernel.instructions.append(read_instruction(*parts.groups()))
    return kernels


def read_amdgcn(text: str) -> dict[str, Kernel]:
    kernels = read_listing(text, r"([A-Za-z_][\w$.]*):", AMD_INSTRUCTION)
    metadata = r"\.name: +'?([\w$.]+)'?\n +\.private_segment_fixed_size: +(\d+).*?\.vgpr_count: +(\d+)"
    for name, scratch, registers in re.findall(metadata, text, re.DOTALL):
        kernels[name].scratch_bytes, kernels[name].registers = int(scratch), int(registers)
    return kernels


def read_ptx(ptx: str, target: str) -> dict[str, Kernel]:
    with tempfile.TemporaryDirectory() as folder:
        (Path(folder) / "a.ptx").write_text(ptx)
        log = run(["ptxas", "-v", "-arch", target, "a.ptx", "-o", "a.cubin"], folder).stderr
        listing = run(["nvdisasm", "--print-code", "--no-dataflow", "a.cubin"], folder).stdout
    return read_sass(listing, log)


def read_sass(listing: str, log: str) -> dict[str, Kernel]:
    kernels = read_listing(listing, r"\.text\.(\S+):", SASS_INSTRUCTION)
    for name, stack, registers in re.findall(r"properties for (\S+)\s+(\d+) bytes stack.*?Used (\d+)", log, re.DOTALL):
        kernels[name].scratch_bytes, kernels[name].registers = int(stack), int(registers)
    for note, line in re.findall(r"\((C75\d\d)\)(.*)", log):
        for name in [name for name in kernels if f"'{name}'" in line] or kernels:
            kernels[name].notes.append(note)
    return kernels


def read_assembly(text: str, target: str) -> dict[str, Kernel]:
    return read_ptx(text, target) if target.startswith("sm_") else read_amdgcn(text)


def run(command: list[str], folder: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def successors(kernel: Kernel, at: int) -> list[int]:
    instruction = kernel.instructions[at]
    following = [at + 1] if instruction.goes_on else []
    following += [kernel.labels[instruction.jumps_to]] if instruction.jumps_to else []
    return [each for each in following if each < len(kernel.instructions)]


def reached(edges: dict[int, list[int]], start: int, avoided: int) -> set[int]:
    found, pending = {avoided}, [start]
    while pending:
        if (at := pending.pop()) not in found:
            found.add(at)
            pending += edges.get(at, [])
    return found


def natural_loops(kernel: Kernel) -> list[set[int]]:
    """By the flow of control, since both back ends move parts of a loop out of line."""
    forward = {at: successors(kernel, at) for at in range(len(kernel.instructions))}
    backward: dict[int, list[int]] = {}
    live = reached(forward, 0, -1) - {-1}
    for at in live:
        for following in forward[at]:
            backward.setdefault(following, []).append(at)
    loops = []
    for header in (at for at, sources in backward.items() if len(sources) > 1):
        without_header = reached(forward, 0, header) - {header}
        latches = [at for at in backward[header] if at not in without_header]
        if latches:
            loops.append(set().union(*(reached(backward, latch, header) for latch in latches)))
    return loops


def work(opcodes: list[str]) -> int:
    return sum(map(multiply_adds, opcodes))


def main_loop(kernel: Kernel) -> list[str]:
    """The opcodes of the innermost loop with the most matrix work. Without one, those of the whole kernel."""
    opcodes = [instruction.opcode for instruction in kernel.instructions]
    matrices = {at for at, opcode in enumerate(opcodes) if multiply_adds(opcode)}
    loops = [loop for loop in natural_loops(kernel) if loop & matrices] if matrices else []
    innermost = [[opcodes[at] for at in loop] for loop in loops if not any(other < loop for other in loops)]
    return max(innermost, key=lambda loop: (work(loop), -len(loop))) if innermost else opcodes


def describe_loop(opcodes: list[str]) -> Loop | None:
    matrices = Counter(opcode for opcode in opcodes if multiply_adds(opcode))
    if not matrices:
        return None
    others = len(opcodes) - matrices.total()
    commonest = matrices.most_common(1)[0][0]
    return Loop(
        len(opcodes), matrices.total(), commonest, others * STEP / work(opcodes), dict(Counter(opcodes).most_common())
    )


def global_accesses(opcodes: list[str]) -> tuple[int, int]:
    """How many take 16 bytes or a whole tile, and how many there are."""
    accesses = [opcode for opcode in opcodes if GLOBAL_ACCESS.match(opcode)]
    return sum(bool(WIDE_ACCESS.search(opcode)) for opcode in accesses), len(accesses)
