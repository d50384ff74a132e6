/* Launches a matmul that was compiled earlier. It links libtirc_rt, which has no compiler, and needs a GPU.
 *
 *     build/tirc compile examples/matmul_wmma.py --target sm_80,gfx942 --emit module -o matmul.tirc
 *     build/examples/ahead_of_time matmul.tirc */
#include <tirc/tirc.h>

#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

enum { N = 128 };

static _Float16 a[N][N], twice_identity[N][N];
static float c[N][N];
static tirc_error error;

static void check(tirc_status status)
{
    if (status != TIRC_OK)
        errx(EXIT_FAILURE, "%s", error.cause);
}

static tirc_module *open_module(const char *path, const tirc_device *device)
{
    int file = open(path, O_RDONLY);
    size_t size = file < 0 ? 0 : (size_t)lseek(file, 0, SEEK_END);
    void *bytes = size ? mmap(NULL, size, PROT_READ, MAP_PRIVATE, file, 0) : MAP_FAILED;
    if (bytes == MAP_FAILED)
        errx(EXIT_FAILURE, "cannot read %s", path);
    tirc_open_options options = {.struct_size = sizeof options, .file = path, .device = device};
    tirc_module *module = NULL;
    check(tirc_module_open(bytes, size, &options, &module, &error));
    munmap(bytes, size);
    close(file);
    return module;
}

/* One allocation holds the matrices and then the workspace, so the launch allocates nothing. */
static void multiply(tirc_device *device, const tirc_executable *executable)
{
    tirc_setting sizes[] = {{"m", tirc_int(N)}, {"n", tirc_int(N)}, {"k", tirc_int(N)}};
    tirc_call call = {.struct_size = sizeof call, .settings = sizes, .setting_count = 3};
    check(tirc_workspace_size(executable, &call, &call.workspace_bytes, &error));
    void *memory = NULL;
    check(tirc_allocate(device, 2 * sizeof a + sizeof c + call.workspace_bytes, &memory, &error));
    char *left = memory, *right = left + sizeof a, *product = right + sizeof a;
    check(tirc_upload(device, left, a, sizeof a, &error));
    check(tirc_upload(device, right, twice_identity, sizeof a, &error));

    tirc_arg args[] = {tirc_pointer(left), tirc_pointer(right), tirc_pointer(product)};
    call.args = args;
    call.arg_count = 3;
    call.workspace = product + sizeof c;
    check(tirc_launch(executable, &call, &error));
    check(tirc_download(device, c, product, sizeof c, &error));
    tirc_deallocate(device, memory);
}

int main(int argc, char **argv)
{
    if (argc != 2)
        errx(2, "usage: ahead_of_time matmul.tirc");
    tirc_device *device = NULL;
    check(tirc_device_open(NULL, &device, &error));
    tirc_module *module = open_module(argv[1], device);
    tirc_executable *executable = NULL;
    check(tirc_load(module, device, &executable, &error));

    for (int i = 0; i < N; i++) {
        twice_identity[i][i] = 2;
        for (int j = 0; j < N; j++)
            a[i][j] = (_Float16)(i - 3 * j);
    }
    multiply(device, executable);
    int wrong = 0;
    for (int i = 0; i < N; i++)
        for (int j = 0; j < N; j++)
            wrong += c[i][j] != (float)(2 * (i - 3 * j));
    printf("%s code on %s: %d wrong\n", tirc_module_describe(module)->target, tirc_device_describe(device)->description,
           wrong);

    tirc_executable_free(executable);
    tirc_module_free(module);
    tirc_device_close(device);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
