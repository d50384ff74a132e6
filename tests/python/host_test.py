"""Calls on host arrays, run by the simulator."""

import unittest
import weakref
from concurrent.futures import ThreadPoolExecutor

import in_place
import numpy as np
from numpy.testing import assert_array_equal

import tirc
from producers import CPU, IS_COPIED, READ_ONLY, Array, ExchangedArray, OldArray

HOST = (CPU, 0)
axpy = tirc.compile(in_place.axpy, device="sim")
split = tirc.compile(in_place.split, device="sim")
linear = tirc.compile(in_place.linear, target="sm_80", constant_buffers=["W"], device="sim")


class HostTest(unittest.TestCase):
    def setUp(self) -> None:
        self.x, self.y = np.arange(37, dtype=np.float32), np.ones(37, np.float32)

    def test_arguments_go_by_position_or_name(self) -> None:
        self.assertIsNone(axpy(2, self.x, self.y))
        axpy(np.float32(0.5), Y=self.y, X=self.x, length=np.int64(37))
        assert_array_equal(self.y, 2.5 * self.x + 1)

    def test_outputs_that_are_left_out_are_returned(self) -> None:
        assert_array_equal(axpy(3.0, self.x), 3 * self.x)
        view = np.arange(40, dtype=np.int32).reshape(5, 8)[:, 4:6]
        assert_array_equal(split(view), view.T)
        assert_array_equal(split(view, None, np.zeros(5, np.int32)), view[:, 0])
        self.assertEqual(axpy(1, self.x[:0]).shape, (0,))

    def test_every_version_of_dlpack_is_read(self) -> None:
        for kind in [OldArray, Array, ExchangedArray]:
            x = kind(self.x, HOST, flags=READ_ONLY)
            axpy(1.0, x, kind(self.y, HOST))
            self.assertLessEqual(set(x.streams), {None})
        assert_array_equal(self.y, 3 * self.x + 1)

    def test_only_inputs_may_be_read_only(self) -> None:
        self.x.flags.writeable = False
        axpy(1, self.x, self.y)
        immutable = type("ArrayImpl", (OldArray,), {"__module__": "jaxlib._jax"})(self.x, HOST)
        for y in [self.x, Array(self.x, HOST, flags=READ_ONLY), Array(self.x, HOST, flags=IS_COPIED), immutable]:
            self.assertRaisesRegex(tirc.ArgumentError, "Y is written", axpy, 1, self.y, y)
        assert_array_equal(self.x, np.arange(37))

    def test_narrow_types_keep_their_meaning(self) -> None:
        for dtype, array, expected in [
            ("bfloat16", Array(np.array([0x3F80, 0xC000, 0, 0x4040], np.uint16), HOST, code=4), [1, -2, 0, 3]),
            ("float8_e4m3fn", Array(np.array([0x38, 0xC0, 0, 0x7E], np.uint8), HOST, code=10), [1, -2, 0, 448]),
            ("float8_e5m2", Array(np.array([0x3C, 0xC0, 0, 0x42], np.uint8), HOST, code=12), [1, -2, 0, 3]),
            ("bool", np.array([True, False, False, True]), [1, 0, 0, 1]),
        ]:
            result = np.zeros(4, np.float32)
            tirc.compile(in_place.make_cast(dtype, "float32"), device="sim")(array, result)
            assert_array_equal(result, expected)

    def test_scalars_are_exact_or_refused(self) -> None:
        fill, result = tirc.compile(in_place.make_fill(tirc.T.uint64), device="ref"), np.zeros((), np.uint64)
        fill(2**64 - 1, result)
        self.assertEqual(int(result), 2**64 - 1)
        for value in [-1, 2**64, 0.5, "1", None]:
            self.assertRaisesRegex(tirc.ArgumentError, "value", fill, value, result)

    def test_wrong_arguments_are_refused_by_name(self) -> None:
        x, y = self.x, self.y
        for words, args in [
            ("X .*float32.*float64", (1, x.astype(np.float64), y)),
            ("X .*float32.*>f4", (1, x.astype(">f4"), y)),
            ("Y.*36", (1, x, y[:36])),
            ("X.*stride", (1, x[::-1], y)),
            ("X must be an array", (1, [1.0], y)),
            ("X is missing", (1,)),
            ("X is on DLPack type 8", (1, Array(x, (8, 0)), y)),
            ("takes 3 arguments", (1, x, y, y)),
        ]:
            self.assertRaisesRegex(tirc.ArgumentError, words, axpy, *args)
        self.assertRaisesRegex(tirc.ArgumentError, "named X", axpy, 1, x, y, X=x)
        assert_array_equal(y, np.ones(37))

    def test_the_simulator_is_never_a_silent_fallback(self) -> None:
        """No machine has both vendors' GPUs."""
        with self.assertRaisesRegex(tirc.DeviceError, 'device="sim"'):
            for target in ["sm_61", "gfx906"]:
                tirc.compile(in_place.axpy, target=target)(1, self.x, self.y)

    def test_threads_share_a_kernel(self) -> None:
        kernel = tirc.compile(in_place.axpy, device="sim")
        with ThreadPoolExecutor(4) as pool:
            assert_array_equal(list(pool.map(lambda a: kernel(a, self.x), range(12))), np.outer(range(12), self.x))


class PrepareTest(unittest.TestCase):
    def setUp(self) -> None:
        random = np.random.default_rng(1)
        self.x, self.w, self.other = (random.integers(-128, 128, (rows, 203), np.int8) for rows in (40, 72, 72))
        self.expected = self.x.astype(np.int32) @ self.w.T

    def test_prepared_weights_are_repacked_once(self) -> None:
        """Only a call that does not repack can miss a change of the weights."""
        first, second = linear.prepare(W=self.w), linear.prepare(W=self.other).prepare(W=self.other)
        assert_array_equal(second(self.x, self.other), self.x.astype(np.int32) @ self.other.T)
        self.w[:] = 0
        assert_array_equal(first(self.x, self.w), self.expected)
        y = np.zeros((40, 72), np.int32)
        first(*(ExchangedArray(array, HOST, code=0) for array in (self.x, self.w, y)))  # this call stays in C
        assert_array_equal(y, self.expected)
        self.assertFalse(linear(self.x, self.w).any())

    def test_a_prepared_kernel_keeps_its_code_and_its_weights_alive(self) -> None:
        prepared = tirc.load(linear.emit("module"), device="sim").prepare(W=self.w)
        weights = weakref.ref(self.w)
        del self.w
        assert_array_equal(prepared(self.x, weights()), self.expected)
        del prepared
        self.assertIsNone(weights())

    def test_the_evaluator_needs_no_preparing(self) -> None:
        reference = tirc.compile(in_place.linear, constant_buffers="W", device="ref")
        assert_array_equal(reference.prepare(W=self.w)(self.x, self.w), self.expected)

    def test_wrong_weights_are_refused_by_name(self) -> None:
        self.assertRaisesRegex(tirc.ArgumentError, "W is not the buffer", linear.prepare(W=self.w), self.x, self.other)
        for words, weights in [
            ("W was given no value", {"X": self.x}),
            ("W.*72", {"W": self.x}),
            ("no buffer named V", {"V": self.w}),
            ("given none", {}),
        ]:
            self.assertRaisesRegex(tirc.ArgumentError, words, linear.prepare, **weights)
        self.assertRaisesRegex(tirc.Error, "Y is marked", tirc.compile, in_place.linear, constant_buffers=["W", "Y"])
        self.assertRaises(TypeError, tirc.compile, in_place.linear, constant_buffers=[1])


if __name__ == "__main__":
    unittest.main()
