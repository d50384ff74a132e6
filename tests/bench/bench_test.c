/* The benchmarks and the kit's script, run from a shell. On the stand-in GPUs a kernel takes 8 ms, cublasGemmEx 6, the
 * best of cuBLASLt 4 and rocBLAS 2. */
#include "cli/shell.h"

#include <stdbool.h>
#include <stdio.h>
#include <string.h>

#define GEMM BUILD_DIR "/bench/bench-gemm "
#define WITH_STAND_INS "export LD_LIBRARY_PATH=$STAND_INS:$STAND_INS/../blas; "
#define FLOAT_GEMM WITH_STAND_INS "STAND_IN_GEMM='24 40 16 0 0' " GEMM "f16.py --size 24x40x16 "
#define INTEGER_GEMM WITH_STAND_INS "STAND_IN_GEMM='24 40 16 1 1' " GEMM "i8.py --size 24x40x16 "

static void write_gemm(const char *name, const char *input, const char *output, bool transposed, const char *operator)
{
    char text[1024];
    snprintf(text, sizeof(text),
             "@T.prim_func\n"
             "def gemm(a: T.handle, b: T.handle, c: T.handle):\n"
             "    m = T.int32()\n"
             "    n = T.int32()\n"
             "    k = T.int32()\n"
             "    A = T.match_buffer(a, (m, k), '%1$s')\n"
             "    B = T.match_buffer(b, (%3$s), '%1$s')\n"
             "    C = T.match_buffer(c, (m, n), '%2$s')\n"
             "    for i in T.thread_binding(m, thread='blockIdx.x'):\n"
             "        for j in T.thread_binding(n, thread='threadIdx.x'):\n"
             "            C[i, j] = T.Cast('%2$s', 0)\n"
             "            for r in range(k):\n"
             "                C[i, j] = C[i, j] %5$s T.Cast('%2$s', A[i, r]) * T.Cast('%2$s', B[%4$s])\n",
             input, output, transposed ? "n, k" : "k, n", transposed ? "j, r" : "r, j", operator);
    write_file(name, text, strlen(text));
}

static void write_gemms(void)
{
    write_gemm("f16.py", "float16", "float32", false, "+");
    write_gemm("f16_t.py", "float16", "float32", true, "+");
    write_gemm("i8.py", "int8", "int32", true, "+");
    write_gemm("negated.py", "float16", "float32", false, "-");
    write_gemm("f64.py", "float64", "float64", false, "+");
}

static const Expectation benchmarks[] = {
    {FLOAT_GEMM "--device cuda", 0, "f16.py for sm_90a on Stand-in GPU 0 (sm_90, CUDA 12.8); cuBLAS 13.1.2\n", NULL},
    {FLOAT_GEMM "--device cuda", 0, "24x40x16            3.84e-06  7.68e-06   0.50  cublasLtMatmul", NULL},
    {INTEGER_GEMM "--device cuda", 0, "0.50  cublasLtMatmul", NULL},
    {FLOAT_GEMM "--device hip", 0, "0.25  rocblas_gemm_ex", NULL},
    {INTEGER_GEMM "--device hip", 0, "0.25  rocblas_gemm_ex", NULL},

    {FLOAT_GEMM "--device cuda --peer ./absent.so", 0, "no cuBLAS (./absent.so: cannot open", NULL},
    {FLOAT_GEMM "--device cuda --peer librocblas.so.5", 0, "no cuBLAS (the library lacks cublasCreate_v2)", NULL},
    {FLOAT_GEMM "--device hip --peer ./absent.so", 0, "3.84e-06         -      -  checked", NULL},

    {"export STAND_IN_WRONG=kernel; " FLOAT_GEMM "--device cuda", 1, "-  FAIL: tirc is wrong in row 12", NULL},
    {"export STAND_IN_WRONG=kernel-value; " FLOAT_GEMM "--device hip", 1, "FAIL: tirc is wrong in row 12", NULL},
    {"export STAND_IN_WRONG=kernel-value; " INTEGER_GEMM "--device hip", 1, "FAIL: tirc is wrong in row 12", NULL},
    {"export STAND_IN_WRONG=peer; " FLOAT_GEMM "--device cuda", 1, "FAIL: cublasLtMatmul is wrong in row 12", NULL},
    {"export STAND_IN_WRONG=peer; " INTEGER_GEMM "--device hip", 1, "FAIL: rocblas_gemm_ex is wrong in row 12", NULL},

    {GEMM "f16.py --device sim --size 5x33x70", 0, "-      -  checked", NULL},
    {GEMM "f16_t.py --device sim --target gfx942 --size 5x33x70", 0, "-      -  checked", NULL},
    {GEMM "i8.py --device sim --size 5x33x70", 0, "-      -  checked", NULL},
    {GEMM "negated.py --device sim --size 5x33x70", 1, "FAIL: tirc is wrong in row 0", NULL},
    {GEMM "f64.py --device sim", 3, NULL, "f64.py is not a GEMM"},
    {GEMM "absent.py", 1, NULL, "absent.py: No such file"},
    {GEMM "f16.py --size 4x4", 2, NULL, "--size takes MxNxK"},
    {GEMM "f16.py --device tpu", 2, NULL, "there is no device `tpu`"},
    {BUILD_DIR "/bench/bench-compile " BUILD_DIR "/tirc $PWD f16.py sm_1", 1, "new process", "sm_1"},
};

TEST_EACH(benchmarks_check_compare_and_refuse, COUNT(benchmarks))
{
    write_gemms();
    expect(benchmarks[_i]);
}

/* Enters a kit of the built programs. `kernel FILE COMMENTS` adds f16.py to it, with small sizes. */
#define IN_KIT                                                                                                       \
    "mkdir -p 'a kit/bin' 'a kit/examples' 'a kit/kernels'; cd 'a kit'; cp " SOURCE_DIR "/bench/kit/run " SOURCE_DIR \
    "/bench/kit/workload-steps .; "                                                                                  \
    "ln -s " BUILD_DIR "/tirc " BUILD_DIR "/bench/bench-* " BUILD_DIR "/bench/kit-probe bin; "                       \
    "kernel() { printf \"$2# run: --set m=3 --set n=5 --set k=7\\n\" | cat - ../f16.py > $1; }; "

static const Expectation kits[] = {
    {IN_KIT "kernel kernels/two.py; sed s/gemm/other/ ../i8.py >> kernels/two.py; "
            "kernel examples/amd.py '# targets: gfx90a\\n'; "
            "./run --device sim --logs out > table && grep == out/tests.log | sort && tail -n 1 table",
     0,
     "== examples/amd.py gemm gfx90a\n== kernels/two.py gemm sm_80\n== kernels/two.py other sm_80\n"
     "3 kernels passed, 0 failures, 0 files",
     NULL},
    {IN_KIT "kernel kernels/a.py; echo 'def (' > kernels/b.py; ./run --device sim", 1, "1 kernels passed, 1 failures",
     NULL},
    {IN_KIT "./run --device sim", 1, "FAIL no kernel runs on sm_80", NULL},
    {IN_KIT "./run", 1, NULL, "There is no GPU to run on"},
    {IN_KIT "./run --device", 2, NULL, "usage"},
    /* The stand-in computes nothing here, so a check on it must fail. */
    {WITH_STAND_INS IN_KIT "kernel kernels/a.py '# targets: sm_75 sm_80 sm_100\\n'; "
                           "kernel kernels/b.py '# targets: gfx942\\n'; ./run | tail -n 2 | cut -d : -f 1",
     0, "FAIL kernels/a.py gemm sm_80\n0 kernels passed, 1 failures, 1 files are for other chips", NULL},
    /* All of NVIDIA's wheels are on the library path before the toolkit. */
    {IN_KIT "kernel kernels/a.py; rm bin/tirc; echo 'echo ${LD_LIBRARY_PATH%%/usr/local/cuda*}' > bin/tirc; "
            "chmod +x bin/tirc; mkdir -p nvidia/nvjitlink/lib; touch nvidia/__init__.py; "
            "LD_LIBRARY_PATH= PYTHONPATH=. ./run --device sim --only tests --logs out > table; cat out/tests.log",
     0, "/nvidia/nvjitlink/lib", NULL},
    /* A kernel that hangs. */
    {IN_KIT "kernel kernels/a.py; rm bin/tirc; echo '[ $1 != run ] || exec sleep 1000' > bin/tirc; chmod +x bin/tirc; "
            "./run --device sim --only tests --seconds 2",
     1, "FAIL kernels/a.py gemm sm_80: ", NULL},
};

#define TABLE "python3 -B " SOURCE_DIR "/bench/workloads/table.py --shapes tiny "
#define WORKLOAD(family, gemm) \
    WITH_STAND_INS TABLE family " --print > w.py; STAND_IN_GEMM='" gemm "' " BUILD_DIR "/bench/bench-workload w.py "
#define TRANSPOSED WORKLOAD("large", "64 72 80 2 0 1")
#define FLOAT8 WORKLOAD("fp8", "40 48 64 3 1 0")

static const Expectation workloads[] = {
    {TRANSPOSED "gemm 64 72 80 tn float16 float16", 0, "8000.00\t\t4000.00\tcublasLtMatmul\n", "cuBLAS 13.1.2"},
    {TRANSPOSED "--device hip like-gemm 8 9 10 tt bfloat16 bfloat16", 0, "\t2000.00\trocblas_gemm_ex\n", "rocBLAS"},
    {TRANSPOSED "copy", 0, "8000.00\t\t1000.00\tcopy\n", NULL},
    {TRANSPOSED "--tune 1 --records r none && test -s r", 0, "8000.00\t8000.00\t\t\n", "\"verdict\": \"timed\""},
    {FLOAT8 "gemm 40 48 64 nt float8_e4m3fn bfloat16", 0, "4000.00\tcublasLtMatmul\n", "cuBLAS"},
    {TRANSPOSED "like-gemm 40 48 64 nn float8_e4m3fn bfloat16", 0, "8000.00\t\t\t\n", "cuBLAS"},
    {"export STAND_IN_WRONG=kernel-value; " TRANSPOSED "gemm 64 72 80 tn float16 float16", 1, NULL,
     "tirc is wrong in row"},
    {"export STAND_IN_WRONG=kernel-value; " TRANSPOSED "none", 1, NULL, "tirc is wrong: C["},
    {"export STAND_IN_WRONG=kernel; " TRANSPOSED "none", 1, NULL, "of C unwritten"},
    {"export STAND_IN_WRONG=peer; " TRANSPOSED "like-gemm 8 9 10 nt float16 float16", 1, NULL,
     "cublasLtMatmul is wrong"},
    {TRANSPOSED "gemm 64 72 80 tn float64 float16", 2, NULL, "usage"},
};

TEST_EACH(workloads_are_checked_and_timed_beside_their_peers, COUNT(workloads))
{
    expect(workloads[_i]);
}

/* In place of the programs: `a` fails its check, `b` is at its goal, and `c` below it until it is tuned. */
#define WITH_WORKLOADS                                                                                               \
    IN_KIT "mkdir -p workloads/tiny; rm bin/tirc bin/bench-workload; "                                               \
           "for w in a b c; do printf '# family: f\\n# goal: 2\\n# peer: copy\\n' > workloads/tiny/00-$w.py; done; " \
           "echo 'case $2 in *-a.py) exit 1; esac' > bin/tirc; "                                                     \
           "printf '%s\\n' 'case $* in *-b.py*) t=5:;; *--tune*) t=20:10;; *) t=20:; esac' "                         \
           "'echo $t:10:copy | tr : \"\\t\"' > bin/bench-workload; chmod +x bin/tirc bin/bench-workload; "

static const Expectation workload_steps[] = {
    {WITH_WORKLOADS "./run --device sim --only tests,ratios,tuning", 1,
     "|---|\n| b | copy | 10 | 5 | 2.00 |  |  | 2 |\n| c | copy | 10 | 20 | 0.50 | 10 | 1.00 | 2 |\n"
     "f beside copy: geometric mean 1.00 of 2, untuned\nFAIL workload a: \n2 kernels passed, 1 failures",
     NULL},
    {WITH_WORKLOADS
     "./run --device sim --only ratios --match b --match c --logs one > table; "
     "./run --device sim --only tuning --worst-first one/times.tsv --logs two > table; cut -f 1 two/times.tsv",
     0, "c\nb\na\n", NULL},
    {WITH_WORKLOADS "./run --device sim --only ratios --seconds 1", 0, "3 timings were left out", NULL},
    {WITH_WORKLOADS "./run --device sim --match d", 2, NULL, "No workload matches d."},
};

TEST_EACH(the_kit_times_what_passed_and_the_worst_first, COUNT(workload_steps))
{
    expect(workload_steps[_i]);
}

TEST_EACH(the_kit_reports_what_it_ran, COUNT(kits))
{
    write_gemms();
    expect(kits[_i]);
}

#define MAKE_PROBES BUILD_DIR "/bench/make-probes "
#define ONE_PROBE MAKE_PROBES "write all sm_61 && mkdir probes && mv all/nvvm.idp4a.s.s probes && "

/* Moves the first result of an approximate probe by so many ulps, in the direction that changes one byte. */
#define NUDGED(ulps)                                                            \
    "f=all/amdgcn.rcp.f32/gfx906.output; byte=$(od -An -tu1 -j8192 -N1 $f); "   \
    "printf \"\\\\$(printf %o $((byte < 128 ? byte + " #ulps " : byte - " #ulps \
    ")))\" | dd of=$f bs=1 seek=8192 conv=notrunc status=none; "
#ifdef PTXAS
#define ASSEMBLED "for code in all/*/*.code; do " PTXAS " -O0 -arch sm_90a $code -o cubin || exit; done; "
#else
#define ASSEMBLED ""
#endif

static const Expectation probes[] = {
    {WITH_STAND_INS MAKE_PROBES
     "write all sm_90a; " ASSEMBLED "mkdir probes; mv all/*tensor* probes; " BUILD_DIR
     "/bench/kit-forms cuda sm_90a probes recording > log; grep -c 'differs from the simulator' log",
     0, "9\n", "not to be trusted"},
    {MAKE_PROBES "write all gfx906; " NUDGED(1) MAKE_PROBES "replay all", 0, "The simulator agrees with", NULL},
    {MAKE_PROBES "write all gfx906; " NUDGED(2) MAKE_PROBES "replay all", 1, "amdgcn.rcp.f32 on gfx906 differs",
     "probes agree"},
    /* The stand-in computes nothing here, so the probe must fail, and so must the replay of its recording. */
    {WITH_STAND_INS ONE_PROBE BUILD_DIR "/bench/kit-forms cuda sm_61 probes recording", 1,
     "0 of 1 instruction forms on sm_61 agree", "not to be trusted"},
    {WITH_STAND_INS ONE_PROBE BUILD_DIR "/bench/kit-forms cuda sm_61 probes recording > log; " MAKE_PROBES
                                        "replay recording",
     1, "nvvm.idp4a.s.s on sm_61 differs from the simulator, first in byte 0 of thread 0's result", "0 of 1 probes"},
};

TEST_EACH(probes_compare_a_chip_with_the_simulator, COUNT(probes))
{
    expect(probes[_i]);
}
