/* Builds a function call by call, with no text, schedules it, and launches it on a view of a wider matrix.
 * It takes a GPU if there is one, else the simulator. */
#include "host.h"

#include <tirc/builder.h>

#include <math.h>
#include <string.h>

enum { ROWS = 3, COLUMNS = 37, PITCH = 40 };

static float matrix[ROWS][PITCH], sums[ROWS];

static tirc_module *build_row_sum(const tirc_compile_options *options)
{
    tirc_builder *b = tirc_builder_new("row_sum");
    tirc_expr rows = tirc_size(b, "rows"), columns = tirc_size(b, "columns"), pitch = tirc_size(b, "pitch");
    tirc_buffer x = tirc_strided_param(b, "X", "float32", TIRC_LIST(rows, columns), TIRC_LIST(pitch, tirc_integer(1)));
    tirc_expr scale = tirc_scalar_param(b, "scale", "float32");
    tirc_buffer y = tirc_buffer_param(b, "Y", "float32", TIRC_LIST(rows));

    tirc_expr at[2];
    tirc_nest(b, "sum", "SR", TIRC_LIST(rows, columns), at);
    tirc_init(b);
    tirc_write(b, y, TIRC_LIST(at[0]), tirc_real(0));
    tirc_end(b);
    tirc_expr scaled = tirc_infix(b, tirc_read(b, x, TIRC_LIST(at[0], at[1])), "*", scale);
    tirc_expr term = tirc_apply(b, "exp", TIRC_LIST(scaled));
    tirc_write(b, y, TIRC_LIST(at[0]), tirc_infix(b, tirc_read(b, y, TIRC_LIST(at[0])), "+", term));
    tirc_end(b);

    tirc_module *module = NULL;
    check(tirc_builder_compile(b, options, &module, &error));
    tirc_builder_free(b);
    return module;
}

/* Without this, the planner would schedule it. */
static void give_each_row_a_thread(tirc_module *module)
{
    const char steps[] = "row, column = sch.get_loops('sum')\n"
                         "block, thread = sch.split(row, [None, 256])\n"
                         "sch.bind(block, 'blockIdx.x'); sch.bind(thread, 'threadIdx.x')";
    tirc_schedule_options options = {.struct_size = sizeof options, .file = "steps"};
    check(tirc_schedule(module, steps, strlen(steps), &options, &error));
}

static void sum_rows(tirc_device *device, const tirc_executable *executable, double scale)
{
    DLTensor view = {.data = uploaded(device, matrix, sizeof matrix),
                     .device = tirc_device_describe(device)->dlpack,
                     .ndim = 2,
                     .dtype = {kDLFloat, 32, 1},
                     .shape = (int64_t[]){ROWS, COLUMNS},
                     .strides = (int64_t[]){PITCH, 1}};
    void *results = uploaded(device, sums, sizeof sums);
    tirc_arg args[] = {tirc_tensor(&view), tirc_float(scale), tirc_pointer(results)};
    tirc_call call = {.struct_size = sizeof call, .args = args, .arg_count = 3};
    check(tirc_launch(executable, &call, &error));
    check(tirc_download(device, sums, results, sizeof sums, &error));
    tirc_deallocate(device, results);
    tirc_deallocate(device, view.data);
}

int main(void)
{
    tirc_device *device = NULL;
    check(tirc_device_open(NULL, &device, &error));
    tirc_module *module = build_row_sum(&(tirc_compile_options){sizeof(tirc_compile_options), .lazy = true});
    give_each_row_a_thread(module);
    tirc_executable *executable = NULL;
    check(tirc_load(module, device, &executable, &error));

    for (int i = 0; i < ROWS * PITCH; i++)
        matrix[i / PITCH][i % PITCH] = (float)(i % 11 - 5);
    sum_rows(device, executable, 0.25);
    int wrong = 0;
    for (int row = 0; row < ROWS; row++) {
        double sum = 0;
        for (int column = 0; column < COLUMNS; column++)
            sum += exp(matrix[row][column] * 0.25);
        wrong += !(fabs(sums[row] - sum) < 1e-4);
    }
    printf("%d of %d sums are wrong\n", wrong, ROWS);

    tirc_executable_free(executable);
    tirc_module_free(module);
    tirc_device_close(device);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
