#include "shell.h"

#define AXPY " k.py --func axpy "
#define ON_STAND_IN "STAND_IN_GEMM='4 4 8 1 0' LD_LIBRARY_PATH=$STAND_INS "

static const Expectation usage[] = {
    {"tirc --help", 0, "tirc compile FILE", NULL},
    {"tirc run --help", 0, "--check", NULL},
    {"tirc --version", 0, "tirc 0.", NULL},
    {"tirc targets", 0, "\ngfx942    AMD        64", NULL},
    {"tirc", 2, NULL, "a command is needed"},
    {"tirc polish k.py", 2, NULL, "no command `polish`"},
    {"tirc compile", 2, NULL, "needs a FILE"},
    {"tirc compile k.py k.py", 2, NULL, "one argument too many"},
    {"tirc compile k.py --fast", 2, NULL, "no option --fast"},
    {"tirc compile k.py -x", 2, NULL, "no option -x"},
    {"tirc compile k.py --func", 2, NULL, "--func needs a value"},
    {"tirc compile k.py --check", 2, NULL, "`compile` does not take --check"},
    {"tirc run k.py --check=yes", 2, NULL, "--check takes no value"},
    {"tirc compile k.py --emit cubin", 2, NULL, "choose from tir, lowered, ll, ptx, asm, hsaco"},
    {"tirc compile k.py --target sm_5", 2, NULL, "the targets are sm_61, "},
    {"tirc compile" AXPY "--target gfx942 --emit ptx", 2, NULL, "PTX is for NVIDIA"},
    {"tirc run k.py --device tpu", 2, NULL, "no device `tpu`"},
    {"tirc run k.py --set n", 2, NULL, "NAME=VALUE"},
    {"tirc run k.py --set n=1,5", 2, NULL, "decimal number"},
    {"tirc run k.py --set n=1e999", 2, NULL, "decimal number"},
    {"tirc run k.py --set n=1 --set n=2", 2, NULL, "names n twice"},
    {"tirc run k.py --in a.npy", 2, NULL, "BUFFER=FILE"},
};

TEST_EACH(usage_is_checked, COUNT(usage))
{
    expect(usage[_i]);
}

static const Expectation compiling[] = {
    {"tirc compile" AXPY, 0, ".target sm_80", NULL},
    {"tirc compile - --func Views.transpose --target gfx942 <k.py", 0, "s_endpgm", NULL},
    {"tirc compile" AXPY "--target gfx1100 --emit hsaco", 0, "\177ELF", NULL},
    {"tirc compile" AXPY "--emit tir --set n=96", 0, "(96,)", NULL},
    {"tirc compile" AXPY "--emit tir --set alpha=-2.5", 0, "-2.5", NULL},
    {"tirc compile k.py --func too_wide --emit tir", 0, "def too_wide", NULL},
    {"tirc compile k.py --func too_wide", 1, NULL, "2048"},
    {"tirc compile k.py", 1, NULL, "two_steps"},
    {"tirc compile absent.py", 1, NULL, "absent.py: error: cannot read it: No such file"},
    {"truncate -s 256M big && tirc compile big", 1, NULL, "it is too large"},
    {"tirc compile /dev/zero", 1, NULL, "it is too large"},
    {"tirc run k.py --func two_steps --set n=1000000000 --device sim", 1, NULL, "without a GPU they may take 8"},
    {"tirc compile .", 1, NULL, "Is a directory"},
    {"tirc compile" AXPY "--set m=1", 1, NULL, "named m"},
    {"tirc explain k.py --func two_steps --set n=100", 0, "  grid          100 x 1 x 1\n  block         8 x 1 x 1\n",
     NULL},
    {"tirc explain k.py --func two_steps --set n=100", 0, "Doubled: 3200 bytes", NULL},
    {"tirc explain k.py --func two_steps --set n=0", 0, "launches nothing", NULL},
    {"tirc explain k.py --func two_steps --set n=8 --json", 0, "\"workspace_bytes\": 256", NULL},
    {"tirc explain k.py --func two_steps", 0, "--set NAME=VALUE can give n.\n", NULL},
    {"tirc explain k.py --func two_steps", 0, "  grid          (min(n", NULL},
    {"tirc explain k.py --func two_steps --json", 0, "\"workspace_bytes\": null", NULL},
    {"tirc compile" AXPY "--choose 'Y.map: threads=64'", 1, NULL, "no decision `Y.map`: the planner decides nothing"},
    {"tirc compile" AXPY "--choose threads=64", 2, NULL, "--choose takes 'DECISION: SETTINGS'"},
    {"tirc explain k.py --func two_steps --set n=8 --target gfx942 | grep -c 'registers  *[1-9].*, 0 bytes spilled'", 0,
     "2\n", NULL},
    {"t=$(command -v tirc); PATH=/nowhere $t explain k.py --func two_steps --set n=8", 0, "registers     unknown",
     NULL},
    {"tirc explain k.py --func unscheduled", 0, "family        ", NULL},
};

TEST_EACH(functions_are_compiled_and_explained, COUNT(compiling))
{
    expect(compiling[_i]);
}

TEST(each_of_many_kernels_is_simulated)
{
    expect((Expectation){"{ echo '@T.prim_func'; echo 'def f(A: T.Buffer(8, \"int32\")):'; for n in $(seq 40); do"
                         " echo \" for i in T.thread_binding(8, thread='blockIdx.x'): A[i] = A[i] % 1000 * 3 + $n\";"
                         " done; } >f.py; tirc run f.py --device sim --check",
                         0, "check passed: all 8", NULL});
}

TEST(an_error_does_not_pass_on_control_codes)
{
    const char *source = "@T.prim_func\ndef f(A: T.Buffer(4, '\\x1b[2J')): pass\n";
    write_file("f.py", source, strlen(source));
    expect((Expectation){"tirc compile f.py", 1, NULL, "the type \"?[2J\" is not supported"});
}

TEST(an_error_shows_its_line_with_a_caret)
{
    static const char source[] = "\xEF\xBB\xBF@T.prim_func\r\ndef f(A: T.Buffer((4,), 'int32')):\r\n"
                                 "\twith T.block('\xC3\xA9'): A[0] = nobody\r\n";
    write_file("f.py", source, sizeof source - 1);
    expect((Expectation){"tirc compile f.py", 1, NULL, "f.py:3:28: error: "});
    expect((Expectation){"tirc compile f.py", 1, NULL, "A[0] = nobody\n\t                          ^\n"});
}

static const Expectation running[] = {
    {"tirc run k.py --func two_steps --set n=100 --counts | tr -s ' '", 0, "total 200 0 200 6400 0 100 100%\n", NULL},
    {"tirc run k.py --func two_steps --set n=100 --blocks 4 | tr -s ' '", 0, "total 200 0 200 6400 0 100 100%\n", NULL},
    {"tirc run k.py --func two_steps --set n=100 --blocks 4 --json", 0, "\"simulated_blocks\": 4,", NULL},
    {"tirc run k.py --func two_steps --set n=100 --device sim --json", 0, "\"global_bytes_used\": 6400,", NULL},
    {"tirc run k.py --func two_steps --set n=100 --blocks 4 --check", 2, NULL, "cannot go with --check or --out"},
    {"tirc run k.py --func two_steps --set n=100 --blocks -4", 2, NULL, "--blocks takes a whole number above 0"},
    {"tirc run k.py --func two_steps --set n=100 --counts --device ref", 2, NULL, "need the simulator"},
    {"tirc run" AXPY "--set n=70 --set alpha=2 --check", 0, "check passed: all 70 output", "sm_80 code on sim"},
    {"tirc run k.py --func two_steps --set n=3 --device sim --target gfx942 --check --json", 0,
     "\"verdict\": \"passed\"", NULL},
    {"tirc run k.py --func too_wide --device ref --check", 0, "check passed", NULL},
    {"tirc run k.py --func transpose --set pitch=7 --device sim --check", 0, "check passed", NULL},
    {"tirc run" AXPY "--set n=0 --set alpha=2 --device sim", 0, NULL, NULL},
    {"tirc run" AXPY "--set alpha=2 --device sim", 1, NULL, "n has no value"},
    {"tirc run" AXPY "--set n=4 --device sim", 1, NULL, "alpha was given no value"},
    {"tirc run" AXPY "--set n=-4 --device ref", 1, NULL, "X has the negative extent -4"},
    {"tirc run" AXPY "--out Z=z.npy --device ref", 1, NULL, "--out Z: axpy has no such buffer; it has X, Y"},
    {"tirc run" AXPY "--device cuda", 1, NULL, "tirc: error: "},
    {"tirc run k.py --func explicit_barrier --device sim", 0, NULL, NULL},
    {"tirc run k.py --func explicit_barrier --device sim --check", 1, NULL, "cannot run or judge"},
    {"tirc run k.py --func explicit_barrier --device ref", 1, NULL, "no serial meaning"},
    {"tirc bench k.py --func matmul", 1, NULL, "needs a GPU"},
    {"tirc bench k.py --func matmul --device sim", 1, NULL, "needs a GPU"},
    {ON_STAND_IN "tirc run k.py --func matmul --check", 0, "check passed", "code on cuda"},
    {ON_STAND_IN "tirc run k.py --func matmul --check --target gfx942", 0, "check passed", "code on hip"},
    {ON_STAND_IN "tirc run k.py --func matmul --target gfx1100", 0, NULL, "code on sim"},
    {ON_STAND_IN "tirc run k.py --func matmul --target gfx1100 --device hip", 1, NULL, "cannot run code for gfx1100"},
    {ON_STAND_IN "tirc bench k.py --func matmul --device cuda", 0, "us a call (the median of 21", NULL},
    {ON_STAND_IN "tirc bench k.py --func matmul --device hip --json", 0, "\"median_seconds\"", NULL},
    {ON_STAND_IN "STAND_IN_WRONG=kernel tirc bench k.py --func matmul --device cuda", 1, "check FAILED: 1 wrong", NULL},
    {ON_STAND_IN "STAND_IN_WRONG=kernel tirc run k.py --func matmul --device cuda --check --out C=c.npy || "
                 "test -e c.npy",
     1, "check FAILED", NULL},
};

TEST_EACH(functions_are_run_checked_and_timed, COUNT(running))
{
    expect(running[_i]);
}

#define PRINT "tirc compile" AXPY "--emit tir "
#define TWO_OUTPUTS "tirc run k.py --func unscheduled --device ref --out A=old --out Sum="

static const Expectation writing[] = {
    {PRINT "-o new && cat new", 0, "def axpy", NULL},
    {"umask 027; " PRINT "-o new && stat -c %a new", 0, "640", NULL},
    {"chmod 751 old; " PRINT "-o old && grep -q axpy old && stat -c %a old", 0, "751", NULL},
    {"ln -s old link; " PRINT "-o link && test -L link && cat old", 0, "def axpy", NULL},
    {PRINT "-o /dev/stdout | cat", 0, "def axpy", NULL},
    {PRINT "-o /dev/stdout >>old && cat old", 0, "precious\n", NULL},
    {"mkfifo pipe; cat pipe & " PRINT "-o pipe; wait", 0, "def axpy", NULL},
    {"tirc compile k.py --func too_wide -o old || cat old", 0, "precious", "error"},
    {"(ulimit -f 1; tirc compile k.py --func two_steps -o old) || cat old", 0, "precious", "old: error: cannot write"},
    {TWO_OUTPUTS "absent/sum.npy || cat old", 0, "precious", "absent/sum.npy: error: cannot write it: No such file"},
    {TWO_OUTPUTS "/dev/full || cat old", 0, "precious", "No space left"},
    {TWO_OUTPUTS "- --check", 0, "NUMPY", "check passed"},
    {PRINT "-o .", 1, NULL, "Is a directory"},
    {PRINT ">/dev/full", 1, NULL, "cannot write to standard output"},
    {"tirc targets >/dev/full", 1, NULL, "cannot write to standard output"},
};

TEST_EACH(outputs_are_written_whole_or_not_at_all, COUNT(writing))
{
    write_file("old", "precious\n", 9);
    expect(writing[_i]);
    expect((Expectation){"ls -A | grep tirc-", 1, NULL, NULL});
}
