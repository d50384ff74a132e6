#include "api/client.h"
#include "cli/shell.h"
#include "stand_ins/machine.h"

#include <stdalign.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    char *bytes;
    size_t size;
} Saved;

static Saved save_two_steps(const char *const *targets, size_t count)
{
    tirc_module *modules[8];
    for (size_t i = 0; i < count; i++)
        modules[i] = parse_kernel("two_steps", targets[i]);
    Saved saved = {0};
    OK(tirc_save, modules, count, &saved.bytes, &saved.size);
    for (size_t i = 0; i < count; i++)
        tirc_module_free(modules[i]);
    return saved;
}

static void expect_two_steps(tirc_module *module)
{
    alignas(256) int32_t a[24], b[24] = {0}, evaluated[24] = {0};
    for (int i = 0; i < 24; i++)
        a[i] = i;
    DLTensor input = HOST_TENSOR(a, INT32, 3, 8);
    OK(tirc_evaluate, module, &CALL(tirc_tensor(&input), tirc_pointer(evaluated)));
    Simulation run = simulate(module);
    OK(tirc_launch, run.executable, &CALL(tirc_tensor(&input), tirc_pointer(b)));
    for (int i = 0; i < 24; i++)
        ck_assert(b[i] == 46 - 2 * i && evaluated[i] == b[i]);
    FAILS(TIRC_ERROR_ARGUMENT, "A must have extent 8", tirc_launch, run.executable,
          &CALL(tirc_tensor(&HOST_TENSOR(a, INT32, 4, 6)), tirc_pointer(b)));
    ck_assert_int_eq(error.line, 25);
    end_simulation(run);
}

/* Never make this file again: a later format gets another one beside it. */
TEST_EACH(a_module_of_format_1_opens_and_runs, 2)
{
    static char bytes[1 << 16];
    FILE *file = fopen(SOURCE_DIR "/tests/api/embedding/format_1.tirc", "rb");
    ck_assert_ptr_nonnull(file);
    size_t size = fread(bytes, 1, sizeof bytes, file);
    fclose(file);
    tirc_module *module = NULL;
    OK(tirc_module_open, bytes, size,
       (&(tirc_open_options){sizeof(tirc_open_options), .target = _i ? "gfx942" : "sm_80"}), &module);
    memset(bytes, 0, size);
    expect_two_steps(module);
}

TEST(a_device_gets_the_newest_target_that_it_runs)
{
    static const char *const targets[] = {"sm_75", "sm_90a", "gfx942", "sm_80"};
    static const struct {
        tirc_device_kind kind;
        int capability;
        const char *target;
    } chips[] = {{TIRC_DEVICE_CUDA, 90, "sm_90a"}, {TIRC_DEVICE_CUDA, 120, "sm_80"}, {TIRC_DEVICE_CUDA, 75, "sm_75"},
                 {TIRC_DEVICE_CUDA, 70, NULL},     {TIRC_DEVICE_HIP, 0, "gfx942"},   {TIRC_DEVICE_SIM, 0, "sm_75"}};
    Saved saved = save_two_steps(targets, COUNT(targets));
    for (size_t i = 0; i < COUNT(chips); i++) {
        Simulation run = {0};
        machine.capability = chips[i].capability;
        OK(tirc_device_open, (&(tirc_device_options){sizeof(tirc_device_options), .kind = chips[i].kind}), &run.device);
        tirc_open_options options = {sizeof options, .device = run.device};
        if (chips[i].target) {
            OK(tirc_module_open, saved.bytes, saved.size, &options, &run.module);
            ck_assert_str_eq(tirc_module_describe(run.module)->target, chips[i].target);
            OK(tirc_load, run.module, run.device, &run.executable);
        } else {
            FAILS(TIRC_ERROR_DEVICE, "it has code for sm_75, sm_90a, gfx942, sm_80", tirc_module_open, saved.bytes,
                  saved.size, &options, &run.module);
        }
        end_simulation(run);
    }
    tirc_module *module = NULL;
    OK(tirc_module_open, saved.bytes, saved.size, NULL, &module);
    tirc_free(saved.bytes);
    expect_two_steps(module);
}

TEST(any_change_to_a_file_is_refused)
{
    Saved saved = save_two_steps((const char *[]){"sm_80"}, 1);
    tirc_module *module = NULL;
    uint8_t *bytes = (uint8_t *)saved.bytes;
    size_t accepted = 0;
    for (size_t at = 0; at < saved.size; at += 1 + at / 64) {
        bytes[at] ^= 1U << at % 8;
        accepted += tirc_module_open(saved.bytes, saved.size, NULL, &module, NULL) != TIRC_ERROR_SOURCE;
        bytes[at] ^= 1U << at % 8;
        accepted += tirc_module_open(saved.bytes, at, NULL, &module, NULL) != TIRC_ERROR_SOURCE;
    }
    ck_assert_uint_eq(accepted, 0);
    FAILS(TIRC_ERROR_SOURCE, "checksum", tirc_module_open, saved.bytes, saved.size + 1, NULL, &module);
    saved.bytes[strlen(TIRC_MODULE_MAGIC) + 1] = 2;
    FAILS(TIRC_ERROR_SOURCE, "later version", tirc_module_open, saved.bytes, saved.size, NULL, &module);
    FAILS(TIRC_ERROR_SOURCE, "not a saved module", tirc_module_open, "def f(): pass", 13, NULL, &module);
    tirc_free(saved.bytes);
}

TEST(only_one_function_for_different_targets_is_saved_together)
{
    tirc_module *modules[] = {parse_kernel("axpy", "sm_80"), parse_kernel("axpy", "sm_80"),
                              parse_kernel("matmul", "sm_86")};
    char *bytes = NULL;
    FAILS(TIRC_ERROR_USAGE, "sm_80 is among the targets twice", tirc_save, modules, 2, &bytes, NULL);
    FAILS(TIRC_ERROR_USAGE, "must be of one function", tirc_save, modules + 1, 2, &bytes, NULL);
    FAILS(TIRC_ERROR_USAGE, "no module", tirc_save, modules, 0, &bytes, NULL);
    for (size_t i = 0; i < COUNT(modules); i++)
        tirc_module_free(modules[i]);
}

static const Expectation commands[] = {
    {"tirc compile k.py --func two_steps --target sm_80,gfx942 --target sm_86 --emit module -o m", 0, NULL, NULL},
    {"tirc run m --device sim --target gfx942 --set n=3 --check", 0, "check passed: all 24", NULL},
    {"LD_LIBRARY_PATH=$STAND_INS tirc run - --set n=3 <m", 0, NULL, "running sm_86 code on cuda"},
    {"tirc explain m --target gfx942 --set n=100", 0, "3328 bytes", NULL},
    {"tirc compile m --target sm_86 >a && tirc compile k.py --func two_steps --target sm_86 | cmp a", 0, NULL, NULL},
    {"tirc compile m --emit module --target gfx942 | tirc explain - --json", 0, "\"target\": \"gfx942\"", NULL},
    {"tirc compile m --emit tir", 2, NULL, "a saved module has no loops to print"},
    {"tirc compile m --emit ll", 2, NULL, "a saved module has no code in this format"},
    {"tirc compile m --set n=1", 2, NULL, "m is a saved module"},
    {"tirc run m --target sm_70 --device sim", 1, NULL, "has no code for sm_70"},
    {"sed 's/\\r$//' m >unix; tirc run unix --device sim", 1, NULL, "its line ends have changed"},
    {"sed 's/$/\\r/' m >dos; tirc run dos --device sim", 1, NULL, "its line ends have changed"},
    {"head -c 999 m >short; tirc run short --device sim", 1, NULL, "short: error: the saved module is damaged"},
    {"tirc compile k.py --func axpy --target sm_80,sm_86", 2, NULL, "only --emit module takes several targets"},
};

TEST(the_command_saves_runs_and_explains_modules)
{
    for (size_t i = 0; i < COUNT(commands); i++)
        expect(commands[i]);
}
