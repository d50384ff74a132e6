"""Sources, options and errors."""

import os
import pathlib
import pickle
import runpy
import subprocess
import sys
import tempfile
import types
import unittest
from typing import Any
from unittest import mock

import in_place
import numpy as np

import tirc

DOUBLE = """
@T.prim_func
def double(A: T.Buffer(("n",), "int32")):
    n = T.int32()
    for i in range(n):
        with T.block("A"):
            vi = T.axis.remap("S", [i])
            A[vi] = A[vi] * 2
"""


def run_as_file(text: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = pathlib.Path(folder, "script.py")
        path.write_text(text)
        runpy.run_path(str(path), {"tirc": tirc, "T": tirc.T, "a": 1, "b": 2})


class CompileTest(unittest.TestCase):
    def test_text_and_scripted_objects_give_the_same_code(self) -> None:
        sources: list[Any] = [DOUBLE, DOUBLE.encode(), types.SimpleNamespace(script=lambda: DOUBLE)]
        (ptx,) = {tirc.compile(source, target="sm_86").emit("ptx") for source in sources}
        self.assertIn(".target sm_86", ptx)
        self.assertEqual(tirc.compile(DOUBLE, target="gfx942").emit("hsaco")[:4], b"\x7fELF")

    def test_constants_and_a_schedule_shape_the_launch(self) -> None:
        steps = "i, = sch.get_loops('A')\nb, t = sch.split(i, [None, 96])\nsch.bind(b, 'blockIdx.x')\n"
        steps += "sch.bind(t, 'threadIdx.x')"
        (launch,) = tirc.compile(DOUBLE, schedule=steps).explain(n=960)["kernels"]
        self.assertEqual((launch["grid"], launch["block"]), ([10, 1, 1], [96, 1, 1]))
        kernel = tirc.compile(DOUBLE, constants={"n": 7})
        self.assertEqual((kernel.name, kernel.params[0].shape, kernel.symbols), ("double", (7,), ()))
        self.assertRaisesRegex(
            tirc.SourceError, "<schedule>:1:.*\nsch.spilt", tirc.compile, DOUBLE, schedule="sch.spilt()"
        )

    def test_a_decorated_function_sees_the_constants_around_it(self) -> None:
        for width, dtype, scale in [(3, "float32", 2), (5, np.dtype("int32"), -0.25)]:
            x = np.arange(2 * width).reshape(2, width).astype(str(dtype))
            affine = in_place.make_affine(width, dtype, scale)
            np.testing.assert_array_equal(affine(x), x * scale * 3 + 0.5)
            self.assertEqual(affine.symbols, ("rows",))

    def test_attributes_with_similar_paths_keep_their_own_values(self) -> None:
        values = np.zeros(3, np.int32)
        in_place.make_with_similar_paths(types.SimpleNamespace(block=types.SimpleNamespace(m=2), block_m=30))(values)
        self.assertEqual(list(values), [2, 30, 500])

    def test_errors_show_the_line_of_the_users_file(self) -> None:
        lines = pathlib.Path(in_place.__file__).read_text().splitlines()
        for make, mark, culprit in [
            (lambda: in_place.make_with_wrong_rank(4), "# wrong rank", "X[config"),
            (in_place.make_with_array, "# an array", "table"),
        ]:
            with self.assertRaises(tirc.SourceError) as caught:
                make()
            error = pickle.loads(pickle.dumps(caught.exception))
            self.assertEqual((error.file, error.text), (in_place.__file__, lines[error.line - 1]))
            self.assertIn(mark, error.text)
            self.assertEqual(error.column, error.text.index(culprit) + 1)
            self.assertTrue(str(error).endswith(f"\n{error.text}\n{' ' * (error.column - 1)}^"))

    def test_lines_are_right_with_no_room_above_the_function(self) -> None:
        with self.assertRaisesRegex(tirc.SourceError, r"script.py:3:20: 'c' is not defined\n    A"):
            run_as_file("@tirc.compile\ndef f(A: T.Buffer((4,))):\n    A[0] = a + b + c\n")

    def test_misuse_has_a_cause(self) -> None:
        self.assertRaisesRegex(tirc.SourceError, "@T.prim_func", tirc.compile, in_place.make_unmarked(4))
        self.assertRaisesRegex(tirc.SourceError, "no function", tirc.compile, "x = 1")
        self.assertRaisesRegex(tirc.UsageError, "sm_1", tirc.compile, DOUBLE, target="sm_1")
        self.assertRaisesRegex(tirc.UsageError, "tpu", tirc.compile, DOUBLE, device="tpu")
        self.assertRaisesRegex(tirc.ArgumentError, "named m", tirc.compile, DOUBLE, constants={"m": 1})
        self.assertRaisesRegex(tirc.UsageError, "cubin", tirc.compile(DOUBLE).emit, "cubin")
        self.assertRaisesRegex(TypeError, "not int", tirc.compile, 3)

    def test_a_saved_kernel_runs_and_a_damaged_one_is_refused(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = pathlib.Path(folder, "double.tirc")
            tirc.compile(DOUBLE, target="sm_75").save(path)
            kernel, values = tirc.load(path, device="sim"), np.arange(9, dtype=np.int32)
            self.assertRaises(tirc.SourceError, tirc.load, path.read_bytes()[:-1])
        kernel(values)
        self.assertEqual((kernel.target, values.tolist()), ("sm_75", list(range(0, 18, 2))))

    def test_the_cache_is_used_unless_declined(self) -> None:
        with tempfile.TemporaryDirectory() as folder, mock.patch.dict(os.environ, TIRC_CACHE=folder):
            hits = [tirc.compile(in_place.axpy, cache=cache).is_from_cache for cache in [False, True, True, False]]
        self.assertEqual(hits, [False, False, True, False])

    def test_the_command_comes_with_the_package(self) -> None:
        listed = subprocess.run(
            [sys.executable, "-B", "-m", "tirc", "targets"], check=True, capture_output=True, text=True
        )
        self.assertEqual([line.split()[0] for line in listed.stdout.splitlines()[1:]], tirc.targets())


if __name__ == "__main__":
    unittest.main()
