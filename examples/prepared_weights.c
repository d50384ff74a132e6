/* Tunes a linear layer, repacks its weights once, and launches it. On a GPU it tunes for a second and keeps the record.
 * Without one it runs on the simulator, where nothing can be tuned. */
#include "host.h"

#include <string.h>

enum { ROWS = 40, COLUMNS = 72, DEPTH = 203 };

/* The rows of W are not whole vectors, so the planner would rather read a padded copy. */
static const char source[] =
    "@T.prim_func\n"
    "def linear(X: T.Buffer((40, 203), 'int8'), W: T.Buffer((72, 203), 'int8'), Y: T.Buffer((40, 72), 'int32')):\n"
    "    T.func_attr({'tirc.constant_buffers': ['W']})\n"
    "    for i, j in T.grid(40, 72):\n"
    "        Y[i, j] = 0\n"
    "        for k in range(203):\n"
    "            Y[i, j] += T.int32(X[i, k]) * T.int32(W[j, k])\n";

static int8_t x[ROWS][DEPTH], w[COLUMNS][DEPTH];
static int32_t y[ROWS][COLUMNS];

static tirc_module *compile_and_tune(tirc_device *device, const tirc_call *call)
{
    tirc_compile_options options = {sizeof options, .target = tirc_device_describe(device)->target, .lazy = true,
                                    .device = device};
    tirc_module *module = NULL;
    char *report = NULL;
    check(tirc_compile(source, strlen(source), &options, &module, &error));
    check(tirc_tune(module, device, call, &(tirc_tune_options){sizeof(tirc_tune_options), .seconds = 1}, &report,
                    &error));
    tirc_free(report);
    return module;
}

static void launch_prepared(tirc_device *device, const tirc_executable *executable, tirc_call call)
{
    tirc_prepared *prepared = NULL;
    check(tirc_prepare(executable, &call, &prepared, &error)); /* only the constant buffers' args are needed */
    call.prepared = prepared;                                  /* for every launch with these weights */
    check(tirc_launch(executable, &call, &error));
    check(tirc_synchronize(device, call.stream, &error));
    tirc_prepared_free(prepared);
}

static int count_wrong(void)
{
    int wrong = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        int32_t sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += x[i / COLUMNS][k] * w[i % COLUMNS][k];
        wrong += y[i / COLUMNS][i % COLUMNS] != sum;
    }
    return wrong;
}

int main(void)
{
    for (int i = 0; i < COLUMNS * DEPTH; i++) {
        x[i / DEPTH % ROWS][i % DEPTH] = (int8_t)(i % 251 - 125);
        w[i / DEPTH][i % DEPTH] = (int8_t)(i * 7 % 241 - 120);
    }
    tirc_device *device = NULL;
    check(tirc_device_open(NULL, &device, &error));
    tirc_arg args[] = {tirc_pointer(uploaded(device, x, sizeof x)), tirc_pointer(uploaded(device, w, sizeof w)),
                       tirc_pointer(uploaded(device, y, sizeof y))};
    tirc_call call = {.struct_size = sizeof call, .args = args, .arg_count = 3};

    tirc_module *module = compile_and_tune(device, &call);
    tirc_executable *executable = NULL;
    check(tirc_load(module, device, &executable, &error));
    launch_prepared(device, executable, call);
    check(tirc_download(device, y, args[2].pointer, sizeof y, &error));
    int wrong = count_wrong();
    printf("%d of %d sums are wrong\n", wrong, ROWS * COLUMNS);

    for (int i = 0; i < 3; i++)
        tirc_deallocate(device, args[i].pointer);
    tirc_executable_free(executable);
    tirc_module_free(module);
    tirc_device_close(device);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
