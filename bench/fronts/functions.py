"""The unscheduled functions whose compiling and launching are timed."""

from dataclasses import dataclass

from operators import Attention, Conv2d, Gemm, Int4Gemm, Operator, Rows, Script


@dataclass(frozen=True)
class Add(Operator):
    length: int

    def name(self) -> str:
        return f"add-{self.length}"

    def peer(self) -> str:
        return "copy"

    def script(self, target: str) -> str:
        s = Script("add", {})
        for name in "XYZ":
            s.parameter(name, "float32", self.length)
        s.map("Z[i]", {"i": self.length}, "X[i] + Y[i]")
        return s.text()


def compared(side: int = 4096) -> dict[str, Operator]:
    """Those that Triton and PyTorch compute too."""
    return {
        "add": Add(side * side),
        "softmax": Rows("softmax", side, side),
        "layer norm": Rows("layernorm", side, side),
        "GEMM": Gemm(side, side, side, output="f32"),
        "attention": Attention(1, side // 128, side // 128, side, side, 128, is_causal=True),
    }


def model() -> list[Operator]:
    """Thirty kernels: a language model's for a prompt, for a token and with int4 weights, and an image encoder's."""
    projections = [(6144, 4096), (4096, 4096), (28672, 4096), (4096, 14336)]
    kernels: list[Operator] = [Int4Gemm(1, n, k, 128) for n, k in projections]
    for tokens in 2048, 1:
        kernels += [Gemm(tokens, n, k) for n, k in [*projections, (128256, 4096)]]
        kernels += [Rows("rmsnorm", tokens, 4096), Rows("swiglu", tokens, 14336), Add(tokens * 4096)]
        kernels += [
            Attention(1, 32, 8, tokens, 2048, 128, is_causal=tokens > 1),
            Rows("softmax", tokens, 128256, "f32"),
        ]
    kernels += [Conv2d(8, 56, 64, 64, 3), Conv2d(8, 28, 512, 128, 1), Gemm(1568, 3072, 768), Gemm(1568, 768, 3072)]
    return [*kernels, Rows("layernorm", 1568, 768), Rows("transpose", 1568, 768)]
