#include "clocked.h"

#include "cli/shell.h"

#include <malloc.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define TWICE(name, extent)                                                                     \
    "@T.prim_func\n"                                                                            \
    "def " name "(X: T.Buffer((" extent ",), 'int32'), Y: T.Buffer((" extent ",), 'int32')):\n" \
    "    for i in range(" extent "):\n"                                                         \
    "        with T.block('Y'):\n"                                                              \
    "            v = T.axis.remap('S', [i])\n"                                                  \
    "            Y[v] = X[v] * 2\n"

static const char twice[] = TWICE("twice", "4096");

/* Rows that vectors do not divide have a kernel of their own. */
static const char biased[] = "@T.prim_func\n"
                             "def biased(x: T.handle, b: T.handle, y: T.handle):\n"
                             "    n = T.int64()\n"
                             "    X = T.match_buffer(x, (8, n), 'int32')\n"
                             "    B = T.match_buffer(b, (n,), 'int32')\n"
                             "    Y = T.match_buffer(y, (8, n), 'int32')\n"
                             "    for i, j in T.grid(8, n):\n"
                             "        with T.block('Y'):\n"
                             "            r, c = T.axis.remap('SS', [i, j])\n"
                             "            Y[r, c] = X[r, c] + B[c]\n";

/* The first draw has too many threads. */
static const char trace[] =
    "i, = sch.get_loops('Y')\n"
    "threads = sch.sample_categorical([2048, 32, 64, 128], [0.25, 0.25, 0.25, 0.25], decision=0)\n"
    "block, thread = sch.split(i, [None, threads])\n"
    "sch.bind(block, 'blockIdx.x')\n"
    "sch.bind(thread, 'threadIdx.x')\n";

/* Makes a size that the model does not choose the fastest, and gives it. */
static int favour_other_threads(const char *source, int n)
{
    return clock_setting.favourite_threads = planned_threads(source, NULL, n) == 512 ? 256 : 512;
}

static double number_in(const json_t *object, const char *key)
{
    return json_number_value(json_object_get(object, key));
}

static bool stop_after(void *count, const tirc_tune_progress *progress)
{
    return progress->tried < *(size_t *)count;
}

static bool stop_at_a_gain(void *data, const tirc_tune_progress *progress)
{
    (void)data;
    return progress->best_seconds >= progress->untuned_seconds * 0.99;
}

static const tirc_tune_options until_a_gain = {sizeof until_a_gain, 1e4, 1, .progress = stop_at_a_gain};

TEST(the_fastest_candidate_is_recorded_for_that_function_and_target)
{
    int untuned = planned_threads(twice, NULL, 0), favourite = favour_other_threads(twice, 0);
    const json_t *report = tuned(twice, NULL, 0, NULL);
    const json_t *trials = json_object_get(report, "trials");
    const json_t *candidates = json_object_get(json_array_get(json_object_get(report, "decisions"), 0), "candidates");
    ck_assert(json_is_true(json_object_get(report, "is_complete")));
    ck_assert_uint_eq(count_verdicts(report, "timed"), json_array_size(candidates));
    for (size_t i = 1; i < json_array_size(trials); i++)
        ck_assert_double_eq(number_in(json_array_get(trials, i), "predicted_seconds"),
                            number_in(json_array_get(candidates, i), "predicted_seconds"));
    ck_assert_double_eq_tol(number_in(json_object_get(report, "best"), "seconds"), 1e-3, 1e-9);
    ck_assert_double_ge(number_in(report, "untuned_seconds"), 1.99e-3);
    ck_assert_int_eq(clock_setting.copies, 0);

    ck_assert_int_eq(planned_threads(twice, NULL, 0), favourite);
    ck_assert_int_eq(planned_threads("# moved down\n" TWICE("twice", "4096"), NULL, 0), favourite);
    ck_assert_int_eq(planned_threads(TWICE("other", "4096"), NULL, 0), untuned);
    const tirc_compile_options others[] = {
        {.records = "off"}, {.target = "sm_86"}, {.choices = "Y.map: threads=128 vectors=1"}};
    for (size_t i = 0; i < COUNT(others); i++) {
        tirc_module *module = compile_with(twice, NULL, others[i]);
        ck_assert_int_ne(threads_of(module, 0), favourite);
        tirc_module_free(module);
    }
}

TEST(a_wrong_candidate_never_counts_however_fast)
{
    clock_setting.idle_threads = favour_other_threads(twice, 0);
    ck_assert_int_gt(count_verdicts(tuned(twice, NULL, 0, NULL), "wrong"), 0);
    ck_assert_int_ne(planned_threads(twice, NULL, 0), clock_setting.idle_threads);
}

TEST(a_right_candidate_replaces_a_wrong_choice_of_the_model)
{
    clock_setting.favourite_threads = clock_setting.idle_threads = planned_threads(twice, NULL, 0);
    ck_assert(json_is_null(json_object_get(tuned(twice, NULL, 0, NULL), "untuned_seconds")));
    ck_assert_int_ne(planned_threads(twice, NULL, 0), clock_setting.idle_threads);
}

static void expect_tuning_to_fail(const char *source, tirc_status status, const char *words)
{
    tirc_module *module = compile_with(source, NULL, (tirc_compile_options){0});
    tirc_device *device = open_clocked();
    char *text = NULL;
    FAILS(status, words, tirc_tune, module, device, NULL,
          &(tirc_tune_options){sizeof(tirc_tune_options), .progress = stop_after, .progress_data = &(size_t){2}},
          &text);
    tirc_device_close(device);
    tirc_module_free(module);
}

TEST(what_cannot_be_checked_is_not_tuned)
{
    favour_other_threads(twice, 0);
    expect_tuning_to_fail(biased, TIRC_ERROR_ARGUMENT, "n has no value");
    clock_setting.idle_threads = -1;
    expect_tuning_to_fail(twice, TIRC_ERROR_DEVICE, "no candidate gave the right results; the first: Y[0] is ");
    ck_assert_int_eq(planned_threads(twice, NULL, 0) == clock_setting.favourite_threads, false);
}

static bool die_at_a_gain(void *data, const tirc_tune_progress *progress)
{
    return stop_at_a_gain(data, progress) || raise(SIGKILL);
}

TEST(a_killed_run_keeps_its_gains_and_a_short_one_does_not_undo_them)
{
    clock_setting.favourite_threads = planned_threads(twice, NULL, 0) == 128 ? 256 : 128;
    int untuned = planned_threads(twice, NULL, 0), status = 0;
    pid_t child = fork();
    if (child == 0)
        tuned(twice, NULL, 0, &(tirc_tune_options){sizeof(tirc_tune_options), 1e4, 1, .progress = die_at_a_gain});
    ck_assert(waitpid(child, &status, 0) == child && WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    int gained = planned_threads(twice, NULL, 0);
    ck_assert_int_ne(gained, untuned);

    const json_t *report = tuned(twice, NULL, 0, &(tirc_tune_options){sizeof(tirc_tune_options), .seconds = 1e-9});
    ck_assert(json_is_false(json_object_get(report, "is_complete")));
    ck_assert_int_eq(count_verdicts(report, "timed"), 2);
    ck_assert_int_eq(planned_threads(twice, NULL, 0), gained);
    ck_assert_int_eq(query("SELECT count(*) FROM records"), 1);
}

TEST(given_data_is_used_and_not_written)
{
    static const char gather[] =
        "@T.prim_func\n"
        "def gather(At: T.Buffer((4,), 'int32'), X: T.Buffer((4,), 'int32'), Y: T.Buffer((4,), 'int32')):\n"
        "    for i in range(4):\n"
        "        with T.block('Y'):\n"
        "            v = T.axis.remap('S', [i])\n"
        "            Y[v] = X[At[v]]\n";
    clock_setting.favourite_threads = 128;
    tirc_module *module = compile_with(gather, NULL, (tirc_compile_options){0});
    tirc_device *device = open_clocked();
    int32_t at[] = {3, 2, 1, 0}, y[] = {7, 7, 7, 7};
    tirc_call call =
        CALL(tirc_tensor(&HOST_TENSOR(at, INT32, 4)), {TIRC_ARG_NONE, {NULL}}, tirc_tensor(&HOST_TENSOR(y, INT32, 4)));
    tirc_tune_options briefly = {sizeof briefly, .seconds = 1e-9};
    char *text = NULL;
    OK(tirc_tune, module, device, &call, &briefly, &text);
    ck_assert(y[0] == 7 && y[3] == 7);
    tirc_free(text);
    at[2] = 9;
    FAILS(TIRC_ERROR_SOURCE, "X[9]", tirc_tune, module, device, &call, &briefly, &text);
    tirc_device_close(device);
    tirc_module_free(module);
}

TEST(short_kernels_wait_behind_copies)
{
    clock_setting.unit_seconds = 3e-6;
    favour_other_threads(twice, 0);
    tuned(twice, NULL, 0, &(tirc_tune_options){sizeof(tirc_tune_options), .seconds = 1e-9});
    ck_assert_int_gt(clock_setting.copies, 0);
}

static int threads_with_constant(int n, const char *records)
{
    tirc_setting constant = {"n", tirc_int(n)};
    tirc_module *module = compile_with(
        biased, NULL, (tirc_compile_options){.constants = &constant, .constant_count = 1, .records = records});
    int threads = threads_of(module, 0);
    tirc_module_free(module);
    return threads;
}

TEST(each_variant_keeps_the_record_of_its_own_sizes)
{
    enum { EVEN = 512, ODD = 511 };
    int for_even = favour_other_threads(biased, EVEN);
    const json_t *report = tuned(biased, NULL, EVEN, NULL);
    ck_assert_uint_eq(json_array_size(json_object_get(report, "decisions")), 1);
    ck_assert_int_eq(planned_threads(biased, NULL, EVEN), for_even);
    ck_assert_int_eq(planned_threads(biased, NULL, EVEN / 2), for_even);

    int for_odd = clock_setting.favourite_threads = for_even == 256 ? 512 : 256;
    tuned(biased, NULL, ODD, NULL);
    ck_assert_int_eq(planned_threads(biased, NULL, ODD), for_odd);
    ck_assert_int_eq(planned_threads(biased, NULL, EVEN), for_even);
    ck_assert_int_eq(threads_with_constant(EVEN, RECORDS), for_even);
    ck_assert_int_eq(threads_with_constant(ODD, RECORDS), for_odd);
    ck_assert_int_ne(threads_with_constant(ODD, "off"), for_odd);
    ck_assert_int_eq(threads_with_constant(EVEN / 2, RECORDS), threads_with_constant(EVEN / 2, "off"));
}

TEST(a_trace_takes_its_best_samples)
{
    clock_setting.favourite_threads = 64;
    const json_t *report = tuned(twice, trace, 0, NULL);
    ck_assert(json_is_true(json_object_get(report, "is_complete")));
    ck_assert_int_eq(count_verdicts(report, "refused"), 1);
    ck_assert_int_eq(count_verdicts(report, "timed"), 3);
    ck_assert_int_eq(planned_threads(twice, trace, 0), 64);

    tirc_module *module = compile_with(twice, trace, (tirc_compile_options){0});
    char *printed = NULL;
    OK(tirc_emit, module, TIRC_FORMAT_TRACE, &printed, NULL);
    char *decision = strstr(printed, "decision=2");
    ck_assert_ptr_nonnull(decision);
    decision[strlen("decision=")] = '1';
    ck_assert_int_eq(planned_threads(twice, printed, 0), 32);
    tirc_free(printed);
    tirc_module_free(module);

    query("UPDATE records SET trace = 'sch.no_longer()'");
    module = compile_with(twice, trace, (tirc_compile_options){0});
    FAILS(TIRC_ERROR_SOURCE, "2048", tirc_explain, module, NULL, &printed);
    tirc_module_free(module);
}

static char *code_by_cache(bool is_expected_there)
{
    tirc_module *module = compile_with(twice, NULL, (tirc_compile_options){.cache_folder = "cache"});
    char *code = NULL;
    OK(tirc_emit, module, TIRC_FORMAT_ASM, &code, NULL);
    ck_assert_int_eq(tirc_module_describe(module)->is_from_cache, is_expected_there);
    tirc_module_free(module);
    return code;
}

static const char *const edits_of_a_trace[] = {
    "UPDATE records SET trace = rtrim(trace, char(10))",
    "UPDATE records SET trace = replace(trace, ', decision=', ', ')",
    "UPDATE records SET trace = 'sch.bind(sch.split(sch.get_loops(\"Y\")[0], [None, 64])[1], \"threadIdx.x\")'",
};

TEST_EACH(a_search_goes_on_from_a_trace_that_was_edited, COUNT(edits_of_a_trace))
{
    clock_setting.favourite_threads = 64;
    tuned(twice, trace, 0, NULL);
    query(edits_of_a_trace[_i]);
    ck_assert_int_gt(count_verdicts(tuned(twice, trace, 0, NULL), "timed"), 0);
    ck_assert_int_eq(planned_threads(twice, trace, 0), 64);
}

static void *tune_deep_function(void *source)
{
    tirc_tune_options options = {sizeof options, 1e4, 1, .progress = stop_after, .progress_data = &(size_t){1}};
    ck_assert_int_eq(count_verdicts(tuned(source, NULL, 0, &options), "timed"), 1);
    return NULL;
}

TEST(a_deep_function_is_tuned_on_a_small_stack)
{
    enum { TERMS = 950 };
    static char source[16 * TERMS + 256];
    int length = sprintf(source, "@T.prim_func\ndef deep(X: T.Buffer((32,), 'int32'), Y: T.Buffer((32,), 'int32')):\n"
                                 "    for i in range(32): Y[i] = X[i]");
    for (int i = 0; i < TERMS; i++)
        length += sprintf(source + length, " ^ X[i] + %d", i);
    clock_setting.favourite_threads = 32;
    run_confined(tune_deep_function, source);
}

TEST(the_cache_follows_the_records)
{
    unsetenv("TIRC_CACHE");
    favour_other_threads(twice, 0);
    char *before = code_by_cache(false);
    tuned(TWICE("other", "4096"), NULL, 0, &until_a_gain);
    tirc_free(code_by_cache(true));
    tuned(twice, NULL, 0, &until_a_gain);
    char *after = code_by_cache(false), *again = code_by_cache(true);
    ck_assert_str_ne(before, after);
    ck_assert_str_eq(after, again);
    tirc_free(before);
    tirc_free(after);
    tirc_free(again);
}

TEST(a_failed_compilation_names_its_file_where_a_file_of_records_exists)
{
    static const char wrong[] = "@T.prim_func\ndef f(:";
    mallopt(M_PERTURB, '?'); /* the module is freed by then */
    tirc_compile_options options = {sizeof options, .file = "wrong.py", .target = "sm_80", .records = "/dev/null"};
    tirc_module *module = NULL;
    FAILS(TIRC_ERROR_SOURCE, "expected", tirc_compile, wrong, strlen(wrong), &options, &module);
    ck_assert_str_eq(error.file, "wrong.py");
}

/* The file of release 0.1.0, which every later one must read. Its function is not printed as today's printer would. */
#define FIRST_FORMAT                                                                                               \
    "PRAGMA application_id = 1953067619; PRAGMA user_version = 1;"                                                 \
    "CREATE TABLE records (id INTEGER PRIMARY KEY, signature TEXT, target TEXT, chip TEXT, function TEXT,"         \
    " given_trace TEXT, constants TEXT, sizes TEXT, choices TEXT, trace TEXT, seconds REAL, untuned_seconds REAL," \
    " release TEXT, made TEXT);"                                                                                   \
    "INSERT INTO records VALUES (1, 'twice int32[4096] int32[4096]', 'sm_80', 'A chip', replace(\"" TWICE(         \
        "twice",                                                                                                   \
        "4096") "\", '* 2', '*2'), '', '{}', '{}', '{\"Y.map\": \"threads=512 vectors=8\"}', '', 1, 2, '0.0.9', '');"

static const struct {
    const char *change;
    bool is_followed;
    const char *refusal; /* of tuning */
} files[] = {
    {"", true, NULL},
    {"ALTER TABLE records ADD COLUMN more", true, NULL},
    {"INSERT INTO records SELECT 2, signature, target, chip, function, given_trace, constants, '[', choices, trace, 1, "
     "1,"
     " release, made FROM records",
     true, NULL},
    {"UPDATE records SET choices = '{\"Y.map\": \"gone\", \"Z.gone\": \"threads=512 vectors=8\"}'", false, NULL},
    {"UPDATE records SET choices = NULL, sizes = 7, function = 'def ('", false, NULL},
    {"UPDATE records SET constants = '{\"n\": 4}'", false, NULL},
    {"PRAGMA user_version = 2", false, "its format is number 2"},
    {"PRAGMA application_id = 0", false, "does not hold tirc's records"},
};

TEST_EACH(old_records_are_followed_and_strange_ones_are_skipped, COUNT(files))
{
    int untuned = planned_threads(twice, NULL, 0);
    ck_assert_int_ne(untuned, 512);
    expect((Expectation){"mkdir data", 0, NULL, NULL});
    query(FIRST_FORMAT);
    query(files[_i].change);
    ck_assert_int_eq(planned_threads(twice, NULL, 0), files[_i].is_followed ? 512 : untuned);
    if (!files[_i].refusal)
        return;
    expect((Expectation){"cp data/tuning.sqlite before", 0, NULL, NULL});
    expect_tuning_to_fail(twice, TIRC_ERROR_RECORDS, files[_i].refusal);
    expect((Expectation){"cmp data/tuning.sqlite before", 0, NULL, NULL});
}

#define ON_STAND_IN \
    "export TIRC_RECORDS= XDG_DATA_HOME=$PWD/home LD_LIBRARY_PATH=$STAND_INS STAND_IN_GEMM='4 4 8 1 0'; "
#define TUNE_PRODUCT "tirc tune p.py --schedule p_trace.py --jobs 3 "
#define EXPLAIN_PRODUCT "tirc explain p.py --schedule p_trace.py "
#define DAMAGE "dd if=/dev/zero of=home/tirc/tuning.sqlite bs=4096 seek=1 count=1 conv=notrunc status=none; "

static const Expectation commands[] = {
    {"TIRC_RECORDS= XDG_DATA_HOME=$PWD/home tirc tune twice.py && test ! -e home", 0, "  predicted us  settings\n",
     NULL},
    {TUNE_PRODUCT "--device sim", 0, "  samples       v3, v4 = sch.sample_perfect_tile(", NULL},
    {"tirc tune k.py --func axpy", 0, "axpy has nothing to tune", NULL},
    {"tirc tune twice.py --choose 'Y.map: threads=7'", 1, NULL, "Y.map has no candidate `threads=7`"},
    {"tirc compile twice.py --choose 'Z.map: threads=7'", 1, NULL, "no decision `Z.map`; the decisions are Y.map"},
    {"tirc explain twice.py --choose ' Y.map:threads=512 vectors=2'", 0, "block         512 x 1 x 1", NULL},
    {"tirc tune twice.py --seconds 0", 2, NULL, "--seconds takes a number above 0"},
    {"tirc tune twice.py --jobs 1.5", 2, NULL, "--jobs takes a whole number"},
    {ON_STAND_IN TUNE_PRODUCT "&& " EXPLAIN_PRODUCT, 0, "It follows tuning records in /", "tirc: tuning for "},
    {ON_STAND_IN TUNE_PRODUCT "--device hip --records mine && ls mine && test ! -e home", 0,
     "  tried         3 candidates, and found no more\n  untuned       8000.00 us a call\n", "tried 1"},
    {ON_STAND_IN TUNE_PRODUCT "--in A=a.npy --json", 0, "\"is_complete\": true", "tuning"},
    {ON_STAND_IN "STAND_IN_WRONG=kernel " TUNE_PRODUCT, 1, NULL, "no candidate gave the right results"},
    {ON_STAND_IN TUNE_PRODUCT "> log; " DAMAGE EXPLAIN_PRODUCT, 0, "Tuning records are left out: ", "tuning"},
    {ON_STAND_IN TUNE_PRODUCT "> log; " DAMAGE "cp -r home old; " TUNE_PRODUCT "|| diff -r home old", 0, NULL,
     "cannot store tuning records, and the file is left as it is"},
    {ON_STAND_IN "echo precious > notes; " TUNE_PRODUCT "--records notes || cat notes", 0, "precious\n",
     "not a database"},
    {ON_STAND_IN TUNE_PRODUCT "--records /proc/tuning.sqlite", 1, NULL, "cannot store tuning records"},
};

static void write_text(const char *name, const char *text)
{
    write_file(name, text, strlen(text));
}

TEST_EACH(the_command_tunes_lists_and_refuses, COUNT(commands))
{
    write_npy("a.npy", "'descr': '|i1', 'fortran_order': False, 'shape': (4, 8), ", (int8_t[32]){1, 2, 3}, 32);
    write_text("twice.py", twice);
    write_text("p.py",
               "@T.prim_func\n"
               "def product(A: T.Buffer((4, 8), 'int8'), B: T.Buffer((8, 4), 'int8'), C: T.Buffer((4, 4), 'int32')):\n"
               "    for i, j, k in T.grid(4, 4, 8):\n"
               "        with T.block('C'):\n"
               "            a, b, r = T.axis.remap('SSR', [i, j, k])\n"
               "            with T.init():\n"
               "                C[a, b] = 0\n"
               "            C[a, b] = C[a, b] + T.Cast('int32', A[a, r]) * T.Cast('int32', B[r, b])\n");
    write_text("p_trace.py", "i, j, k = sch.get_loops('C')\n"
                             "block, thread = sch.split(i, sch.sample_perfect_tile(i, 2))\n"
                             "sch.bind(block, 'blockIdx.x')\n"
                             "sch.bind(thread, 'threadIdx.x')\n");
    expect(commands[_i]);
}

TEST(a_gpu_follows_only_the_records_of_its_own_chip)
{
    expect((Expectation){"mkdir data", 0, NULL, NULL});
    query(FIRST_FORMAT);
    tirc_device *device = open_clocked();
    for (int is_own = 0; is_own < 2; is_own++) {
        pose_as_gpu(device, is_own ? "A chip (sm_80, CUDA 13.0)" : "Another chip (sm_80, CUDA 13.0)");
        tirc_module *module = compile_with(twice, NULL, (tirc_compile_options){.device = device});
        ck_assert_int_eq(threads_of(module, 0) == 512, is_own);
        tirc_module_free(module);
    }
    tirc_device_close(device);
}
