/* Times TVMScript GEMMs beside cuBLAS or rocBLAS. docs/performance.md gives the method. */
#include "contest.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] =
    "usage: bench-gemm FILE [--device auto|cuda|hip|sim] [--target NAME] [--size MxNxK]... [--peer LIBRARY]\n"
    "FILE holds one function of A[m, k], B[k, n] or B[n, k], and C[m, n]: float16 to float32, or int8 to int32.";

enum { MAX_SIZES = 32, MAX_EXTENT = 1 << 17, EXIT_NOT_A_GEMM = 3 };

static const int gpu_sizes[][3] = {
    {2048, 2048, 2048}, {4096, 4096, 4096}, {8192, 8192, 8192}, {4096, 14336, 4096}, {16384, 16384, 16384}};
static const int simulator_sizes[][3] = {{256, 384, 128}};

typedef struct {
    const char *path, *peer_library;
    tirc_device_options device;
    int sizes[MAX_SIZES][3];
    int size_count;
} Options;

static void add_size(Options *options, char *text)
{
    if (options->size_count == MAX_SIZES)
        errx(EXIT_USAGE, "at most %d sizes can be given", MAX_SIZES);
    char *at = text;
    for (int axis = 0; axis < 3; axis++) {
        long extent = strtol(at, &at, 10);
        if (extent < 1 || extent > MAX_EXTENT || *at++ != (axis < 2 ? 'x' : '\0'))
            errx(EXIT_USAGE, "--size takes MxNxK, each from 1 to %d, not `%s`", MAX_EXTENT, text);
        options->sizes[options->size_count][axis] = (int)extent;
    }
    options->size_count++;
}

static Options read_options(int argc, char **argv)
{
    static const struct option known[] = {{"device", required_argument, NULL, 'd'},
                                          {"target", required_argument, NULL, 't'},
                                          {"size", required_argument, NULL, 's'},
                                          {"peer", required_argument, NULL, 'p'},
                                          {0}};
    Options options = {.device.struct_size = sizeof(options.device)};
    for (int option; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 'd': options.device.kind = device_kind(optarg); break;
        case 't': options.device.target = optarg; break;
        case 's': add_size(&options, optarg); break;
        case 'p': options.peer_library = optarg; break;
        default: errx(EXIT_USAGE, "%s", usage);
        }
    }
    if (optind != argc - 1)
        errx(EXIT_USAGE, "%s", usage);
    options.path = argv[optind];
    return options;
}

/* Compiles the file's only function with m, n and k as constants. */
static tirc_status compile_gemm(const char *path, const char *source, const char *target, const int mnk[3], bool lazy,
                                tirc_module **module, tirc_error *error)
{
    tirc_setting sizes[] = {{"m", tirc_int(mnk[0])}, {"n", tirc_int(mnk[1])}, {"k", tirc_int(mnk[2])}};
    tirc_compile_options options = {.struct_size = sizeof(options),
                                    .no_cache = true,
                                    .file = path,
                                    .target = target,
                                    .constants = sizes,
                                    .constant_count = COUNT_OF(sizes),
                                    .lazy = lazy};
    return tirc_compile(source, strlen(source), &options, module, error);
}

static bool is_matrix(const tirc_param_info *param, const char *type, int rows, int columns)
{
    return param->is_buffer && param->rank == 2 && param->shape[0] == rows && param->shape[1] == columns &&
           strcmp(param->type_name, type) == 0;
}

/* Reads the types and B's layout off the function, for three sizes that differ. */
static bool recognize(const char *path, const char *source, Gemm *gemm)
{
    enum { M = 1024, N = 2048, K = 4096 };
    tirc_module *module;
    tirc_error error;
    tirc_status status = compile_gemm(path, source, "sm_80", (int[]){M, N, K}, true, &module, &error);
    if (status == TIRC_ERROR_ARGUMENT)
        return false;
    if (status != TIRC_OK)
        give_up(&error);
    const tirc_module_info *info = tirc_module_describe(module);
    bool is_gemm = info->param_count == 3;
    if (is_gemm) {
        bool is_integer = is_matrix(info->params[0], "int8", M, K);
        gemm->input = is_integer ? INT8 : FLOAT16;
        gemm->output = is_integer ? INT32 : FLOAT32;
        const char *input = is_integer ? "int8" : "float16";
        gemm->is_b_transposed = is_matrix(info->params[1], input, N, K);
        is_gemm = is_matrix(info->params[0], input, M, K) &&
                  (gemm->is_b_transposed || is_matrix(info->params[1], input, K, N)) &&
                  is_matrix(info->params[2], is_integer ? "int32" : "float32", M, N);
    }
    tirc_module_free(module);
    return is_gemm;
}

static void print_rate(const Gemm *gemm, const Runner *runner)
{
    if (runner->seconds > 0)
        printf(" %9.4g", 2e-12 * gemm->m * gemm->n * gemm->k / runner->seconds);
    else
        printf(" %9s", "-");
}

/* Prints a row, and returns whether the results were right. */
static bool hold_contest(Problem *problem, const tirc_executable *executable, const Peer *peer)
{
    Runner runners[2] = {gemm_runner(problem, executable, (tirc_call){.struct_size = sizeof(tirc_call)})};
    int our_row = check_gemm(&runners[0]), their_row = -1;
    const char *their_way = NULL;
    if (our_row < 0 && tirc_device_describe(problem->device)->kind != TIRC_DEVICE_SIM) {
        runners[1] = fastest_way(problem, peer);
        if (runners[1].run) {
            their_way = runners[1].peer->way_name(runners[1].way);
            their_row = check_gemm(&runners[1]);
        }
        time_in_turns(problem->device, runners, their_row < 0 ? 2 : 1);
        if (their_way)
            runners[1].peer->end();
    }
    char size[48];
    snprintf(size, sizeof(size), "%dx%dx%d", problem->gemm.m, problem->gemm.n, problem->gemm.k);
    printf("  %-18s", size);
    print_rate(&problem->gemm, &runners[0]);
    print_rate(&problem->gemm, &runners[1]);
    if (our_row >= 0 || their_row >= 0)
        printf("  FAIL: %s is wrong in row %d\n", our_row >= 0 ? "tirc" : their_way,
               our_row >= 0 ? our_row : their_row);
    else if (their_way)
        printf(" %6.2f  %s\n", runners[1].seconds / runners[0].seconds, their_way);
    else
        printf(" %6s  checked\n", "-");
    return our_row < 0 && their_row < 0;
}

static bool measure(const char *path, const char *source, tirc_device *device, const Peer *peer, Gemm gemm)
{
    tirc_module *module;
    tirc_executable *executable;
    const char *target = tirc_device_describe(device)->target;
    MUST(compile_gemm(path, source, target, (int[]){gemm.m, gemm.n, gemm.k}, false, &module, &error));
    MUST(tirc_load(module, device, &executable, &error));
    Problem problem = create_problem(device, gemm);
    bool is_right = hold_contest(&problem, executable, peer);
    destroy_problem(&problem);
    tirc_executable_free(executable);
    tirc_module_free(module);
    return is_right;
}

static bool measure_all(const Options *options, const char *source, Gemm gemm)
{
    tirc_device *device;
    MUST(tirc_device_open(&options->device, &device, &error));
    const tirc_device_info *info = tirc_device_describe(device);
    char text[320] = "results are checked, and nothing is timed";
    const Peer *peer =
        info->kind == TIRC_DEVICE_SIM ? NULL : open_peer(device, options->peer_library, text, sizeof(text));
    printf("%s for %s on %s; %s\n", basename(options->path), info->target, info->description, text);
    printf("  %-18s %9s %9s %6s\n", gemm.input == INT8 ? "int8, TOP/s" : "float16, TFLOP/s", "tirc", "peer", "ratio");

    const int (*sizes)[3] = options->sizes;
    int count = options->size_count;
    if (count == 0) {
        sizes = info->kind == TIRC_DEVICE_SIM ? simulator_sizes : gpu_sizes;
        count = info->kind == TIRC_DEVICE_SIM ? COUNT_OF(simulator_sizes) : COUNT_OF(gpu_sizes);
    }
    bool all_right = true;
    for (int i = 0; i < count; i++) {
        gemm.m = sizes[i][0];
        gemm.n = sizes[i][1];
        gemm.k = sizes[i][2];
        all_right &= measure(options->path, source, device, peer, gemm);
    }
    if (peer)
        peer->close();
    tirc_device_close(device);
    return all_right;
}

int main(int argc, char **argv)
{
    setlinebuf(stdout); /* so that a time-out keeps the rows before it */
    Options options = read_options(argc, argv);
    char *source = read_source(options.path);
    Gemm gemm = {0};
    int status = EXIT_NOT_A_GEMM;
    if (recognize(options.path, source, &gemm))
        status = measure_all(&options, source, gemm) ? EXIT_SUCCESS : EXIT_FAILURE;
    else
        warnx("%s is not a GEMM over m, n and k that can be compared", options.path);
    free(source);
    return status;
}
