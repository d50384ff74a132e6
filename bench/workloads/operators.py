"""The operators that are measured, each as the plain loops that a user would write."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

TYPES = {"f16": "float16", "bf16": "bfloat16", "f32": "float32", "i8": "int8", "i32": "int32", "fp8": "float8_e4m3fn"}
Extent = int | str


class Script:
    """Builds one function of TVMScript."""

    def __init__(self, name: str, sizes: dict[str, int]) -> None:
        self.name = name
        self.handles: list[str] = []
        self.lines = [f"{size} = T.int64()" for size in sizes]

    def parameter(self, name: str, dtype: str, *shape: Extent) -> None:
        self.handles.append(f"{name.lower()}_handle")
        self.lines.append(f'{name} = T.match_buffer({self.handles[-1]}, {tuple_text(shape)}, "{dtype}")')

    def temporary(self, name: str, dtype: str, *shape: Extent) -> None:
        self.lines.append(f'{name} = T.alloc_buffer({tuple_text(shape)}, "{dtype}")')

    def block(self, name: str, spatial: dict[str, Extent], reduced: dict[str, Extent], *body: str) -> None:
        axes = spatial | reduced
        loops = ", ".join(f"{axis}_" for axis in axes)
        kinds = "S" * len(spatial) + "R" * len(reduced)
        self.lines += [
            f"for {loops} in T.grid({', '.join(map(extent_text, axes.values()))}):",
            f'    with T.block("{name}"):',
            f'        {", ".join(axes)} = T.axis.remap("{kinds}", [{loops}])',
            *(f"        {line}" for line in body),
        ]

    def map(self, element: str, axes: dict[str, Extent], value: str) -> None:
        self.block(element.split("[")[0], axes, {}, f"{element} = {value}")

    def reduce(
        self, element: str, spatial: dict[str, Extent], reduced: dict[str, Extent], start: str, update: str
    ) -> None:
        name = element.split("[")[0]
        self.block(name, spatial, reduced, "with T.init():", f"    {element} = {start}", f"{element} = {update}")

    def sum(
        self, element: str, spatial: dict[str, Extent], reduced: dict[str, Extent], term: str, dtype: str = "float32"
    ) -> None:
        self.reduce(element, spatial, reduced, f"T.{dtype}(0)", f"{element} + {term}")

    def maximum(self, element: str, spatial: dict[str, Extent], reduced: dict[str, Extent], term: str) -> None:
        self.reduce(element, spatial, reduced, 'T.min_value("float32")', f"T.max({element}, {term})")

    def text(self) -> str:
        parameters = ", ".join(f"{handle}: T.handle" for handle in self.handles)
        body = "".join(f"    {line}\n" for line in self.lines)
        return f"from tvm.script import tir as T\n\n\n@T.prim_func\ndef {self.name}({parameters}):\n{body}"


def extent_text(extent: Extent) -> str:
    return extent if isinstance(extent, str) else f"T.int64({extent})"


def tuple_text(shape: tuple[Extent, ...]) -> str:
    return f"({', '.join(map(extent_text, shape))}{',' if len(shape) == 1 else ''})"


def cast(dtype: str, value: str) -> str:
    return f'T.Cast("{dtype}", {value})'


def wide(value: str) -> str:
    return cast("float32", value)


class Operator(ABC):
    @abstractmethod
    def name(self) -> str: ...

    @abstractmethod
    def script(self, target: str) -> str: ...

    @abstractmethod
    def peer(self) -> str:
        """What bench-workload times it beside."""

    def sizes(self) -> dict[str, int]:
        """The values of its symbolic sizes."""
        return {}


@dataclass(frozen=True)
class Gemm(Operator):
    """In `layout`, A is [m, k] for n and [k, m] for t; then B is [k, n] for n and [n, k] for t."""

    m: int
    n: int
    k: int
    layout: str = "nt"
    inputs: str = "f16"
    output: str = "f16"
    is_m_symbolic: bool = False

    def name(self) -> str:
        rows = f"m{self.m}" if self.is_m_symbolic else self.m
        return f"gemm-{rows}x{self.n}x{self.k}-{self.inputs}-{self.output}-{self.layout}"

    def sizes(self) -> dict[str, int]:
        return {"m": self.m} if self.is_m_symbolic else {}

    def peer(self) -> str:
        return f"gemm {self.m} {self.n} {self.k} {self.layout} {TYPES[self.inputs]} {TYPES[self.output]}"

    def script(self, target: str) -> str:
        inputs = TYPES[self.inputs] + ("uz" if self.inputs == "fp8" and target == "gfx942" else "")
        output, total = TYPES[self.output], "int32" if self.inputs == "i8" else "float32"
        m: Extent = "m" if self.is_m_symbolic else self.m
        a, b = ("ir", "ri")[self.layout[0] == "t"], ("rj", "jr")[self.layout[1] == "t"]
        extents: dict[str, Extent] = {"i": m, "j": self.n, "r": self.k}
        s = Script("gemm", self.sizes())
        s.parameter("A", inputs, *(extents[axis] for axis in a))
        s.parameter("B", inputs, *(extents[axis] for axis in b))
        s.parameter("C", output, m, self.n)
        term = f"{cast(total, f'A[{a[0]}, {a[1]}]')} * {cast(total, f'B[{b[0]}, {b[1]}]')}"
        if output == total:
            s.sum("C[i, j]", {"i": m, "j": self.n}, {"r": self.k}, term, total)
        else:
            s.temporary("Sum", total, m, self.n)
            s.sum("Sum[i, j]", {"i": m, "j": self.n}, {"r": self.k}, term, total)
            s.map("C[i, j]", {"i": m, "j": self.n}, cast(output, "Sum[i, j]"))
        return s.text()


@dataclass(frozen=True)
class Int4Gemm(Operator):
    """Eight weights to a word along k, offset by 8, with a float16 scale for each group."""

    m: int
    n: int
    k: int
    group: int

    def name(self) -> str:
        return f"int4-{self.m}x{self.n}x{self.k}-g{self.group}"

    def peer(self) -> str:
        return f"like-gemm {self.m} {self.n} {self.k} nt float16 float16"

    def script(self, target: str) -> str:
        s = Script("int4_gemm", {})
        s.parameter("X", "float16", self.m, self.k)
        s.parameter("Packed", "uint32", self.n, self.k // 8)
        s.parameter("Scale", "float16", self.n, self.k // self.group)
        s.parameter("Y", "float16", self.m, self.n)
        s.temporary("Weight", "float16", self.n, self.k)
        s.temporary("Sum", "float32", self.m, self.n)
        bits = f"T.bitwise_and(T.shift_right(Packed[j, r // 8], {cast('uint32', 'r % 8 * 4')}), T.uint32(15))"
        weight = f"({cast('float16', bits)} - T.float16(8)) * Scale[j, r // {self.group}]"
        s.map("Weight[j, r]", {"j": self.n, "r": self.k}, weight)
        s.sum("Sum[i, j]", {"i": self.m, "j": self.n}, {"r": self.k}, f"{wide('X[i, r]')} * {wide('Weight[j, r]')}")
        s.map("Y[i, j]", {"i": self.m, "j": self.n}, cast("float16", "Sum[i, j]"))
        return s.text()


@dataclass(frozen=True)
class Conv2d(Operator):
    """Square images and windows in float16, padded by half a window. `layout` is nhwc or nchw, for weights too."""

    batch: int
    side: int
    channels: int
    filters: int
    window: int
    stride: int = 1
    layout: str = "nhwc"

    def name(self) -> str:
        shape = f"{self.batch}x{self.side}x{self.side}x{self.channels}"
        return f"conv-{shape}-f{self.filters}-w{self.window}-s{self.stride}-{self.layout}"

    def output_side(self) -> int:
        return (self.side + self.window // 2 * 2 - self.window) // self.stride + 1

    def peer(self) -> str:
        rows = self.batch * self.output_side() ** 2
        return f"like-gemm {rows} {self.filters} {self.channels * self.window**2} nt float16 float16"

    def ordered(self, outer: Extent, row: Extent, column: Extent, channel: Extent) -> tuple[Extent, ...]:
        return (outer, row, column, channel) if self.layout == "nhwc" else (outer, channel, row, column)

    def element(self, buffer: str, outer: str, row: str, column: str, channel: str) -> str:
        return f"{buffer}[{', '.join(map(str, self.ordered(outer, row, column, channel)))}]"

    def axes(self, side: int, channels: int) -> dict[str, Extent]:
        names = map(str, self.ordered("n", "y", "x", "f"))
        return dict(zip(names, self.ordered(self.batch, side, side, channels), strict=True))

    def script(self, target: str) -> str:
        pad, outputs = self.window // 2, self.axes(self.output_side(), self.filters)
        s = Script("conv2d", {})
        s.parameter("X", "float16", *self.axes(self.side, self.channels).values())
        s.parameter("W", "float16", *self.ordered(self.filters, self.window, self.window, self.channels))
        s.parameter("Y", "float16", *outputs.values())
        s.temporary("Sum", "float32", *outputs.values())
        if pad:
            padded = self.axes(self.side + 2 * pad, self.channels)
            inside = " and ".join(f"{pad} <= {axis} and {axis} < {self.side + pad}" for axis in "yx")
            pixel = self.element("X", "n", f"y - {pad}", f"x - {pad}", "f")
            s.temporary("Padded", "float16", *padded.values())
            s.map(self.element("Padded", *"nyxf"), padded, f"T.if_then_else({inside}, {pixel}, T.float16(0))")
        pixel = self.element("Padded" if pad else "X", "n", f"y * {self.stride} + u", f"x * {self.stride} + v", "c")
        extents: dict[str, Extent] = {"u": self.window, "v": self.window, "c": self.channels}
        window = {str(axis): extents[str(axis)] for axis in self.ordered("f", "u", "v", "c")[1:]}
        total = self.element("Sum", *"nyxf")
        s.sum(total, outputs, window, f"{wide(pixel)} * {wide(self.element('W', *'fuvc'))}")
        s.map(self.element("Y", *"nyxf"), outputs, cast("float16", total))
        return s.text()


@dataclass(frozen=True)
class PatchConv3d(Operator):
    """A vision transformer's patch embedding: a 3-D convolution whose window is the whole patch, summed in float16."""

    patches: int
    filters: int
    frames: int = 2
    side: int = 14

    def name(self) -> str:
        return f"conv3d-{self.patches}x3x{self.frames}x{self.side}x{self.side}-f{self.filters}"

    def peer(self) -> str:
        return f"gemm {self.patches} {self.filters} {3 * self.frames * self.side**2} nt float16 float16"

    def script(self, target: str) -> str:
        window: dict[str, Extent] = {"c": 3, "t": self.frames, "u": self.side, "v": self.side}
        outputs: dict[str, Extent] = {"n": self.patches, "f": self.filters, "z": 1, "y": 1, "x": 1}
        s = Script("conv3d", {})
        s.parameter("X", "float16", self.patches, *window.values())
        s.parameter("W", "float16", self.filters, *window.values())
        s.parameter("Y", "float16", *outputs.values())
        pixel = f"X[n, c, z * {self.frames} + t, y * {self.side} + u, x * {self.side} + v]"
        s.sum("Y[n, f, z, y, x]", outputs, window, f"{pixel} * W[f, c, t, u, v]", "float16")
        return s.text()


@dataclass(frozen=True)
class Rows(Operator):
    """Work that memory bounds. `kind` is softmax, rmsnorm, layernorm, transpose or swiglu."""

    kind: str
    rows: int
    width: int
    element: str = "f16"

    def name(self) -> str:
        return f"{self.kind}-{self.rows}x{self.width}-{self.element}"

    def peer(self) -> str:
        return "copy"

    def script(self, target: str) -> str:
        s, dtype = Script(self.kind, {}), TYPES[self.element]
        s.parameter("X", dtype, self.rows, self.width)
        if self.kind == "transpose":
            s.parameter("Y", dtype, self.width, self.rows)
            s.map("Y[j, i]", {"j": self.width, "i": self.rows}, "X[i, j]")
            return s.text()
        stages = {"softmax": self.softmax, "rmsnorm": self.rmsnorm, "layernorm": self.layernorm, "swiglu": self.swiglu}
        value = stages[self.kind](s, wide("X[i, j]"))
        s.parameter("Y", dtype, self.rows, self.width)
        s.map("Y[i, j]", {"i": self.rows, "j": self.width}, cast(dtype, value))
        return s.text()

    def row_sum(self, s: Script, name: str, term: str) -> None:
        s.temporary(name, "float32", self.rows)
        s.sum(f"{name}[i]", {"i": self.rows}, {"j": self.width}, term)

    def softmax(self, s: Script, x: str) -> str:
        s.temporary("Peak", "float32", self.rows)
        s.temporary("Weight", "float32", self.rows, self.width)
        s.maximum("Peak[i]", {"i": self.rows}, {"j": self.width}, x)
        s.map("Weight[i, j]", {"i": self.rows, "j": self.width}, f"T.exp({x} - Peak[i])")
        self.row_sum(s, "Mass", "Weight[i, j]")
        return "Weight[i, j] / Mass[i]"

    def rmsnorm(self, s: Script, x: str) -> str:
        s.parameter("Gain", TYPES[self.element], self.width)
        self.row_sum(s, "Energy", f"{x} * {x}")
        return f"{x} * T.rsqrt(Energy[i] / T.float32({self.width}) + T.float32(1e-05)) * {wide('Gain[j]')}"

    def layernorm(self, s: Script, x: str) -> str:
        self.row_sum(s, "Total", x)
        value = self.rmsnorm(s, f"({x} - Total[i] / T.float32({self.width}))")
        s.parameter("Bias", TYPES[self.element], self.width)
        return f"{value} + {wide('Bias[j]')}"

    def swiglu(self, s: Script, x: str) -> str:
        s.parameter("Up", TYPES[self.element], self.rows, self.width)
        s.temporary("Gate", "float32", self.rows, self.width)
        s.map("Gate[i, j]", {"i": self.rows, "j": self.width}, f"{x} * T.sigmoid({x})")
        return f"Gate[i, j] * {wide('Up[i, j]')}"


@dataclass(frozen=True)
class Attention(Operator):
    """Tensors are [batch, heads, length, width]."""

    batch: int
    heads: int
    key_heads: int
    queries: int
    keys: int
    width: int
    is_causal: bool = False
    element: str = "f16"

    def name(self) -> str:
        shape = f"{self.batch}x{self.heads}of{self.key_heads}x{self.queries}x{self.keys}x{self.width}"
        return f"attention-{shape}-{self.element}{'-causal' if self.is_causal else ''}"

    def peer(self) -> str:
        return "copy" if self.queries == 1 else "none"

    def script(self, target: str) -> str:
        dtype, group = TYPES[self.element], self.heads // self.key_heads
        rows: dict[str, Extent] = {"b": self.batch, "h": self.heads, "i": self.queries}
        scores, outputs = rows | {"j": self.keys}, rows | {"d": self.width}
        key = "[b, h, j, d]" if group == 1 else f"[b, h // {group}, j, d]"
        s = Script("attention", {})
        s.parameter("Q", dtype, *outputs.values())
        s.parameter("K", dtype, self.batch, self.key_heads, self.keys, self.width)
        s.parameter("V", dtype, self.batch, self.key_heads, self.keys, self.width)
        s.parameter("Out", dtype, *outputs.values())
        shapes = {"Score": scores, "Scaled": scores, "Peak": rows, "Weight": scores, "Mass": rows, "Mix": outputs}
        for name, axes in shapes.items():
            s.temporary(name, "float32", *axes.values())
        scaled = f"Score[b, h, i, j] * T.float32({self.width**-0.5})"
        if self.is_causal:
            scaled = f'T.if_then_else(j <= i + {self.keys - self.queries}, {scaled}, T.min_value("float32"))'
        s.sum("Score[b, h, i, j]", scores, {"d": self.width}, f"{wide('Q[b, h, i, d]')} * {wide('K' + key)}")
        s.map("Scaled[b, h, i, j]", scores, scaled)
        s.maximum("Peak[b, h, i]", rows, {"j": self.keys}, "Scaled[b, h, i, j]")
        s.map("Weight[b, h, i, j]", scores, "T.exp(Scaled[b, h, i, j] - Peak[b, h, i])")
        s.sum("Mass[b, h, i]", rows, {"j": self.keys}, "Weight[b, h, i, j]")
        s.sum("Mix[b, h, i, d]", outputs, {"j": self.keys}, f"Weight[b, h, i, j] * {wide('V' + key)}")
        s.map("Out[b, h, i, d]", outputs, cast(dtype, "Mix[b, h, i, d] / Mass[b, h, i]"))
        return s.text()
