/* Constant buffers, which are repacked once. */
#include "../lower/harness.h"

#include <stdlib.h>
#include <string.h>

/* The weights' rows are not whole vectors, so the planner would rather read a padded copy. */
enum { ROWS = 40, COLUMNS = 72, DEPTH = 203 };

#define LAYER(attributes)                                                                                   \
    "@T.prim_func\n"                                                                                        \
    "def f(x: T.handle, W: T.Buffer((72, 203), \"int8\"), y: T.handle):\n" attributes "    m = T.int64()\n" \
    "    X = T.match_buffer(x, (m, 203), \"int8\")\n"                                                       \
    "    Y = T.match_buffer(y, (m, 72), \"int32\")\n"                                                       \
    "    for a, b, c in T.grid(m, 72, 203):\n"                                                              \
    "        with T.block(\"layer\"):\n"                                                                    \
    "            i, j, k = T.axis.remap(\"SSR\", [a, b, c])\n"                                              \
    "            with T.init():\n"                                                                          \
    "                Y[i, j] = 0\n"                                                                         \
    "            Y[i, j] = Y[i, j] + T.Cast(\"int32\", X[i, k]) * T.Cast(\"int32\", W[j, k])\n"
#define MARKED(names) LAYER("    T.func_attr({\"tirc.constant_buffers\": " names "})\n")

#define EXPECT_OK(call) ck_assert_msg((call) == TIRC_OK, "%s", error.cause)

typedef struct {
    tirc_module *module;
    tirc_device *device;
    tirc_executable *executable;
    _Alignas(16) int8_t x[ROWS][DEPTH];
    _Alignas(16) int8_t weights[2][COLUMNS * DEPTH + 24];
    _Alignas(16) int32_t y[ROWS][COLUMNS];
} Model;

static tirc_module *saved_and_opened(tirc_module *module)
{
    tirc_error error;
    char *bytes = NULL;
    size_t size = 0;
    EXPECT_OK(tirc_save(&module, 1, &bytes, &size, &error));
    tirc_module_free(module);
    EXPECT_OK(tirc_module_open(bytes, size, NULL, &module, &error));
    tirc_free(bytes);
    return module;
}

/* Marked by the attribute, or else by the option and then saved. */
static Model *load_model(const char *target, bool by_attribute)
{
    Model *model = aligned_alloc(_Alignof(Model), sizeof *model);
    ck_assert_ptr_nonnull(model);
    Dice dice = dice_for(1);
    for (size_t i = 0; i < sizeof *model; i++)
        ((char *)model)[i] = (char)roll(&dice, 256);
    const char *source = by_attribute ? MARKED("[\"W\"]") : LAYER("");
    tirc_compile_options options = {sizeof options, .target = target, .lazy = true,
                                    .constant_buffers = (const char *[]){"W"}, .constant_buffer_count = !by_attribute};
    tirc_error error;
    EXPECT_OK(tirc_compile(source, strlen(source), &options, &model->module, &error));
    model->module = by_attribute ? model->module : saved_and_opened(model->module);
    tirc_device_options simulator = {sizeof simulator, .kind = TIRC_DEVICE_SIM};
    EXPECT_OK(tirc_device_open(&simulator, &model->device, &error));
    EXPECT_OK(tirc_load(model->module, model->device, &model->executable, &error));
    return model;
}

static void free_model(Model *model)
{
    tirc_executable_free(model->executable);
    tirc_device_close(model->device);
    tirc_module_free(model->module);
    free(model);
}

static tirc_status prepare(const Model *model, tirc_arg weights, tirc_prepared **prepared, tirc_error *error)
{
    tirc_arg args[3] = {[1] = weights};
    return tirc_prepare(model->executable, &(tirc_call){sizeof(tirc_call), args, .arg_count = 3}, prepared, error);
}

static tirc_status launch(Model *model, int rows, int8_t *weights, const tirc_prepared *prepared, tirc_error *error)
{
    tirc_arg args[] = {tirc_pointer(model->x), tirc_pointer(weights), tirc_pointer(model->y)};
    tirc_call call = {sizeof call, args, 3, &(tirc_setting){"m", tirc_int(rows)}, 1, .prepared = prepared};
    memset(model->y, 0x55, sizeof model->y);
    return tirc_launch(model->executable, &call, error);
}

static int wrong_sums(const Model *model, const int8_t *weights)
{
    int wrong = 0;
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        int32_t sum = 0;
        for (int k = 0; k < DEPTH; k++)
            sum += model->x[i / COLUMNS][k] * weights[i % COLUMNS * DEPTH + k];
        wrong += model->y[i / COLUMNS][i % COLUMNS] != sum;
    }
    return wrong;
}

TEST_EACH(prepared_launches_read_the_copy_and_others_make_their_own, 2)
{
    Model *model = load_model(warp_kinds[_i], _i);
    tirc_error error;
    int8_t *layers[2] = {model->weights[0], model->weights[1] + 1 /* misaligned */}, kept[COLUMNS * DEPTH];
    tirc_prepared *prepared[2];
    for (int i = 0; i < 2; i++)
        EXPECT_OK(prepare(model, tirc_pointer(layers[i]), &prepared[i], &error));
    for (int i = 0; i < 4; i++) {
        EXPECT_OK(launch(model, ROWS, layers[i % 2], i < 2 ? prepared[i] : NULL, &error));
        ck_assert_int_eq(wrong_sums(model, layers[i % 2]), 0);
    }
    /* Only a launch that does not repack can miss this. */
    memcpy(kept, layers[0], sizeof kept);
    memset(layers[0], 0, sizeof kept);
    EXPECT_OK(launch(model, ROWS, layers[0], prepared[0], &error));
    ck_assert_int_eq(wrong_sums(model, kept), 0);
    EXPECT_OK(launch(model, ROWS, layers[0], NULL, &error));
    ck_assert_int_eq(wrong_sums(model, layers[0]), 0);
    tirc_prepared_free(prepared[0]);
    tirc_prepared_free(prepared[1]);
    free_model(model);
}

TEST(constants_serve_only_what_they_were_prepared_from)
{
    Model *model = load_model("sm_80", true);
    tirc_error error;
    tirc_prepared *prepared = NULL;
    ck_assert_int_eq(prepare(model, (tirc_arg){0}, &prepared, &error), TIRC_ERROR_ARGUMENT);
    ck_assert_str_eq(error.cause, "the constant buffer W was given no value");
    EXPECT_OK(prepare(model, tirc_pointer(model->weights[0]), &prepared, &error));
    ck_assert_int_eq(launch(model, 3, model->weights[1], prepared, &error), TIRC_ERROR_ARGUMENT);
    ck_assert_str_eq(error.cause, "W is not the buffer that the call's constants were prepared from");
    tirc_executable *first = model->executable;
    EXPECT_OK(tirc_load(model->module, model->device, &model->executable, &error));
    ck_assert_int_eq(launch(model, 3, model->weights[0], prepared, &error), TIRC_ERROR_ARGUMENT);
    ck_assert_str_eq(error.cause, "the call's constants were prepared for another executable");
    tirc_prepared_free(prepared);
    tirc_executable_free(first);
    free_model(model);
}

TEST(all_ranges_of_rows_share_one_copy)
{
    char *text = emitted(&(Trial){MARKED("[\"W\"]"), .target = "sm_80"}, TIRC_FORMAT_LOWERED);
    ck_assert_int_eq(occurrences(text, "tirc.lasting"), 1);
    ck_assert_int_gt(occurrences(text, "T.kernel(\"f_product"), 1);
    tirc_free(text);
}

/* A copy that the rounds share is made once, before the loop. Weights that differ between rounds have none. */
TEST_EACH(copies_are_not_made_in_host_loops, 3)
{
    static const struct {
        const char *weights;
        bool is_used_before;
        int copies;
    } cases[] = {{"W[0, j, k]", false, 1}, {"W[0, j, k]", true, 1}, {"W[t, j, k]", false, 0}};
    Script s = {0};
    line(&s, 0, "@T.prim_func");
    line(&s, 0,
         "def f(W: T.Buffer((2, 72, 203), 'int8'), H: T.Buffer((40, 203), 'int8'), Y: T.Buffer((40, 72), 'int32')):");
    line(&s, 1, "T.func_attr({'tirc.constant_buffers': ['W']})");
    for (int depth = cases[_i].is_used_before ? 1 : 2; depth <= 2; depth++) {
        if (depth == 2)
            line(&s, 1, "for t in range(2):");
        line(&s, depth, "for i, j, k in T.grid(40, 72, 203):");
        line(&s, depth + 1, "Y[i, j] += T.Cast('int32', H[i, k]) * T.Cast('int32', %s)", cases[_i].weights);
    }
    line(&s, 2, "for i, k in T.grid(40, 203):");
    line(&s, 3, "H[i, k] = T.Cast('int8', Y[39 - i, k %% 72])");
    Trial trial = {s.text, .target = "sm_80"};
    char *text = emitted(&trial, TIRC_FORMAT_LOWERED);
    ck_assert_int_eq(occurrences(text, "tirc.lasting"), cases[_i].copies);
    ck_assert(!strstr(strstr(text, "for t in"), "tirc.lasting"));
    tirc_free(text);
    expect_correct(&trial, NULL);
}

TEST_EACH(wrong_marks_are_refused, 3)
{
    static const char *const cases[][2] = {
        {MARKED("[\"V\"]"), "V is marked as constant, but f has no buffer parameter of that name"},
        {MARKED("[\"W\", \"Y\"]"), "Y is marked as constant, but the function writes it"},
        {MARKED("\"W\""), "\"tirc.constant_buffers\" must be a list of names, such as [\"W\"]"},
    };
    tirc_error error;
    ck_assert(!can_lower(&(Trial){cases[_i][0], .target = "sm_80"}, &error));
    ck_assert_str_eq(error.cause, cases[_i][1]);
}
