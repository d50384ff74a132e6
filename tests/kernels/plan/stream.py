# Memory-bound functions. The tests give m and n as constants, or at the call.
from tvm.script import tir as T


@T.prim_func
def add_bias(x: T.handle, bias: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "float16")
    Bias = T.match_buffer(bias, (n,), "float16")
    Y = T.match_buffer(y, (m, n), "float16")
    for i, j in T.grid(m, n):
        Y[i, j] = X[i, j] + Bias[j]


@T.prim_func
def widen(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int8")
    Y = T.match_buffer(y, (m, n), "float32")
    for i, j in T.grid(m, n):
        Y[i, j] = T.Cast("float32", X[i, j])


@T.prim_func
def transpose_halves(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "float16")
    Y = T.match_buffer(y, (n, m), "float16")
    for i, j in T.grid(m, n):
        Y[j, i] = X[i, j]


@T.prim_func
def add_transposed(x: T.handle, z: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "float32")
    Z = T.match_buffer(z, (n, m), "float32")
    Y = T.match_buffer(y, (n, m), "float32")
    for j, i in T.grid(n, m):
        Y[j, i] = X[i, j] + Z[j, i]


@T.prim_func
def transpose_flat_bytes(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int8")
    Y = T.match_buffer(y, (n * m,), "int8")
    for p in range(n * m):
        Y[p] = X[p % m, p // m]


@T.prim_func
def transpose_pairs(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n, 2), "float16")
    Y = T.match_buffer(y, (n, m, 2), "float16")
    for i, j, c in T.grid(m, n, 2):
        Y[j, i, c] = X[i, j, c]


@T.prim_func
def row_sums(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int16")
    Y = T.match_buffer(y, (m,), "int32")
    for i in range(m):
        Y[i] = 7
        for j in range(n):
            Y[i] = Y[i] + T.Cast("int32", X[i, j])


@T.prim_func
def column_sums(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int32")
    Y = T.match_buffer(y, (n,), "int32")
    for i, j in T.grid(m, n):
        Y[j] = Y[j] + X[i, j]


@T.prim_func
def first_maximum(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int8")
    Y = T.match_buffer(y, (m,), "int32")
    Peak = T.alloc_buffer((m,), "int8")
    for i in range(m):
        Y[i] = -1
        Peak[i] = T.int8(-128)
        for j in range(n):
            place: T.int32 = T.Select(Peak[i] >= X[i, j], Y[i], T.Cast("int32", j))
            peak: T.int8 = T.Select(Peak[i] >= X[i, j], Peak[i], X[i, j])
            Y[i] = place
            Peak[i] = peak


@T.prim_func
def softmax(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "float32")
    Y = T.match_buffer(y, (m, n), "float32")
    Peak = T.alloc_buffer((m,), "float32")
    Power = T.alloc_buffer((m, n), "float32")
    Total = T.alloc_buffer((m,), "float32")
    for i, j in T.grid(m, n):
        with T.block("peak"):
            r, c = T.axis.remap("SR", [i, j])
            with T.init():
                Peak[r] = T.min_value("float32")
            Peak[r] = T.max(Peak[r], X[r, c])
    for i, j in T.grid(m, n):
        with T.block("power"):
            r, c = T.axis.remap("SS", [i, j])
            Power[r, c] = T.exp(X[r, c] - Peak[r])
    for i, j in T.grid(m, n):
        with T.block("total"):
            r, c = T.axis.remap("SR", [i, j])
            with T.init():
                Total[r] = T.float32(0)
            Total[r] = Total[r] + Power[r, c]
    for i, j in T.grid(m, n):
        with T.block("share"):
            r, c = T.axis.remap("SS", [i, j])
            Y[r, c] = Power[r, c] / Total[r]


@T.prim_func
def center_columns_in_place(x: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int32")
    Low = T.alloc_buffer((n,), "int32")
    for j in range(n):
        Low[j] = T.max_value("int32")
        for i in range(m):
            Low[j] = T.min(Low[j], X[i, j])
    for i, j in T.grid(m, n):
        X[i, j] = X[i, j] - Low[j]


# What the first sweep keeps is also the condition and the index of other loads.
@T.prim_func
def center_gathered(table: T.handle, ids: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    Table = T.match_buffer(table, (n,), "int32")
    Ids = T.match_buffer(ids, (m, n), "int32")
    Y = T.match_buffer(y, (m, n), "int32")
    Sum = T.alloc_buffer((m,), "int32")
    for i in range(m):
        Sum[i] = 0
        for j in range(n):
            Sum[i] = Sum[i] + T.if_then_else(Ids[i, j] % 3 == 0, Table[Ids[i, j]], 1)
    for i, j in T.grid(m, n):
        Y[i, j] = Table[Ids[i, j]] * Ids[i, j] - Sum[i]


@T.prim_func
def add_and_normalize(x: T.handle, residual: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "float16")
    Residual = T.match_buffer(residual, (m, n), "float16")
    Y = T.match_buffer(y, (m, n), "float16")
    Energy = T.alloc_buffer((m,), "float32")
    for i, j in T.grid(m, n):
        Residual[i, j] = Residual[i, j] + X[i, j]
    for i in range(m):
        Energy[i] = T.float32(0)
        for j in range(n):
            Energy[i] = Energy[i] + T.Cast("float32", Residual[i, j]) * T.Cast("float32", Residual[i, j])
    for i, j in T.grid(m, n):
        scale = T.rsqrt(Energy[i] / T.Cast("float32", n) + 1e-6)
        Y[i, j] = T.Cast("float16", T.Cast("float32", Residual[i, j]) * scale)


@T.prim_func
def group_norm(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, 8, n), "float32")
    Y = T.match_buffer(y, (m, 8, n), "float32")
    Sum = T.alloc_buffer((m, 2), "float32")
    Squares = T.alloc_buffer((m, 2), "float32")
    for i, g in T.grid(m, 2):
        Sum[i, g] = T.float32(0)
        for c, j in T.grid(4, n):
            Sum[i, g] = Sum[i, g] + X[i, g * 4 + c, j]
    for i, g in T.grid(m, 2):
        Squares[i, g] = T.float32(0)
        for c, j in T.grid(4, n):
            Squares[i, g] = Squares[i, g] + X[i, g * 4 + c, j] * X[i, g * 4 + c, j]
    for i, c, j in T.grid(m, 8, n):
        mean: T.float32 = Sum[i, c // 4] / T.Cast("float32", 4 * n)
        Y[i, c, j] = (X[i, c, j] - mean) * T.rsqrt(Squares[i, c // 4] / T.Cast("float32", 4 * n) - mean * mean + 1e-5)


@T.prim_func
def center_channels(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, 3, n), "int32")
    Y = T.match_buffer(y, (m, 3, n), "int32")
    Sum = T.alloc_buffer((3,), "int32")
    for c in range(3):
        Sum[c] = 0
        for i, j in T.grid(m, n):
            Sum[c] = Sum[c] + X[i, c, j]
    for i, c, j in T.grid(m, 3, n):
        Y[i, c, j] = X[i, c, j] - Sum[c]


@T.prim_func
def quantize_rows(x: T.handle, y: T.handle, scale: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "float16")
    Y = T.match_buffer(y, (m, n), "int8")
    Scale = T.match_buffer(scale, (m,), "float32")
    Peak = T.alloc_buffer((m,), "float32")
    for i in range(m):
        Peak[i] = T.float32(1e-6)
        for j in range(n):
            Peak[i] = T.max(Peak[i], T.abs(T.Cast("float32", X[i, j])))
    for i in range(m):
        Scale[i] = Peak[i] / 127
    for i, j in T.grid(m, n):
        Y[i, j] = T.Cast("int8", T.round(T.Cast("float32", X[i, j]) / Scale[i]))


# The total is subnormal, so its reciprocal is beyond float32.
@T.prim_func
def tiny_shares(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "uint8")
    Y = T.match_buffer(y, (m, n), "bfloat16")
    Total = T.alloc_buffer((m,), "int32")
    for i in range(m):
        Total[i] = 1
        for j in range(n):
            Total[i] = Total[i] + T.Cast("int32", X[i, j])
    for i, j in T.grid(m, n):
        part: T.float32 = T.reinterpret("float32", T.Cast("int32", X[i, j]))
        Y[i, j] = T.Cast("bfloat16", part / T.reinterpret("float32", Total[i]))


# Each row needs another's total, so this must stay two kernels.
@T.prim_func
def subtract_mirrored_sums(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int32")
    Y = T.match_buffer(y, (m, n), "int32")
    Sum = T.alloc_buffer((m,), "int32")
    for i in range(m):
        Sum[i] = 0
        for j in range(n):
            Sum[i] = Sum[i] + X[i, j]
    for i, j in T.grid(m, n):
        Y[i, j] = X[i, j] - Sum[m - 1 - i]


# The map overwrites what other points of the reduction read.
@T.prim_func
def overwrite_mirrored_terms(x: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "int32")
    Sum = T.alloc_buffer((m,), "int32")
    for i in range(m):
        Sum[i] = 0
        for j in range(n):
            Sum[i] = Sum[i] + X[m - 1 - i, j]
    for i, j in T.grid(m, n):
        X[i, j] = Sum[i]


@T.prim_func
def matrix_vector(w: T.handle, x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    W = T.match_buffer(w, (m, n), "int8")
    X = T.match_buffer(x, (n,), "uint8")
    Y = T.match_buffer(y, (m,), "int32")
    for i in range(m):
        Y[i] = 0
        for j in range(n):
            Y[i] = Y[i] + T.Cast("int32", W[i, j]) * T.Cast("int32", X[j])


@T.prim_func
def packed_matrix_vector(w: T.handle, scale: T.handle, x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    W = T.match_buffer(w, (m, n * 4), "uint32")
    Scale = T.match_buffer(scale, (m, n), "float16")
    X = T.match_buffer(x, (n * 32,), "float16")
    Y = T.match_buffer(y, (m,), "float32")
    for i in range(m):
        Y[i] = T.float32(0)
        for j in range(n * 32):
            code: T.uint32 = (W[i, j // 8] >> T.Cast("uint32", j % 8 * 4)) & T.uint32(15)
            Y[i] = Y[i] + T.Cast("float32", (T.Cast("float16", code) - T.float16(8)) * Scale[i, j // 32] * X[j])


@T.prim_func
def max_pool(x: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (2 * m, 2 * n), "float32")
    Y = T.match_buffer(y, (m, n), "float32")
    for i, j in T.grid(m, n):
        Y[i, j] = T.min_value("float32")
        for r, s in T.grid(2, 2):
            Y[i, j] = T.max(Y[i, j], X[2 * i + r, 2 * j + s])


@T.prim_func
def depthwise(x: T.handle, w: T.handle, y: T.handle):
    m, n = T.int64(), T.int64()
    X = T.match_buffer(x, (m, n), "float16")
    W = T.match_buffer(w, (3, n), "float16")
    Y = T.match_buffer(y, (m, n), "float16")
    for i, c in T.grid(m, n):
        Y[i, c] = T.float16(0)
        for r in range(3):
            Y[i, c] = Y[i, c] + T.if_then_else(1 <= i + r and i + r <= m, X[i + r - 1, c], T.float16(0)) * W[r, c]
