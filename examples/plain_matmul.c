/* C = A B in the fewest calls. tirc plans the kernel, and takes a GPU if there is one, else the simulator. */
#include <tirc/tirc.h>

#include <stdio.h>

static const char source[] = "@T.prim_func\n"
                             "def matmul(A: T.Buffer((2, 3)), B: T.Buffer((3, 2)), C: T.Buffer((2, 2))):\n"
                             "    for i, j, k in T.grid(2, 2, 3):\n"
                             "        with T.block('C'):\n"
                             "            vi, vj, vk = T.axis.remap('SSR', [i, j, k])\n"
                             "            with T.init():\n"
                             "                C[vi, vj] = 0.0\n"
                             "            C[vi, vj] += A[vi, vk] * B[vk, vj]\n";

int main(void)
{
    float a[] = {1, 2, 3, 4, 5, 6}, b[] = {7, 8, 9, 10, 11, 12}, c[4];
    tirc_arg args[] = {tirc_pointer(NULL), tirc_pointer(NULL), tirc_pointer(NULL)};
    tirc_call call = {.struct_size = sizeof call, .args = args, .arg_count = 3};
    tirc_device *device = NULL;
    tirc_module *module = NULL;
    tirc_executable *executable = NULL;
    tirc_error error;
    bool failed =
        tirc_device_open(NULL, &device, &error) || tirc_compile(source, sizeof source - 1, NULL, &module, &error) ||
        tirc_load(module, device, &executable, &error) || tirc_allocate(device, sizeof a, &args[0].pointer, &error) ||
        tirc_allocate(device, sizeof b, &args[1].pointer, &error) ||
        tirc_allocate(device, sizeof c, &args[2].pointer, &error) ||
        tirc_upload(device, args[0].pointer, a, sizeof a, &error) ||
        tirc_upload(device, args[1].pointer, b, sizeof b, &error) || tirc_launch(executable, &call, &error) ||
        tirc_download(device, c, args[2].pointer, sizeof c, &error);
    if (failed)
        fprintf(stderr, "%s:%d:%d: %s\n", error.file, error.line, error.column, error.cause);
    else
        printf("%g %g\n%g %g\n", c[0], c[1], c[2], c[3]);
    for (int i = 0; i < 3; i++)
        tirc_deallocate(device, args[i].pointer);
    tirc_executable_free(executable);
    tirc_module_free(module);
    tirc_device_close(device);
    return failed;
}
