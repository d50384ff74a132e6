#include "shell.h"

#define MATMUL " " SOURCE_DIR "/examples/schedule/matmul.py "
#define GUIDE " --schedule " SOURCE_DIR "/examples/schedule/tensor_cores.py "
#define TRACE(lines) "printf '%s\\n' 'i, j, k = sch.get_loops(\"C\")' " lines " >t.py && "

static const Expectation scheduling[] = {
    {"tirc run" MATMUL GUIDE "--device sim --check --set m=9 --set n=70 --set k=33", 0, "check passed", NULL},
    {"tirc compile" MATMUL GUIDE "--set m=64 --set n=64 --set k=64", 0, "wmma.mma.sync", NULL},
    {"tirc compile" MATMUL GUIDE "--emit trace >t.py && tirc compile" MATMUL "--schedule - --emit tir <t.py >a.py &&"
     "tirc compile" MATMUL GUIDE "--emit tir | cmp - a.py",
     0, NULL, NULL},
    {TRACE("'sch.sample_categorical([7, 9], [0, 1])'") "tirc compile" MATMUL "--schedule t.py --seed 3 --emit trace", 0,
     "v3 = sch.sample_categorical(candidates=[7, 9], probs=[0, 1], decision=1)", NULL},
    {TRACE("'sch.vectorize(k)'") "tirc compile" MATMUL "--schedule t.py", 1, NULL,
     "t.py:2:1: error: vectorize: the loop 'r' carries the reduction of block \"C\" into 'C'\nsch.vectorize(k)\n^"},
    {TRACE("'sch.bind(i, \"blockIdx.x\")' 'sch.cache_write(\"C\", 0, \"local\")'") "tirc compile" MATMUL
                                                                                   "--schedule t.py",
     1, NULL, "t.py:2:1: error: block \"C\" and block \"C_local\" are in different kernels"},
    {TRACE("'for x in [i, j]:' ' sch.unroll(x)'") "tirc compile" MATMUL "--schedule t.py", 1, NULL, "t.py:2:"},
    {"echo >t.py && tirc compile" MATMUL "--schedule t.py", 1, NULL, "t.py: error: the trace is empty"},
    {"tirc compile" MATMUL "--schedule missing.py", 1, NULL, "missing.py"},
    {"tirc compile - --schedule -", 2, NULL, "cannot both be standard input"},
    {"tirc compile k.py --seed 1", 2, NULL, "--seed needs --schedule"},
    {"tirc compile k.py --schedule k.py --seed -1", 2, NULL, "whole number"},
};

TEST_EACH(traces_are_replayed, COUNT(scheduling))
{
    expect(scheduling[_i]);
}
