"""seeds.py TIRC FOLDER writes each harness's seeds and dictionary, from the project's examples, tests and source."""

import ast
import io
import re
import subprocess
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

ROOT = Path(__file__).resolve().parents[2]
LITERAL = r'"(?:[^"\\\n]|\\.)*"'
DECORATOR = "@T.prim_func"


def texts(*patterns: str) -> list[str]:
    return [path.read_text() for pattern in patterns for path in sorted(ROOT.glob(pattern))]


def c_strings(source: str) -> list[str]:
    """Adjacent literals are joined."""
    source = re.sub(r"'\\?.'", lambda quoted: "" if quoted[0] == "'\"'" else quoted[0], source)
    runs = re.findall(rf"(?:{LITERAL}\s*)+", source)
    return [ast.literal_eval(f"({run})") for run in runs]


def functions(*patterns: str) -> dict[str, str]:
    parts = [DECORATOR + part for text in texts(*patterns) for part in text.split(DECORATOR)[1:]]
    return {re.findall(r"def (\w+)", part)[0]: part for part in parts}


def scripts() -> Iterator[bytes]:
    yield from (text.encode() for text in functions("examples/*.py", "tests/kernels/**/*.py").values())
    (signature,) = (text for text in c_strings(*texts("tests/ir/script/scripts.c")) if DECORATOR in text)
    for source in texts("tests/ir/script/*_test.c"):
        for text in c_strings(source):
            if "prim_func" in text:
                yield text.encode()
            elif "T." in text:
                yield (signature + textwrap.indent(text if "=" in text else f"A[0] = {text}", " ")).encode()


def traces() -> Iterator[bytes]:
    known = functions("tests/kernels/schedule/varied.py", "examples/schedule/matmul.py")
    for steps in texts("examples/schedule/tensor_cores.py", "tests/kernels/schedule/padded_*.py"):
        yield f"{known['matmul']}\f{steps}".encode()
    for source in texts("tests/passes/schedule/steps_test.c", "tests/passes/schedule/refusal_test.c"):
        for macro, value in re.findall(r"#define (\w+) (.*)", source):
            source = source.replace("{" + macro, "{" + value)
        for row in re.findall(rf"\{{((?:{LITERAL}[,\s]*)+)\}}", source):
            name, *fields = c_strings(row)
            if name in known:
                yield (known[name] + "\f" + "\n".join(field for field in fields if "sch." in field)).encode()


def arrays() -> Iterator[bytes]:
    for dtype in ("<f4", ">f8", "<f2", "|b1", "|u1", ">i2", "<i8", "|V2", "|V1"):
        for shape, version in (((), (1, 0)), ((3,), (2, 0)), ((2, 3), (3, 0)), ((2, 0, 1), (1, 0))):
            for array in (np.zeros(shape, dtype), np.zeros(shape, dtype).T):
                file = io.BytesIO()
                np.lib.format.write_array(file, array, version)  # type: ignore[no-untyped-call, unused-ignore]
                yield file.getvalue()


def modules(tirc: str) -> Iterator[bytes]:
    yield (ROOT / "tests/api/embedding/format_1.tirc").read_bytes()
    for arguments in (
        "examples/schedule/matmul.py --target sm_90a",
        "examples/matmul_dp4a.py --target gfx906",
        "tests/kernels/schedule/varied.py --func symbolic_sum --target sm_80",
        "tests/kernels/schedule/varied.py --func shared_loops --target sm_80",
        "tests/kernels/schedule/varied.py --func in_place --target sm_80",
    ):
        yield subprocess.check_output([tirc, "compile", *arguments.split(), "--emit", "module"], cwd=ROOT)


def dictionary(*patterns: str) -> str:
    """The words in the reader's own strings, but for its messages, and numbers at the ends of the types."""
    sources = (re.sub(r"#include.*|(?:fail|refuse)\([^;]*;", "", text) for text in texts(*patterns))
    words = {word for source in sources for text in re.findall(LITERAL, source) for word in text[1:-1].split()}
    words |= {str(2**bits + step) for bits in (7, 8, 15, 16, 31, 32, 62, 63, 64) for step in (-1, 0)}
    return "".join(f'"{word}"\n' for word in sorted(words) if "\\" not in word and len(word) < 64)


def write(folder: Path, seeds: Iterable[bytes], *readers: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(dict.fromkeys(seeds)):
        (folder / f"seed-{number}").write_bytes(seed)
    folder.with_suffix(".dict").write_text(dictionary(*readers))


def main(tirc: str, folder: str) -> None:
    write(Path(folder, "script"), scripts(), "src/ir/script/*.c", "src/ir/ops.h", "src/base/dtype.[ch]")
    write(Path(folder, "trace"), traces(), "src/passes/schedule/*.c", "src/ir/stmt.c", "src/ir/buffer.c")
    write(Path(folder, "npy"), arrays(), "src/cli/npy.c")
    write(Path(folder, "module"), modules(str(Path(tirc).resolve())), "src/base/target.c", "src/base/dtype.[ch]")


if __name__ == "__main__":
    main(*sys.argv[1:])
