#include "api/client.h"
#include "api/kernels.h"
#include "cli/shell.h"

#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define DATABASE "cache/modules-1.sqlite"

/* The library's writes come here first. From number `failing` on they fail with `error`, or without one kill. */
static struct {
    int count, failing, error;
} writes;

__attribute__((visibility("default"))) ssize_t pwrite64(int fd, const void *buf, size_t n, off64_t offset)
{
    if (!writes.failing || ++writes.count < writes.failing)
        return syscall(SYS_pwrite64, fd, buf, n, offset);
    if (!writes.error)
        raise(SIGKILL);
    errno = writes.error;
    return -1;
}

/* Sets the variable to a path in the test's scratch folder. */
static void set_path(const char *variable, const char *name)
{
    char path[PATH_MAX * 2], folder[PATH_MAX];
    write_file("here", "", 0);
    snprintf(path, sizeof path, "%s/%s", getcwd(folder, sizeof folder), name);
    setenv(variable, path, true);
}

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

typedef enum { MISS, HIT, WRONG } Outcome;

/* Compiles axpy for n elements. The code's own test of the bound shows whose it is. */
static Outcome compile_axpy(int n)
{
    tirc_setting size = {"n", tirc_int(n * 32 + 7)};
    tirc_compile_options options = {sizeof options, "k.py", "axpy", "sm_80", &size, 1, .lazy = false};
    tirc_module *module = NULL;
    char *code = NULL, below[32], at_most[32];
    snprintf(below, sizeof below, ", %d;", n * 32 + 7);
    snprintf(at_most, sizeof at_most, ", %d;", n * 32 + 6);
    bool is_right = tirc_compile(kernels, strlen(kernels), &options, &module, NULL) == TIRC_OK &&
                    tirc_emit(module, TIRC_FORMAT_PTX, &code, NULL, NULL) == TIRC_OK &&
                    (strstr(code, below) || strstr(code, at_most));
    Outcome outcome = !is_right ? WRONG : tirc_module_describe(module)->is_from_cache ? HIT : MISS;
    tirc_free(code);
    tirc_module_free(module);
    return outcome;
}

static void expect_working_cache(int n)
{
    ck_assert_int_eq(compile_axpy(n), MISS);
    ck_assert_int_eq(compile_axpy(n), HIT);
}

static void run_sql(const char *sql)
{
    sqlite3 *connection = NULL;
    ck_assert_int_eq(sqlite3_open(DATABASE, &connection), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(connection, sql, NULL, NULL, NULL), SQLITE_OK);
    sqlite3_close(connection);
}

TEST(a_hit_does_all_that_a_compiled_module_does)
{
    set_path("TIRC_CACHE", "cache");
    tirc_module *modules[2];
    char *scripts[2];
    for (int i = 0; i < 2; i++) {
        char *source = strdup(kernels), name[] = "axpy";
        tirc_setting alpha = {"alpha", tirc_float(3)};
        tirc_compile_options options = {sizeof options, i ? "second.py" : "first.py", name, "gfx942", &alpha, 1,
                                        .lazy = false};
        OK(tirc_compile, source, strlen(source), &options, &modules[i]);
        free(source);
        memset(name, 0, sizeof name);
        const tirc_module_info *info = tirc_module_describe(modules[i]);
        ck_assert(info->is_from_cache == (i == 1) && info->is_scheduled && info->param_count == 2);
        ck_assert(info->params[1]->is_written && !info->params[0]->is_written && info->params[0]->shape[0] == -1);
        ck_assert_str_eq(info->symbols[0], "n");
        ck_assert_str_eq(info->target, "gfx942");
        OK(tirc_emit, modules[i], TIRC_FORMAT_LOWERED, &scripts[i], NULL);
    }
    ck_assert_str_eq(scripts[0], scripts[1]);
    float x = 2, y = 1;
    tirc_call call = CALL(tirc_tensor(&HOST_TENSOR(&x, FLOAT32, 1)), tirc_pointer(&y));
    OK(tirc_evaluate, modules[1], &call);
    Simulation run = simulate(modules[1]);
    OK(tirc_launch, run.executable, &call);
    ck_assert_float_eq(y, 13);
    FAILS(TIRC_ERROR_ARGUMENT, "takes 2 arguments", tirc_launch, run.executable, &CALL(tirc_int(1)));
    ck_assert_str_eq(error.file, "second.py");
    end_simulation(run);
    tirc_module_free(modules[0]);
    tirc_free(scripts[0]);
    tirc_free(scripts[1]);
}

#define FILL(value)                                                 \
    "@T.prim_func\n"                                                \
    "def f(A: T.Buffer((64,), 'int32'), x: T.int32, y: T.int32):\n" \
    "    for i in range(64):\n"                                     \
    "        with T.block('A'):\n"                                  \
    "            v = T.axis.spatial(64, i)\n"                       \
    "            A[v] = x - y + " #value "\n"
#define BIND(axis) "i, = sch.get_loops('A'); sch.bind(i, '" axis "')"

static const struct {
    const char *source, *function, *target, *constant;
    int value;
    const char *trace;
} recipes[] = {
    {FILL(1), NULL, "sm_80", "x", 1, NULL},
    {FILL(2), NULL, "sm_80", "x", 1, NULL},
    {FILL(1), NULL, "sm_86", "x", 1, NULL},
    {FILL(1), NULL, "sm_80", "y", 1, NULL},
    {FILL(1), NULL, "sm_80", "x", 2, NULL},
    {FILL(1), NULL, "sm_80", "x", 1, BIND("threadIdx.x")},
    {FILL(1), NULL, "sm_80", "x", 1, BIND("blockIdx.x")},
    {kernels, "transpose", "sm_80", NULL, 0, NULL},
    {kernels, "matmul", "sm_80", NULL, 0, NULL},
};

TEST(whatever_affects_the_code_is_in_the_key)
{
    set_path("TIRC_CACHE", "cache");
    char *codes[2][COUNT(recipes)];
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT(recipes); i++) {
            tirc_setting constant = {recipes[i].constant, tirc_int(recipes[i].value)};
            tirc_compile_options options = {sizeof options,    NULL,      recipes[i].function,
                                            recipes[i].target, &constant, constant.name != NULL,
                                            .lazy = true};
            tirc_module *module = NULL;
            OK(tirc_compile, recipes[i].source, strlen(recipes[i].source), &options, &module);
            if (recipes[i].trace)
                OK(tirc_schedule, module, recipes[i].trace, strlen(recipes[i].trace), NULL);
            OK(tirc_emit, module, TIRC_FORMAT_PTX, &codes[round][i], NULL);
            ck_assert_int_eq(tirc_module_describe(module)->is_from_cache, round);
            FAILS(TIRC_ERROR_USAGE, "code has been made", tirc_schedule, module, "", 0, NULL);
            tirc_module_free(module);
        }
    }
    for (size_t i = 0; i < COUNT(recipes); i++) {
        ck_assert(strcmp(codes[0][i], codes[1][i]) == 0);
        tirc_free(codes[0][i]);
        tirc_free(codes[1][i]);
    }
    tirc_compile_options options = {sizeof options, NULL, "matmul", "sm_80", .choices = "no such: choice"};
    tirc_module *module = NULL;
    FAILS(TIRC_ERROR_ARGUMENT, "no decision", tirc_compile, kernels, strlen(kernels), &options, &module);
}

TEST(the_environment_and_the_options_say_where_it_is)
{
    set_path("HOME", "home");
    setenv("XDG_CACHE_HOME", "relative", true);
    ck_assert(compile_axpy(1) == MISS && compile_axpy(1) == MISS && !exists("home"));
    unsetenv("TIRC_CACHE");
    expect_working_cache(1);
    struct stat folder;
    ck_assert(stat("home/.cache/tirc", &folder) == 0 && (folder.st_mode & 0777) == 0700 && !exists("relative"));
    set_path("XDG_CACHE_HOME", "xdg");
    expect_working_cache(1);
    ck_assert(exists("xdg/tirc/modules-1.sqlite"));
    for (int is_off = 1; is_off >= 0; is_off--) {
        tirc_compile_options options = {sizeof options,    NULL, "axpy", "sm_80", .cache_folder = "file:own",
                                        .no_cache = is_off};
        tirc_module *module = NULL;
        OK(tirc_compile, kernels, strlen(kernels), &options, &module);
        tirc_module_free(module);
        ck_assert_int_eq(exists("file:own/modules-1.sqlite"), !is_off);
    }
}

TEST(the_command_caches_under_the_xdg_folder_or_the_home)
{
    expect((Expectation){
        "unset TIRC_CACHE XDG_CACHE_HOME; export HOME=$PWD/home; c='tirc compile k.py --func axpy --target sm_80';"
        "$c >a && XDG_CACHE_HOME=$PWD/xdg $c >b && XDG_CACHE_HOME=$PWD/xdg $c >c &&"
        "cmp a b && cmp a c && test -e home/.cache/tirc && ls xdg/tirc",
        0, "modules-1.sqlite", NULL});
}

static const char *const damages[] = {
    "UPDATE modules SET module = CAST(replace(module, '.entry', '.emtry') AS BLOB)",
    "UPDATE modules SET module = substr(module, 1, 500)",
    "UPDATE modules SET module = NULL",
    "UPDATE modules SET module = (SELECT module FROM modules WHERE rowid = 2)",
    "DROP TABLE modules; CREATE TABLE modules (other)",
    "!head -c 6000 " DATABASE " >short && mv short " DATABASE,
    "!yes | head -c 50000 >" DATABASE,
    "!yes | head -c 9000 | dd of=" DATABASE " bs=4096 seek=1 conv=notrunc status=none",
    "!rm -r cache",
};

TEST_EACH(damage_costs_one_recompilation, COUNT(damages))
{
    set_path("TIRC_CACHE", "cache");
    expect_working_cache(1);
    expect_working_cache(2);
    if (damages[_i][0] == '!')
        expect((Expectation){damages[_i] + 1, 0, NULL, NULL});
    else
        run_sql(damages[_i]);
    expect_working_cache(1);
}

TEST(a_cache_that_cannot_be_written_is_still_read)
{
    set_path("TIRC_CACHE", "k.py/cache");
    ck_assert(compile_axpy(1) == MISS && compile_axpy(1) == MISS);
    set_path("TIRC_CACHE", "cache");
    expect_working_cache(1);
    run_sql("UPDATE modules SET used = 0");
    static const int errors[] = {ENOSPC, EROFS};
    for (size_t i = 0; i < COUNT(errors); i++) {
        writes.failing = 1, writes.error = errors[i];
        ck_assert(compile_axpy(2) == MISS && compile_axpy(2) == MISS && compile_axpy(1) == HIT);
    }
    writes.failing = 0;
    struct rlimit old, small;
    getrlimit(RLIMIT_FSIZE, &old);
    small = (struct rlimit){8192, old.rlim_max};
    setrlimit(RLIMIT_FSIZE, &small);
    bool is_fine = compile_axpy(2) == MISS && compile_axpy(1) == HIT;
    setrlimit(RLIMIT_FSIZE, &old);
    ck_assert(is_fine);
    expect_working_cache(2);
}

static pid_t compile_in_child(int first, int count, int killing_write)
{
    pid_t child = fork();
    if (child != 0)
        return child;
    writes.failing = killing_write;
    for (int n = first; n < first + count; n++)
        if (compile_axpy(n) == WRONG)
            _exit(EXIT_FAILURE);
    _exit(EXIT_SUCCESS);
}

static int status_of(pid_t child)
{
    int status = 0;
    ck_assert_int_eq(waitpid(child, &status, 0), child);
    return status;
}

TEST(a_process_that_is_killed_at_any_write_loses_only_its_own_module)
{
    set_path("TIRC_CACHE", "cache");
    expect_working_cache(1);
    int write = 1;
    for (int status; (status = status_of(compile_in_child(2, 1, write))); write++) {
        ck_assert(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        ck_assert_int_eq(compile_axpy(1), HIT);
    }
    ck_assert_int_gt(write, 8);
    ck_assert_int_eq(compile_axpy(2), HIT);
}

TEST(processes_share_it)
{
    set_path("TIRC_CACHE", "cache");
    pid_t children[4];
    for (size_t i = 0; i < COUNT(children); i++)
        children[i] = compile_in_child(1 + (int)i, 4, 0);
    for (size_t i = 0; i < COUNT(children); i++)
        ck_assert_int_eq(status_of(children[i]), 0);
    for (int n = 1; n <= 7; n++) {
        ck_assert_int_ne(compile_axpy(n), WRONG);
        ck_assert_int_eq(compile_axpy(n), HIT);
    }
}

TEST(it_is_bounded_and_drops_what_was_used_longest_ago)
{
    enum { LIMIT_BYTES = 40 * 1024, LAST = 24 };
    set_path("TIRC_CACHE", "cache");
    setenv("TIRC_CACHE_MIB", "0.0390625", true);
    expect_working_cache(1);
    for (int n = 2; n <= LAST; n++) {
        run_sql("UPDATE modules SET used = used - 10000");
        ck_assert_int_eq(compile_axpy(1), HIT);
        ck_assert_int_eq(compile_axpy(n), MISS);
        struct stat file;
        ck_assert(stat(DATABASE, &file) == 0 && file.st_size <= LIMIT_BYTES);
    }
    ck_assert(compile_axpy(LAST) == HIT && compile_axpy(2) == MISS);
}
