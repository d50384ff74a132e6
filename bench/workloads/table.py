"""The workloads. Run it to list them, to print one as TVMScript, or to write all of them into a folder."""

import argparse
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from operators import Attention, Conv2d, Gemm, Int4Gemm, Operator, PatchConv3d, Rows

# Side, channels, filters, window and stride.
RESNET_50 = [
    (56, 64, 64, 3, 1), (28, 128, 128, 3, 1), (14, 256, 256, 3, 1), (7, 512, 512, 3, 1), (56, 128, 128, 3, 2),
    (56, 64, 256, 1, 1), (56, 256, 64, 1, 1), (28, 512, 128, 1, 1), (14, 256, 1024, 1, 1), (7, 2048, 512, 1, 1),
    (28, 512, 1024, 1, 2),
]  # fmt: skip

# In each family, the first is the most telling.
MAIN: dict[str, list[Operator]] = {
    "large": [
        *(Gemm(4096, 4096, 4096, layout) for layout in ("nt", "nn", "tn", "tt")),
        Gemm(2048, 2048, 2048),
        Gemm(8192, 8192, 8192, "nn", "bf16", "bf16"),
        Gemm(16384, 16384, 16384, output="f32"),
        Gemm(512, 6144, 4096),
        Gemm(2048, 4096, 14336, inputs="bf16", output="bf16"),
        Gemm(8192, 14336, 4096, inputs="bf16", output="bf16"),
        Gemm(2000, 4096, 4096, is_m_symbolic=True),
    ],
    "ragged": [Gemm(1024, 1024, 4095, "nn", output="f32"), Gemm(9477, 1152, 588), Gemm(4096, 50257, 768)],
    "tail": [Gemm(1023, 1024, 4096, "nn", output="f32")],
    "conv": [
        PatchConv3d(14308, 1280),
        *(Conv2d(128, *layer) for layer in RESNET_50),
        Conv2d(128, 28, 128, 128, 3, 1, "nchw"),
    ],
    "int8": [Gemm(4096, 4096, 4096, layout, "i8", "i32") for layout in ("nt", "nn")],
    "fp8": [Gemm(4096, 4096, 4096, layout, "fp8", "bf16") for layout in ("nt", "nn")],
    "skinny": [
        *(Gemm(m, 4096, 4096) for m in (1, 4, 16)),
        Gemm(1, 4096, 4096, "nn"),
        Gemm(8, 14336, 4096),
        Gemm(8, 4096, 14336, "nn"),
        Gemm(1, 256, 14336),
        Gemm(16, 14336, 256),
        Gemm(2, 4096, 4096, is_m_symbolic=True),
    ],
    "int4": [Int4Gemm(m, 8192, 8192, group) for m, group in ((1, 128), (1, 32), (4, 64), (16, 128), (16, 32))],
    "memory": [
        *(Rows("softmax", (1 << 26) // width, width) for width in (4096, 128, 32768, 262144)),
        *(Rows("rmsnorm", (1 << 26) // width, width, "bf16") for width in (4096, 128, 65536)),
        Rows("layernorm", 65536, 1024),
        Rows("layernorm", 4096, 8192, "f32"),
        Rows("transpose", 8192, 8192),
        Rows("transpose", 8192, 4096, "f32"),
        Rows("swiglu", 4096, 14336, "bf16"),
    ],
    "attention": [
        Attention(16384 // length, 2048 // width, 2048 // width, length, length, width, is_causal)
        for length, width, is_causal in (
            (4096, 128, False),
            (4096, 128, True),
            (4096, 64, False),
            (4096, 64, True),
            (1024, 128, True),
            (1024, 64, False),
            (16384, 128, False),
            (16384, 64, True),
        )
    ],  # fmt: skip
    "decode": [
        Attention(16, 32, 8, 1, 4096, 128),
        Attention(1, 32, 8, 1, 16384, 128),
        Attention(32, 16, 16, 1, 1024, 64),
    ],
}

# These show how the planner does on shapes that it was not developed on. Fix a fault that they show by its kind.
HELD_OUT: dict[str, list[Operator]] = {
    "large": [
        Gemm(3072, 5120, 1536, "nn", "bf16", "bf16"),
        Gemm(768, 11008, 3584),
        Gemm(1280, 1280, 20480, "tn", output="f32"),
    ],
    "ragged": [Gemm(1531, 2053, 1021), Gemm(3000, 1001, 2500, "nn", "bf16", "bf16")],
    "tail": [Gemm(5001, 2880, 2880, inputs="bf16", output="bf16")],
    "conv": [Conv2d(48, 40, 96, 192, 3), Conv2d(16, 64, 320, 320, 3, 2, "nchw"), PatchConv3d(5000, 1152, 2, 16)],
    "int8": [Gemm(1536, 6144, 2560, "nt", "i8", "i32")],
    "fp8": [Gemm(2560, 7168, 2048, "nt", "fp8", "bf16")],
    "skinny": [Gemm(3, 11008, 3584), Gemm(13, 2880, 5120, "nn", "bf16", "bf16"), Gemm(1, 32003, 2304)],
    "int4": [Int4Gemm(3, 5120, 13824, 64), Int4Gemm(640, 3584, 3584, 128)],
    "memory": [
        Rows("softmax", 1200, 50257, "f32"),
        Rows("rmsnorm", 20000, 2880),
        Rows("layernorm", 100000, 384, "bf16"),
        Rows("transpose", 7001, 9003),
    ],
    "attention": [Attention(3, 28, 4, 3000, 3000, 128, True, "bf16"), Attention(6, 16, 16, 1370, 1370, 80)],
    "decode": [Attention(5, 28, 4, 1, 7001, 128, element="bf16")],
}

# For trying the GPU kit on the simulator.
TINY: dict[str, list[Operator]] = {
    "large": [Gemm(64, 72, 80, "tn")],
    "conv": [Conv2d(2, 6, 8, 24, 3, 2), PatchConv3d(20, 24, 2, 2)],
    "fp8": [Gemm(40, 48, 64, "nt", "fp8", "bf16")],
    "int4": [Int4Gemm(2, 32, 128, 32)],
    "memory": [Rows("layernorm", 5, 200, "bf16")],
    "attention": [Attention(1, 2, 1, 24, 24, 32, True)],
}
SHAPES = {"main": MAIN, "held-out": HELD_OUT, "tiny": TINY}

# The peer's time over tirc's that each family aims for; 1 for the others.
GOALS = {"ragged": 2.0, "skinny": 1.2, "int4": 3.0, "memory": 0.95, "decode": 0.9}


@dataclass(frozen=True)
class Workload:
    family: str
    place: int  # in its family
    operator: Operator

    @property
    def name(self) -> str:
        return self.operator.name()

    def file_text(self, target: str) -> str:
        """With the comments that the GPU kit reads."""
        sizes = " ".join(f"--set {name}={value}" for name, value in self.operator.sizes().items())
        facts = {"family": self.family, "goal": GOALS.get(self.family, 1), "peer": self.operator.peer(), "run": sizes}
        comments = "".join(f"# {name}: {value}\n" for name, value in facts.items() if value)
        return comments + self.operator.script(target)


def workloads(patterns: list[str], shapes: str) -> list[Workload]:
    """Those whose family is among the patterns or whose name matches one; all if there are none."""
    table = SHAPES[shapes]
    every = [Workload(family, *numbered) for family, operators in table.items() for numbered in enumerate(operators)]
    for pattern in patterns:
        if not any(matches(workload, pattern) for workload in every):
            raise SystemExit(f"no workload matches `{pattern}`; the families are {', '.join(table)}")
    return [workload for workload in every if not patterns or any(matches(workload, each) for each in patterns)]


def matches(workload: Workload, pattern: str) -> bool:
    return pattern == workload.family or fnmatchcase(workload.name, pattern)


def add_selection(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("patterns", nargs="*", metavar="PATTERN", help="a family, or a name with * and ?")
    parser.add_argument("--shapes", choices=SHAPES, default="main")
    parser.add_argument(
        "--held-out", action="store_const", dest="shapes", const="held-out", help="as --shapes held-out"
    )
    parser.add_argument("--first", type=int, metavar="N", help="only the first N of each family")


def selected(args: argparse.Namespace) -> list[Workload]:
    return [each for each in workloads(args.patterns, args.shapes) if args.first is None or each.place < args.first]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add_selection(parser)
    parser.add_argument("--target", default="sm_90a", help="it decides the kind of float8")
    parser.add_argument("--print", action="store_true", help="print the TVMScript")
    parser.add_argument(
        "--write", type=Path, metavar="FOLDER", help="write a file for each, numbered within its family"
    )
    args = parser.parse_args()
    for workload in selected(args):
        if args.write:
            args.write.mkdir(parents=True, exist_ok=True)
            (args.write / f"{workload.place:02}-{workload.name}.py").write_text(workload.file_text(args.target))
        else:
            print(workload.file_text(args.target) if args.print else f"{workload.family:10} {workload.name}")


if __name__ == "__main__":
    main()
