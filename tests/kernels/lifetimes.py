# Whose a buffer is, and how long its values last.
from tvm.script import tir as T


@T.prim_func
def each_row_allocates(A: T.Buffer((4, 32), "float32"), B: T.Buffer((4, 32), "float32")):
    for y in T.thread_binding(4, thread="threadIdx.y"):
        S = T.alloc_buffer((32,), "float32")
        for t in T.thread_binding(32, thread="threadIdx.x"):
            x = A[y, t]
            S[t] = x
        for t in T.thread_binding(32, thread="threadIdx.x"):
            B[y, t] = S[31 - t]


@T.prim_func
def each_virtual_thread_allocates(A: T.Buffer((4, 32), "float32"), B: T.Buffer((4, 32), "float32")):
    for y in T.thread_binding(4, thread="vthread.x"):
        S = T.alloc_buffer((32,), "float32")
        for t in T.thread_binding(32, thread="threadIdx.x"):
            x = A[y, t]
            S[t] = x
        for t in T.thread_binding(32, thread="threadIdx.x"):
            B[y, t] = S[31 - t]


@T.prim_func
def each_thread_allocates_around_a_grid(A: T.Buffer((4, 32), "float32"), B: T.Buffer((4, 32), "float32")):
    for t in T.thread_binding(32, thread="threadIdx.x"):
        S = T.alloc_buffer((1,), "float32")
        x = A[0, t]
        S[0] = x
        for b in T.thread_binding(4, thread="blockIdx.x"):
            B[b, t] = S[0]


@T.prim_func
def last_round_shows_through(A: T.Buffer((6, 8), "float32"), B: T.Buffer((6, 8), "float32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        S = T.alloc_buffer((7, 8), "float32", scope="shared")
        for k in range(6):
            for t in T.thread_binding(8, thread="threadIdx.x"):
                if t % 2 == 0:
                    S[k, t] = 0.0
            for t in T.thread_binding(8, thread="threadIdx.x"):
                if k > 0:
                    B[k, t] = S[k, t]
            for t in T.thread_binding(8, thread="threadIdx.x"):
                S[k + 1, t] = A[k, t]


@T.prim_func
def length_from_memory_in_a_short_loop(
    N: T.Buffer((1,), "uint8"), A: T.Buffer((2, 8, 32), "int32"), C: T.Buffer((3,), "int32")
):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        for y in T.thread_binding(3, thread="threadIdx.y"):
            C[y] = 1
        for y in T.thread_binding(2, thread="threadIdx.y"):
            for s in range(T.Cast("int32", N[0]) % 4 + 2):
                for t in T.thread_binding(32, thread="threadIdx.x"):
                    A[y, s + 1, t] = A[y, s, 31 - t] + 1


@T.prim_func
def init_reads_the_row_before(A: T.Buffer((4, 32), "int32"), B: T.Buffer((5,), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        for k in range(32):
            for i in range(4):
                with T.sblock("r"):
                    v = T.axis.S(4, i)
                    r = T.axis.R(32, k)
                    with T.init():
                        B[v + 1] = B[v]
                    B[v + 1] = B[v + 1] + A[v, r]


@T.prim_func
def update_reads_a_row_before_its_init(A: T.Buffer((4, 32), "int32"), B: T.Buffer((5,), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        for k in range(32):
            for i in range(4):
                with T.sblock("r"):
                    v = T.axis.S(4, i)
                    r = T.axis.R(32, k)
                    with T.init():
                        B[v] = 7
                    B[v] = B[v] + A[v, r] + B[v + 1]


@T.prim_func
def window_loads_less_each_round(A: T.Buffer((130,), "int32"), B: T.Buffer((64,), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        S = T.alloc_buffer((130,), "int32", scope="shared")
        for k in range(2):
            for t in T.thread_binding(34, thread="threadIdx.x"):
                if t >= 2 * k:
                    S[k * 32 + t] = A[k * 32 + t]
            for t in T.thread_binding(32, thread="threadIdx.x"):
                B[k * 32 + t] = S[k * 32 + t] + S[k * 32 + t + 2]


@T.prim_func
def windows_interleave(A: T.Buffer((4, 8), "int32"), B: T.Buffer((4, 4, 7), "int32")):
    for t in T.thread_binding(4, thread="threadIdx.x"):
        L = T.alloc_buffer((17,), "int32", scope="local")
        for k in range(4):
            for j in range(8):
                if j % 2 == 0:
                    L[k * 3 + j] = A[k, j]
            for j in range(7):
                if j % 2 == 0 or (k > 0 and j < 4):
                    B[t, k, j] = L[k * 3 + j]


@T.prim_func
def holes_are_cleared_once(A: T.Buffer((4, 32), "int32"), B: T.Buffer((4, 32), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        S = T.alloc_buffer((32,), "int32", scope="shared")
        for k in T.serial(4, annotations={"software_pipeline_stage": [0, 0, 1], "software_pipeline_order": [0, 1, 2]}):
            for t in T.thread_binding(32, thread="threadIdx.x"):
                if k == 0:
                    S[t] = 0
            for t in T.thread_binding(32, thread="threadIdx.x"):
                if t % 8 != 3:
                    S[t] = A[k, t]
            for t in T.thread_binding(32, thread="threadIdx.x"):
                B[k, t] = S[31 - t]


@T.prim_func
def holes_are_filled_a_round_ahead(A: T.Buffer((4, 32), "int32"), B: T.Buffer((4, 32), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        S = T.alloc_buffer((5, 32), "int32", scope="shared")
        for k in range(4):
            for t in T.thread_binding(32, thread="threadIdx.x"):
                if t % 8 != 3:
                    S[k, t] = A[k, t]
            for t in T.thread_binding(32, thread="threadIdx.x"):
                B[k, t] = T.if_then_else(t % 8 != 3 or k > 0, S[k, t], 0)
            for t in T.thread_binding(32, thread="threadIdx.x"):
                S[k + 1, t] = t


@T.prim_func
def idle_threads_compute_for_nothing(A: T.Buffer((10,), "int32"), B: T.Buffer((32,), "int32")):
    for t in T.thread_binding(32, thread="threadIdx.x"):
        L = T.alloc_buffer((2,), "int32", scope="local")
        if t < 10:
            L[0] = A[t]
        L[1] = L[0] * 2
        B[t] = T.if_then_else(t < 10, L[1], 0)


@T.prim_func
def holes_are_cleared_on_request(A: T.Buffer((4, 32), "int32"), B: T.Buffer((4, 32), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        S = T.alloc_buffer((32,), "int32", scope="shared")
        for k in T.serial(4, annotations={"software_pipeline_stage": [0, 0, 1], "software_pipeline_order": [0, 1, 2]}):
            for t in T.thread_binding(32, thread="threadIdx.x"):
                if k == 0 or A[k, t] == 12345:
                    S[t] = 0
            for t in T.thread_binding(32, thread="threadIdx.x"):
                if t % 8 != 3:
                    S[t] = A[k, t]
            for t in T.thread_binding(32, thread="threadIdx.x"):
                B[k, t] = S[31 - t]


@T.prim_func
def each_thread_gathers_from_its_own_part(
    A: T.Buffer((128,), "float32"), I: T.Buffer((32,), "uint8"), B: T.Buffer((32,), "float32")
):
    L = T.alloc_buffer((128,), "float32", scope="local")
    for t in T.thread_binding(32, thread="threadIdx.x"):
        for j in range(4):
            L[t * 4 + j] = A[t * 4 + j] * 2.0
    for t in T.thread_binding(32, thread="threadIdx.x"):
        k: T.int32 = t * 4 + T.Cast("int32", I[t]) % 4
        B[t] = L[k] + L[t * 4 + T.Cast("int32", I[t]) // 64]


@T.prim_func
def a_local_buffer_is_dealt_out_anew(A: T.Buffer((32,), "float32"), B: T.Buffer((3, 32), "float32")):
    L = T.alloc_buffer((64,), "float32", scope="local")
    for t in T.thread_binding(32, thread="threadIdx.x"):
        L[t] = A[t]
    for t in T.thread_binding(32, thread="threadIdx.x"):
        L[63 - t] = A[t] + 1.0
    for t in T.thread_binding(32, thread="threadIdx.x"):
        B[0, t] = L[t]
        B[1, t] = L[63 - t]
    for t in T.thread_binding(32, thread="threadIdx.x"):
        L[31 - t] = A[t] * 2.0
    for t in T.thread_binding(32, thread="threadIdx.x"):
        B[2, t] = L[31 - t]
