# run: --set n=20
# A linear layer with bias and GELU, as plain loops, for any number of tokens. The planner fuses it into one product.
from tvm.script import tirx as T


@T.prim_func
def linear_gelu(x: T.handle, W: T.Buffer((1024, 256), "float16"), Bias: T.Buffer((1024,), "float32"), y: T.handle):
    n = T.int64()
    X = T.match_buffer(x, (n, 256), "float16")
    Y = T.match_buffer(y, (n, 1024), "float16")
    Sum = T.alloc_buffer((n, 1024), "float32")
    for i, j in T.grid(n, 1024):
        Sum[i, j] = Bias[j]
        for k in range(256):
            Sum[i, j] += T.Cast("float32", X[i, k]) * T.Cast("float32", W[j, k])
        Y[i, j] = T.Cast("float16", 0.5 * Sum[i, j] * (1.0 + T.erf(Sum[i, j] * 0.7071067811865476)))
