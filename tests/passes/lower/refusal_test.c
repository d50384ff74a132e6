/* What cannot be compiled correctly is refused, with its line and its cause. */
#include "harness.h"

#include <string.h>

#define TX "for t in T.thread_binding(32, thread='threadIdx.x'):"
#define BX "for b in T.thread_binding(4, thread='blockIdx.x'):"
#define SUM(loop, update) \
    loop "\n  with T.block('s'):\n   c = T.axis.reduce(32, t)\n   with T.init():\n    Y[0] = 0\n   Y[0] = " update
#define PIPELINE(annotations)                                                                                       \
    "S = T.alloc_buffer((32,), 'int32', scope='shared')\n " TX "\n  for k in T.serial(4, annotations={" annotations \
    "}):\n"                                                                                                         \
    "   S[t] = X[k]\n   Y[t] = Y[t] + S[t]"
#define HANDOVER(write, read)                                                                                   \
    "L = T.alloc_buffer((32,), 'int32', scope='local')\n " TX "\n  L[t] = 0\n " TX "\n  " write " = X[t]\n " TX \
    "\n  Y[t] = " read
#define FRAGMENT "F = T.alloc_buffer((256,), 'int32', scope='wmma.accumulator')\n "

/* Each body starts on line 3. */
static const struct {
    const char *target, *body;
    int line;
    const char *cause;
} refusals[] = {
    {"sm_80", "for t in T.thread_binding(2048, thread='threadIdx.x'):\n  Y[t] = 0", 3,
     "too many threads: threadIdx.x has 2048"},
    {"sm_80", "for t in T.thread_binding(65, thread='threadIdx.z'):\n  Y[t] = 0", 3,
     "threadIdx.z has 65, but sm_80 allows 64"},
    {"gfx942", "for u in T.thread_binding(33, thread='threadIdx.y'):\n  " TX "\n   Y[u * 32 + t] = 0", 3,
     "a block has 1056"},
    {"sm_61",
     "S = T.alloc_buffer((16384,), 'int32', scope='shared')\n " TX
     "\n  for i in range(512):\n   S[i * 32 + t] = i\n  Y[t] = S[X[t]]",
     3, "a block needs 65536 bytes, but sm_61 allows 49152"},
    {"gfx90a",
     "L = T.alloc_buffer((99999,), 'int32', scope='local')\n " TX
     "\n  for i in range(99999):\n   L[i] = i\n  Y[t] = L[X[t]]",
     3, "too much local memory"},
    {"sm_80", SUM("for t in T.thread_binding(32, thread='blockIdx.x'):", "Y[0] + X[c]"), 3,
     "cannot be bound to blockIdx.x"},
    {"sm_80", SUM(TX, "Y[0] - X[c]"), 4, "not an associative and commutative"},
    {"sm_80", SUM(TX, "T.min(Y[0] + X[c], 2000000000)"), 4, "not an associative and commutative"},
    {"sm_80", SUM(TX, "Y[0] * 2 + X[c]"), 4, "not an associative and commutative"},
    {"sm_80", SUM(TX, "T.max(T.min(Y[0] + X[c], 127), -128)"), 4, "not an associative and commutative"},
    {"sm_80", SUM(TX, "T.if_then_else(Y[0] < 5, Y[0] + 1, Y[0])"), 4, "not an associative and commutative"},
    {"sm_80",
     TX "\n  with T.block('s'):\n   c = T.axis.reduce(16, t % 16)\n   with T.init():\n    Y[0] = 0\n   Y[0] += X[c]", 4,
     "must start in thread 0"},
    {"sm_80",
     "L = T.alloc_buffer((32,), 'int32', scope='local')\n for t in T.thread_binding(1, thread='threadIdx.x'):\n  for j "
     "in range(32):\n   L[j] = X[j]\n " TX "\n  Y[t] = L[t]",
     8, "threads that never write it"},
    {"sm_80",
     TX "\n  for i in range(6):\n   for b in T.thread_binding(6, thread='blockIdx.x'):\n    Y[(i + b) * 32 + t] = i", 4,
     "different blocks may reach one element"},
    {"sm_80",
     "for u in T.thread_binding(4, thread='threadIdx.y'):\n  with T.block('o'):\n   r = T.axis.reduce(4, u)\n   with "
     "T.init():\n    Y[0] = 0\n   " TX
     "\n    with T.block('i'):\n     c = T.axis.reduce(32, t)\n     Y[0] += X[r * 32 + c]",
     4, "not an associative"},
    {"sm_80", "x = Y[0]\n " BX "\n  Y[b] = Y[b] + x", 3, "reads 'Y' once for several blocks"},
    {"sm_80", "if Y[0] < 9:\n  " BX "\n   Y[b] = 9", 3, "reads 'Y' once for several blocks"},
    {"sm_80", TX "\n  x = Y[t]\n  " BX "\n   Y[b * 32 + t] = x + 1", 4, "reads 'Y' once for several blocks"},
    {"sm_80", "for t in T.thread_binding(T.min(Y[0], 32), thread='threadIdx.x'):\n  Y[t] = 0", 3,
     "reads 'Y' once for several threads"},
    {"sm_80", "x = X[0]\n " TX "\n  for i in range(6):\n   " BX "\n    Y[(i + b) * 32 + t] = x + i", 5,
     "different blocks may reach one element"},
    {"sm_80", TX "\n  while X[t] > 0:\n   " BX "\n    Y[b * 32 + t] = 0", 4, "cannot stand inside this statement"},
    {"sm_80",
     TX "\n  L = T.alloc_buffer((1,), 'int32', scope='local')\n  L[0] = t\n  " BX "\n   Y[b * 32 + t] = L[0]\n  " BX
        "\n   X[b * 32 + t] = Y[(3 - b) * 32 + t] + L[0]",
     4, "allocate it inside each"},
    {"sm_80", "for v in T.thread_binding(4, thread='vthread.x'):\n  x = X[v]\n  Y[0] = x", 5, "which is a race"},
    {"sm_80", TX "\n  Y[0] = Y[0] + X[t]", 4, "which is a race"},
    {"sm_80", TX "\n  if t < 20:\n   Y[0] = Y[0] + 1", 5, "which is a race"},
    {"sm_80",
     "L = T.alloc_buffer((1,), 'int32', scope='local')\n " TX "\n  if t == 0:\n   L[0] = X[0]\n " TX "\n  Y[t] = L[0]",
     8, "threads that never write it"},
    {"sm_80", TX "\n  L = T.alloc_buffer((1,), 'int32', scope='local')\n  if t == 5:\n   L[0] = X[t]\n  Y[t] = L[0]", 7,
     "threads that never write it"},
    {"sm_80", "L = T.alloc_buffer((33,), 'int32', scope='local')\n " TX "\n  L[t] = X[t]\n " TX "\n  Y[t] = L[t + 1]",
     7, "another thread wrote"},
    {"sm_80", HANDOVER("L[t]", "L[X[t]]"), 9, "another thread wrote, on line 7"},
    {"sm_80", HANDOVER("L[31 - t]", "L[t]"), 9, "another thread wrote, on line 7"},
    {"sm_80", HANDOVER("L[X[t]]", "L[t]"), 9, "another thread wrote, on line 7"},
    {"gfx942", HANDOVER("L[t ^ X[0] & 31]", "L[t]"), 9, "another thread wrote, on line 7"},
    {"sm_80", "for t in T.thread_binding(X[0], thread='threadIdx.x'):\n  Y[t] = 0", 3,
     "must be known before the launch"},
    {"sm_80",
     "S = T.alloc_buffer((32,), 'int32', scope='shared')\n " TX
     "\n  for i in range(X[t]):\n   S[t] = i\n   Y[t] = S[31 - t]",
     5, "its length differs between them"},
    {"sm_80", PIPELINE("'software_pipeline_stage': [1, 0], 'software_pipeline_order': [0, 1]"), 5,
     "runs child 1 before child 0"},
    {"sm_80", PIPELINE("'software_pipeline_stage': [0], 'software_pipeline_order': [0]"), 5, "the loop has 2 children"},
    {"sm_80", PIPELINE("'software_pipeline_stage': 'fast', 'software_pipeline_order': [0, 1]"), 5,
     "a list of integers"},
    {"sm_80", FRAGMENT TX "\n  F[t] = 1\n  Y[t] = F[t]", 5, "only matrix instructions can touch"},
    {"sm_61", FRAGMENT TX "\n  T.tvm_fill_fragment(F.data, 16, 16, 16, 0, 0)", 5, "sm_61 has no matrix instruction"},
    {"sm_80", FRAGMENT TX "\n  if t < 5:\n   T.tvm_fill_fragment(F.data, 16, 16, 16, 0, 0)", 5,
     "threadIdx.x is the lane"},
    {"sm_80", TX "\n  with T.block('b'):\n   T.block_attr({'meta_schedule.auto_tensorize': 'fast'})\n   Y[t] = 0", 4,
     "unknown tensor intrinsic \"fast\""},
    {"sm_80",
     TX "\n  with T.block('b'):\n   T.block_attr({'meta_schedule.auto_tensorize': 'dp4a'})\n   while Y[t] > 0:\n    "
        "Y[t] = 0",
     4, "may hold only loops, guards and stores"},
    {"sm_80", TX "\n  with T.block('b'):\n   T.block_attr({'buffer_dim_align': [[0, 7, 32, 8]]})\n   Y[t] = 0", 4,
     "buffer_dim_align"},
};

TEST_EACH(refuses_with_line_and_cause, sizeof refusals / sizeof refusals[0])
{
    Script script = {0};
    line(&script, 0, "@T.prim_func\ndef f(X: T.Buffer((4096,), 'int32'), Y: T.Buffer((4096,), 'int32')):\n %s",
         refusals[_i].body);
    tirc_compile_options options = {sizeof options, .target = refusals[_i].target};
    tirc_module *module = NULL;
    tirc_error error;
    ck_assert_int_eq(tirc_compile(script.text, strlen(script.text), &options, &module, &error), TIRC_ERROR_SOURCE);
    ck_assert_msg(strstr(error.cause, refusals[_i].cause), "the cause is: %s", error.cause);
    ck_assert_int_eq(error.line, refusals[_i].line);
}

TEST(refuses_sizes_whose_product_overflows)
{
    const char *source = "@T.prim_func\n"
                         "def f(x: T.handle):\n"
                         " m, n = T.int32(), T.int32()\n"
                         " X = T.match_buffer(x, (m, n), 'int8')\n"
                         " for i in T.thread_binding(m * n, thread='blockIdx.x'):\n"
                         "  X[i // n, i % n] = T.int8(0)\n";
    tirc_setting sizes[] = {{"m", tirc_int(65536)}, {"n", tirc_int(65537)}};
    tirc_compile_options options = {sizeof options, .target = "sm_80", .constants = sizes, .constant_count = 2};
    tirc_module *module = NULL;
    tirc_error error;
    ck_assert_int_ne(tirc_compile(source, strlen(source), &options, &module, &error), TIRC_OK);
    ck_assert_ptr_nonnull(strstr(error.cause, "m * n overflows int32"));

    options.constant_count = 0;
    tirc_device *device = NULL;
    tirc_executable *executable = NULL;
    ck_assert_int_eq(tirc_compile(source, strlen(source), &options, &module, NULL), TIRC_OK);
    ck_assert_int_eq(
        tirc_device_open(&(tirc_device_options){sizeof(tirc_device_options), .kind = TIRC_DEVICE_SIM}, &device, NULL),
        TIRC_OK);
    ck_assert_int_eq(tirc_load(module, device, &executable, NULL), TIRC_OK);
    tirc_arg never_used = tirc_pointer(&options);
    tirc_call call = {sizeof call, &never_used, 1, sizes, .setting_count = 2};
    ck_assert_int_eq(tirc_launch(executable, &call, &error), TIRC_ERROR_ARGUMENT);
    ck_assert_ptr_nonnull(strstr(error.cause, "m * n is 4295032832, which overflows int32"));
    tirc_executable_free(executable);
    tirc_device_close(device);
    tirc_module_free(module);
}
