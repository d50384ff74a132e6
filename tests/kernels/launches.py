# Values that pass between blocks, and so between launches.
from tvm.script import tir as T


@T.prim_func
def grids_after_a_binding(X: T.Buffer((1,), "float32"), A: T.Buffer((2, 4), "float32"), B: T.Buffer((2, 4), "float32")):
    x = X[0]
    for b in T.thread_binding(2, thread="blockIdx.x"):
        for c in T.thread_binding(4, thread="blockIdx.y"):
            A[b, c] = x + T.Cast("float32", c)
        for c in T.thread_binding(4, thread="blockIdx.y"):
            B[b, c] = A[b, 3 - c]


@T.prim_func
def grids_under_a_guard(A: T.Buffer((2, 4), "float32"), B: T.Buffer((2, 4), "float32")):
    for b in T.thread_binding(2, thread="blockIdx.x"):
        if b < 1:
            for c in T.thread_binding(4, thread="blockIdx.y"):
                A[b, c] = T.Cast("float32", c)
            for c in T.thread_binding(4, thread="blockIdx.y"):
                B[b, c] = A[b, 3 - c]


@T.prim_func
def grids_in_the_other_arm(A: T.Buffer((2, 4), "float32"), B: T.Buffer((2, 4), "float32")):
    for b in T.thread_binding(2, thread="blockIdx.x"):
        if b < 1:
            B[b, 0] = 1.0
        else:
            for c in T.thread_binding(4, thread="blockIdx.y"):
                A[b, c] = T.Cast("float32", c)
            for c in T.thread_binding(4, thread="blockIdx.y"):
                B[b, c] = A[b, 3 - c]


@T.prim_func
def grids_under_a_binding(X: T.Buffer((2,), "float32"), A: T.Buffer((2, 4), "float32"), B: T.Buffer((2, 4), "float32")):
    for b in T.thread_binding(2, thread="blockIdx.x"):
        x = X[b]
        for c in T.thread_binding(4, thread="blockIdx.y"):
            A[b, c] = x + T.Cast("float32", c)
        for c in T.thread_binding(4, thread="blockIdx.y"):
            B[b, c] = A[b, 3 - c]


@T.prim_func
def grids_in_a_block(A: T.Buffer((2, 4), "float32"), B: T.Buffer((2, 4), "float32")):
    for b in T.thread_binding(2, thread="blockIdx.x"):
        with T.sblock("o"):
            v = T.axis.S(2, b)
            for c in T.thread_binding(4, thread="blockIdx.y"):
                A[v, c] = T.Cast("float32", c)
            for c in T.thread_binding(4, thread="blockIdx.y"):
                B[v, c] = A[v, 3 - c]


@T.prim_func
def grids_in_a_thread_loop(A: T.Buffer((4, 8), "float32"), B: T.Buffer((4, 8), "float32")):
    for t in T.thread_binding(8, thread="threadIdx.x"):
        for b in T.thread_binding(4, thread="blockIdx.x"):
            A[b, t] = T.Cast("float32", b + t)
        for b in T.thread_binding(4, thread="blockIdx.x"):
            B[b, t] = A[3 - b, t]


@T.prim_func
def some_blocks_overwrite(A: T.Buffer((4, 8), "float32"), B: T.Buffer((4, 8), "float32")):
    S = T.alloc_buffer((4, 8), "float32", scope="shared")
    for b in T.thread_binding(4, thread="blockIdx.x"):
        for t in T.thread_binding(8, thread="threadIdx.x"):
            S[b, t] = A[b, t]
    for b in T.thread_binding(4, thread="blockIdx.x"):
        for t in T.thread_binding(8, thread="threadIdx.x"):
            if b < 2:
                S[b, t] = 0.0
            B[b, t] = S[b, t]


@T.prim_func
def some_threads_overwrite(A: T.Buffer((4, 8), "float32"), B: T.Buffer((4, 8), "float32")):
    S = T.alloc_buffer((4, 8), "float32", scope="shared")
    for b in T.thread_binding(4, thread="blockIdx.x"):
        for t in T.thread_binding(8, thread="threadIdx.x"):
            S[b, t] = A[b, t]
    for b in T.thread_binding(4, thread="blockIdx.x"):
        for t in T.thread_binding(8, thread="threadIdx.x"):
            if t % 2 == 0:
                S[b, t] = 0.0
        for t in T.thread_binding(8, thread="threadIdx.x"):
            B[b, t] = S[b, t]
