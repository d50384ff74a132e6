/* Compiles a tensor-core matmul in this process, launches it, and checks the result.
 * It takes a GPU if there is one, else the simulator.
 *
 *     build/examples/matmul examples/matmul_wmma.py */
#include "host.h"

enum { M = 128, N = 128, K = 128 };

static _Float16 a[M][K], b[K][N];
static float c[M][N];

/* A program that already has tensors on the GPU passes its own DLTensors or pointers instead. */
static DLTensor upload_matrix(tirc_device *device, const void *host, int64_t shape[2], uint8_t bits)
{
    DLTensor matrix = {
        .device = tirc_device_describe(device)->dlpack, .ndim = 2, .dtype = {kDLFloat, bits, 1}, .shape = shape};
    matrix.data = uploaded(device, host, (size_t)(shape[0] * shape[1]) * bits / 8);
    return matrix;
}

static void multiply(tirc_device *device, const tirc_executable *executable)
{
    DLTensor left = upload_matrix(device, a, (int64_t[]){M, K}, 16);
    DLTensor right = upload_matrix(device, b, (int64_t[]){K, N}, 16);
    DLTensor product = upload_matrix(device, c, (int64_t[]){M, N}, 32);
    tirc_arg args[] = {tirc_tensor(&left), tirc_tensor(&right), tirc_tensor(&product)};
    tirc_call call = {.struct_size = sizeof call, .args = args, .arg_count = 3};
    check(tirc_launch(executable, &call, &error));
    check(tirc_synchronize(device, call.stream, &error));
    check(tirc_download(device, c, product.data, sizeof c, &error));
    for (int i = 0; i < 3; i++)
        tirc_deallocate(device, args[i].tensor->data);
}

/* Small integers, so that every sum is exact in any order. */
static void fill_inputs(void)
{
    for (int k = 0; k < K; k++) {
        for (int i = 0; i < M; i++)
            a[i][k] = (_Float16)((i * 7 + k * k) % 13 - 6);
        for (int j = 0; j < N; j++)
            b[k][j] = (_Float16)((j * j + k * 5) % 11 - 5);
    }
}

static int count_wrong(void)
{
    int wrong = 0;
    for (int i = 0; i < M; i++) {
        for (int j = 0; j < N; j++) {
            float sum = 0;
            for (int k = 0; k < K; k++)
                sum += (float)a[i][k] * (float)b[k][j];
            wrong += c[i][j] != sum;
        }
    }
    return wrong;
}

int main(int argc, char **argv)
{
    if (argc != 2) {
        fputs("usage: matmul examples/matmul_wmma.py\n", stderr);
        return 2;
    }
    tirc_device *device = NULL;
    check(tirc_device_open(NULL, &device, &error));
    const tirc_device_info *info = tirc_device_describe(device);
    tirc_compile_options options = {.struct_size = sizeof options, .file = argv[1], .target = info->target};
    tirc_module *module = compile_file(&options);
    tirc_executable *executable = NULL;
    check(tirc_load(module, device, &executable, &error));

    fill_inputs();
    multiply(device, executable);
    int wrong = count_wrong();
    printf("%d x %d x %d for %s on %s: %d of %d elements are wrong\n", M, N, K, info->target, info->description, wrong,
           M * N);

    tirc_executable_free(executable);
    tirc_module_free(module);
    tirc_device_close(device);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
