# Functions written in place, for the tests of the Python package.
import math
import types
from typing import TypeVar

import numpy

import tirc
from tirc import T

BIAS = numpy.float32(0.5)
config = types.SimpleNamespace(sizes=types.SimpleNamespace(repeats=3))
rows = T.int64()
also_rows = rows
length = TypeVar("length")
width = 999  # hidden by a parameter of make_affine
table = numpy.zeros(4)


@T.prim_func
def axpy(a: T.float32, X: T.Buffer((length,), "float32"), Y: T.Buffer((length,), "float32")):
    for i in range(length):
        with T.block("Y"):
            vi = T.axis.remap("S", [i])
            Y[vi] = a * X[vi] + Y[vi]


@T.prim_func(s_tir=True)
def split(
    X: T.Buffer(("n", 2), "int32", strides=("pitch", 1)), L: T.Buffer(("n",), "int32"), R: T.Buffer(("n",), "int32")
):
    n = T.int32()
    for i in T.thread_binding(n, thread="blockIdx.x"):
        L[i] = X[i, 0]
        R[i] = X[i, 1]


def make_affine(width, dtype, scale):
    shape = (rows, width)

    @tirc.compile(device="ref")
    def affine(X: T.Buffer(shape, dtype), Y: T.Buffer((also_rows, width), "float32")):
        for i, j in T.grid(rows, X.shape[1]):
            Y[i, j] = T.min(X[i, j] * scale * config.sizes.repeats + BIAS, math.inf)

    return affine


def make_cast(source, result):
    @T.prim_func
    def cast(X: T.Buffer((4,), source), Y: T.Buffer((4,), result)):
        for i in T.thread_binding(4, thread="threadIdx.x"):
            Y[i] = X[i]

    return cast


def make_fill(dtype):
    @T.prim_func
    def fill(value: dtype, Y: T.Buffer((), dtype)):
        Y[()] = value

    return fill


def make_with_similar_paths(tile):
    @tirc.compile(device="ref")
    def similar(Y: T.Buffer((3,), "int32")):
        tile_block_m = 500
        Y[0] = tile.block.m
        Y[1] = tile.block_m
        Y[2] = tile_block_m

    return similar


def make_with_wrong_rank(extent):
    @tirc.compile
    def wrong(X: T.Buffer((extent,), "float32")):
        X[0] = X[config.sizes.repeats, 1]  # wrong rank


def make_with_array():
    @tirc.compile
    def wrong(X: T.Buffer((4,), "float32")):
        X[0] = table[0]  # an array


def make_unmarked(width):
    def unmarked(X: T.Buffer((width,), "float32")):
        X[0] = 0

    return unmarked


@T.prim_func
def product(A: T.Buffer((16, 32), "float16"), B: T.Buffer((32, 16), "float16"), C: T.Buffer((16, 16), "float32")):
    for i, j, k in T.grid(16, 16, 32):
        with T.block("C"):
            vi, vj, vk = T.axis.remap("SSR", [i, j, k])
            with T.init():
                C[vi, vj] = 0.0
            C[vi, vj] += T.float32(A[vi, vk]) * T.float32(B[vk, vj])


# The rows of W are not whole vectors, so the planner would rather read a padded copy.
@T.prim_func
def linear(X: T.Buffer((40, 203), "int8"), W: T.Buffer((72, 203), "int8"), Y: T.Buffer((40, 72), "int32")):
    for i, j in T.grid(40, 72):
        Y[i, j] = 0
        for k in range(203):
            Y[i, j] += T.int32(X[i, k]) * T.int32(W[j, k])
