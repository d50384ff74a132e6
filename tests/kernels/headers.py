# Extents and guards that read what the block inside them writes.
from tvm.script import tir as T


@T.prim_func
def terms_counted_by_the_old_sum(A: T.Buffer((32, 8), "int32"), S: T.Buffer((32,), "int32")):
    for i in T.thread_binding(32, thread="threadIdx.x"):
        for k in range((S[i] & 3) + 2):
            with T.block("S"):
                vi = T.axis.spatial(32, i)
                vk = T.axis.reduce(8, k)
                with T.init():
                    S[vi] = 0
                S[vi] += A[vi, vk]


@T.prim_func
def sum_guarded_by_itself(A: T.Buffer((32, 8), "int32"), S: T.Buffer((32,), "int32")):
    for i in T.thread_binding(32, thread="threadIdx.x"):
        for k in range(8):
            with T.block("S"):
                vi, vk = T.axis.remap("SR", [i, k])
                T.where(S[i] > 0)
                with T.init():
                    S[vi] = 0
                S[vi] += (A[vi, vk] & 7) + 1


@T.prim_func
def fetch_over_its_own_length(B: T.Buffer((256,), "int32"), C: T.Buffer((32,), "int32")):
    for b in T.thread_binding(1, thread="blockIdx.x"):
        for i in range((B[0] & 63) + 100):
            with T.block("B"):
                vi = T.axis.spatial(256, i)
                T.block_attr({"meta_schedule.cooperative_fetch": 1})
                B[vi] = 0
        for t in T.thread_binding(32, thread="threadIdx.x"):
            C[t] = 0


@T.prim_func
def dot_product_guarded_by_itself(A: T.Buffer((32, 4), "int8"), B: T.Buffer((4,), "int8"), S: T.Buffer((32,), "int32")):
    for i in T.thread_binding(32, thread="threadIdx.x"):
        S[i] = 0
        with T.tile.mma(group="thread"):
            for k in range(4):
                if S[i] <= 0:
                    S[i] = S[i] + T.Cast("int32", A[i, k]) * T.Cast("int32", B[k])
