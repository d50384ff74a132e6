"""Streams, devices and copies, on the stand-in CUDA driver."""

import contextlib
import ctypes
import os
import pathlib
import sys
import tempfile
import types
import unittest
from typing import Any
from unittest import mock

import in_place
import numpy as np

import tirc
from producers import CUDA, READ_ONLY, Array, ExchangedArray, OldArray

witness = ctypes.CDLL(os.environ["WITNESS"])
EXAMPLES = pathlib.Path(__file__).parents[2] / "examples"


def seen(name: str) -> int:
    function = getattr(witness, name)
    function.restype = ctypes.c_int64
    return int(function())


def make(kind: type[OldArray], device: int = 0, flags: int = 0) -> OldArray:
    return kind(np.zeros(4, np.float32), (CUDA, device), flags=flags)


class GpuTest(unittest.TestCase):
    def setUp(self) -> None:
        self.kernel = tirc.compile(in_place.make_cast("float32", "float32"))

    def launch(self, x: OldArray, y: OldArray, **named: object) -> tuple[int, int]:
        """Gives the stream of the launch, and how often the host waited."""
        launches, waits = seen("launches"), seen("waits")
        self.kernel(x, y, **named)
        self.assertEqual(seen("launches"), launches + 1)
        self.assertEqual((seen("first_argument"), seen("last_device")), (x.values.ctypes.data, x.place[1]))
        return seen("last_stream"), seen("waits") - waits

    def test_the_default_target_is_the_gpus(self) -> None:
        self.assertEqual(self.kernel.target, "sm_90a")

    def test_each_launch_takes_the_current_stream_of_its_device(self) -> None:
        for device, stream in [(0, 0x100), (1, 0x200), (0, 0), (1, 0x300), (0, 0x400)]:
            ExchangedArray.current_streams[device] = stream
            self.assertEqual(self.launch(make(ExchangedArray, device), make(ExchangedArray, device)), (stream, 0))

    def test_later_calls_use_only_the_exchange_table(self) -> None:
        x, y = make(ExchangedArray), make(ExchangedArray)
        for _ in range(3):
            self.launch(x, y)
        negated = make(type("Negated", (ExchangedArray,), {"is_neg": lambda self: True}))
        self.assertRaisesRegex(tirc.ArgumentError, "X is negated", self.kernel, negated, y)
        self.kernel(Y=y, X=x)
        self.assertEqual((len(x.streams), seen("first_argument")), (1, x.values.ctypes.data))
        self.assertRaisesRegex(tirc.ArgumentError, "named X", self.kernel, x, X=y)
        for wrong, words in [
            (make(ExchangedArray, flags=READ_ONLY), "Y is written"),
            (make(ExchangedArray, device=1), "Y .* CUDA device 1"),
            (ExchangedArray(np.zeros(5, np.float32)), "Y"),
        ]:
            self.assertRaisesRegex(tirc.ArgumentError, words, self.kernel, x, wrong)
        self.assertEqual(ExchangedArray.unreleased, 0)

    def test_a_framework_that_hides_its_stream_is_waited_for(self) -> None:
        x, y = make(OldArray), make(Array)
        self.assertEqual(self.launch(x, y), (0, 1))
        self.assertEqual((x.streams, y.streams), ([1], [1]))
        ExchangedArray.current_streams[0] = 0x500
        self.assertEqual(self.launch(x, make(ExchangedArray)), (0x500, 1))
        self.assertEqual(x.streams[-1], 0x500)

    def test_a_given_stream_is_passed_to_the_producers(self) -> None:
        space = types.SimpleNamespace
        for stream in [0x600, space(cuda_stream=0x600), space(ptr=0x600), space(__cuda_stream__=lambda: (0, 0x600))]:
            x = make(ExchangedArray)
            self.assertEqual(self.launch(x, make(Array), stream=stream), (0x600, 0))
            self.assertEqual(x.streams, [0x600])
        self.assertRaisesRegex(tirc.ArgumentError, "stream must be", self.kernel, x, make(Array), stream="main")

    def test_cupy_and_older_pytorch_are_asked_for_their_streams(self) -> None:
        torch: Any = mock.MagicMock(**{"version.hip": None, "utils.dlpack.to_dlpack": OldArray.__dlpack__})
        torch._C._cuda_getCurrentRawStream = lambda device: 0x700 + device
        cupy: Any = mock.Mock(**{"cuda.get_current_stream": lambda device: mock.Mock(ptr=0x800 + device)})
        members = {"is_cuda": True, "get_device": lambda self: self.place[1], "detach": lambda self: self}
        tensor = type("Tensor", (OldArray,), {"__module__": "torch", **members})
        ndarray = type("ndarray", (Array,), {"__module__": "cupy", "device": contextlib.nullcontext()})
        with mock.patch.dict(sys.modules, torch=torch, cupy=cupy):
            x = make(ndarray)
            for _ in range(2):
                self.assertEqual(self.launch(make(tensor, 1), make(tensor, 1)), (0x701, 0))
                self.assertEqual(self.launch(x, make(ndarray)), (0x800, 0))
            self.assertEqual(x.streams, [0x800, -1])
            y = make(tensor)
            self.assertEqual(self.launch(make(ndarray), y), (0x800, 1))
            self.assertEqual(y.streams, [0x800])

    def test_host_and_gpu_arrays_do_not_mix(self) -> None:
        with self.assertRaisesRegex(tirc.ArgumentError, "Y is on the host, but X is on CUDA device 0"):
            self.kernel(make(Array), np.zeros(4, np.float32))

    def test_host_arrays_are_copied_there_and_back(self) -> None:
        """Here the stand-in runs every kernel as this product."""
        matmul = tirc.compile(EXAMPLES / "matmul_wmma.py", constants={"m": 128, "n": 128, "k": 32})
        values = np.random.default_rng(1).integers(-4, 4, 128 * 32 + 64).astype(np.float16)
        values.flags.writeable = False
        a, b = values[:-64].reshape(128, 32), values[64:].reshape(32, 128)
        with mock.patch.dict(os.environ, STAND_IN_GEMM="128 128 32 0 0"):
            np.testing.assert_array_equal(matmul(a, b), a.astype(np.float32) @ b.astype(np.float32))

    def test_weights_are_prepared_on_the_current_stream_and_save_a_launch(self) -> None:
        kernel = tirc.compile(in_place.linear, constant_buffers=["W"])
        x, w, y = (ExchangedArray(np.zeros(param.shape, param.dtype), code=0) for param in kernel.params)
        ExchangedArray.current_streams[0] = 0x900
        prepared = kernel.prepare(W=w)
        self.assertEqual((seen("first_argument"), seen("last_stream")), (w.values.ctypes.data, 0x900))
        counts = []
        for called in kernel, prepared:
            launches = seen("launches")
            called(x, w, y)
            counts.append(seen("launches") - launches)
        self.assertEqual(counts[0], counts[1] + 1)

    def test_tuning_leaves_a_record(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            records = os.path.join(folder, "records")
            with mock.patch.dict(os.environ, STAND_IN_GEMM="16 16 32 0 0", TIRC_RECORDS=records):
                kernel = tirc.compile(in_place.product)
                tuned = kernel.tune(seconds=0.1)
                assert tuned.tuning and not kernel.tuning
                self.assertEqual((tuned.tuning["records"], tuned.tuning["trials"][0]["verdict"]), (records, "timed"))
        self.assertRaises(tirc.UsageError, tirc.load(kernel.emit("module")).tune)

    def test_host_arrays_that_overlap_are_refused_as_on_the_gpu(self) -> None:
        values = np.zeros(8, np.float32)
        self.assertRaisesRegex(tirc.ArgumentError, "overlap", self.kernel, values[:4], values[2:6])


if __name__ == "__main__":
    unittest.main()
