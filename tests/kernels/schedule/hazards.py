# Functions that look fit for a step which would change their result. The size n is symbolic.
from tvm.script import tirx as T


@T.prim_func
def automaton(Next: T.Buffer((8, 6), "int32"), S: T.Buffer((4,), "int32")):
    for i, k in T.grid(4, 6):
        with T.sblock("S"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                S[vi] = vi
            S[vi] = Next[S[vi] & 7, vk]


@T.prim_func
def extremes(
    A: T.Buffer((4, 8), "int32"),
    Low: T.Buffer((4,), "int32"),
    Best: T.Buffer((4,), "int32"),
    At: T.Buffer((4,), "int32"),
):
    for i, k in T.grid(4, 8):
        with T.sblock("E"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                Low[vi] = 2147483647
                Best[vi] = -2147483647
                At[vi] = -1000
            wins = A[vi, vk] > Best[vi] or (A[vi, vk] == Best[vi] and vk < At[vi])
            Low[vi] = T.min(Low[vi], A[vi, vk])
            Best[vi] = T.if_then_else(wins, A[vi, vk], Best[vi])
            At[vi] = T.if_then_else(wins, vk, At[vi])


@T.prim_func
def named_index(A: T.Buffer((4, 16)), S: T.Buffer((4,))):
    for i, k in T.grid(4, 6):
        with T.sblock("S"):
            vi, vk = T.axis.remap("SR", [i, k])
            with T.init():
                S[vi] = 0.0
            t: T.let[T.int32] = vk
            S[vi] += A[vi, t]


@T.prim_func
def conditional(F: T.Buffer((1,), "uint8"), A: T.Buffer((8,)), B: T.Buffer((8,)), C: T.Buffer((8,)), D: T.Buffer((8,))):
    if T.Cast("int32", F[0]) > 300:
        for i in range(8):
            with T.sblock("B"):
                vi = T.axis.spatial(8, i)
                B[vi] = A[vi] + 1.0
        for i in range(8):
            with T.sblock("C"):
                vi = T.axis.spatial(8, i)
                C[vi] = B[vi] + 1.0
    for i in range(8):
        with T.sblock("D"):
            vi = T.axis.spatial(8, i)
            D[vi] = B[vi] + 1.0


@T.prim_func
def scratch(A: T.Buffer((4, 4)), B: T.Buffer((7,))):
    for i, j in T.grid(4, 4):
        X = T.alloc_buffer((1,), scope="local")
        X[0] = A[i, j]
        with T.sblock("B"):
            v = T.axis.spatial(7, i + j)
            B[v] = X[0]


@T.prim_func
def self_guarded(A: T.Buffer((8,)), B: T.Buffer((8,))):
    B[0] = 0.0
    for i in range(8):
        with T.sblock("B"):
            vi = T.axis.spatial(8, i)
            T.where(B[0] < 1.0)
            B[vi] = T.abs(A[vi]) + 1.0


@T.prim_func
def triangle(A: T.Buffer((8, 8)), S: T.Buffer((8,))):
    for i in range(8):
        for k in range(i):
            with T.sblock("S"):
                vi = T.axis.spatial(8, i)
                vk = T.axis.reduce(8, k)
                with T.init():
                    S[vi] = 0.0
                S[vi] += A[vi, vk]


@T.prim_func
def ragged(L: T.Buffer((8,), "int32"), A: T.Buffer((8, 8)), S: T.Buffer((8,))):
    for i in range(8):
        for k in range(L[i] & 1):
            with T.sblock("S"):
                vi = T.axis.spatial(8, i)
                vk = T.axis.reduce(8, k)
                with T.init():
                    S[vi] = 0.0
                S[vi] += A[vi, vk]


@T.prim_func
def repeated(a: T.handle, B: T.Buffer((4,))):
    n = T.int32()
    A = T.match_buffer(a, (n,))
    X = T.sblock_alloc_buffer((4,))
    for i in range(4):
        with T.sblock("X"):
            vi = T.axis.spatial(4, i)
            X[vi] = A[vi] * 2.0
    for t, i in T.grid(n - 7, 4):
        with T.sblock("B"):
            vi = T.axis.spatial(4, i)
            B[vi] = X[vi] + 1.0
