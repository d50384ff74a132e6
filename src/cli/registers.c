#include "registers.h"

#include "files.h"
#include "report.h"

#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

/* The number after the first `label` from `text` on, or 0. */
static json_int_t number_after(const char *text, const char *label)
{
    const char *at = strstr(text, label);
    return at ? strtoll(at + strlen(label), NULL, 10) : 0;
}

/* Finds `before`, then the name, which may be quoted, at the end of a line. */
static const char *find_kernel(const char *text, const char *before, const char *name)
{
    for (const char *at = text; (at = strstr(at, before));) {
        at += strlen(before);
        at += strspn(at, " '");
        if (strncmp(at, name, strlen(name)) == 0 && (at[strlen(name)] == '\n' || at[strlen(name)] == '\''))
            return at;
    }
    return NULL;
}

/* In the metadata, these keys follow the name. */
static json_t *amd_registers(const char *assembly, const char *name)
{
    const char *at = find_kernel(assembly, "\n    .name:", name);
    if (!at)
        return NULL;
    return json_pack("{ss sI sI sI sI}", "source", "LLVM", "vector", number_after(at, ".vgpr_count:"), "scalar",
                     number_after(at, ".sgpr_count:"), "spilled_bytes", 4 * number_after(at, ".vgpr_spill_count:"),
                     "local_bytes", number_after(at, ".private_segment_fixed_size:"));
}

static json_t *ptxas_registers(const char *log, const char *name)
{
    const char *at = find_kernel(log, "Function properties for", name);
    if (!at)
        return NULL;
    return json_pack("{ss sI sI sI}", "source", "ptxas", "vector", number_after(at, ": Used"), "spilled_bytes",
                     number_after(at, "stack frame,"), "local_bytes", number_after(at, "\n"));
}

static bool run_ptxas(const char *target, int input, int log)
{
    char *arguments[] = {"ptxas", "-v", "-arch", (char *)target, "-o", "/dev/null", "/dev/stdin", NULL};
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions) != 0)
        return false;
    pid_t child = 0;
    int status = 0;
    bool has_run = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO) == 0 &&
                   posix_spawn_file_actions_adddup2(&actions, log, STDOUT_FILENO) == 0 &&
                   posix_spawn_file_actions_adddup2(&actions, log, STDERR_FILENO) == 0 &&
                   posix_spawnp(&child, arguments[0], &actions, NULL, arguments, environ) == 0 &&
                   waitpid(child, &status, 0) == child;
    posix_spawn_file_actions_destroy(&actions);
    return has_run && status == 0;
}

/* NULL if it did not run. */
static char *ptxas_log(const char *target, const char *ptx)
{
    int input = memfd_create("ptx", MFD_CLOEXEC), log = memfd_create("log", MFD_CLOEXEC);
    char path[32], *text = NULL;
    snprintf(path, sizeof path, "/dev/fd/%d", log);
    if (input >= 0 && log >= 0 && dprintf(input, "%s", ptx) >= 0 && run_ptxas(target, input, log))
        text = read_file(path).at;
    if (input >= 0)
        close(input);
    if (log >= 0)
        close(log);
    return text;
}

void add_registers(Source *source, json_t *kernels)
{
    bool is_amd = strncmp(source->info->target, "gfx", strlen("gfx")) == 0;
    if (!json_array_size(kernels) || (is_amd && source->is_saved)) /* which has no assembly */
        return;
    char *code = NULL;
    must(source, tirc_emit(source->module, TIRC_FORMAT_ASM, &code, NULL, &source->error));
    char *log = is_amd ? NULL : ptxas_log(source->info->target, code);
    for (size_t i = 0; (is_amd || log) && i < json_array_size(kernels); i++) {
        json_t *kernel = json_array_get(kernels, i);
        const char *name = text_at(kernel, "name");
        json_t *registers = is_amd ? amd_registers(code, name) : ptxas_registers(log, name);
        if (registers)
            add_member(kernel, "registers", registers);
    }
    free(log);
    tirc_free(code);
}
