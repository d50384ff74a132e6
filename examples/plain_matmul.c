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
    tirc_device *gpu = NULL;
    tirc_module *module = NULL;
    tirc_executable *matmul = NULL;
    tirc_error e;
    bool failed =
        tirc_device_open(NULL, &gpu, &e) || tirc_compile(source, sizeof source - 1, NULL, &module, &e) ||
        tirc_load(module, gpu, &matmul, &e) || tirc_allocate(gpu, sizeof a, &args[0].pointer, &e) ||
        tirc_allocate(gpu, sizeof b, &args[1].pointer, &e) || tirc_allocate(gpu, sizeof c, &args[2].pointer, &e) ||
        tirc_upload(gpu, args[0].pointer, a, sizeof a, &e) || tirc_upload(gpu, args[1].pointer, b, sizeof b, &e) ||
        tirc_launch(matmul, &call, &e) || tirc_download(gpu, c, args[2].pointer, sizeof c, &e);
    if (failed)
        fprintf(stderr, "%s\n", e.cause);
    else
        printf("%g %g\n%g %g\n", c[0], c[1], c[2], c[3]);
    for (int i = 0; i < 3; i++)
        tirc_deallocate(gpu, args[i].pointer);
    tirc_executable_free(matmul);
    tirc_module_free(module);
    tirc_device_close(gpu);
    return failed;
}
