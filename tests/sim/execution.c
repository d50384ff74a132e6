/* Kernels that must run, and what they must leave in memory. */
#include "trial.h"

static const char *const ID_REGISTERS[][2] = {{"nvvm.read.ptx.sreg.tid", "nvvm.read.ptx.sreg.ctaid"},
                                              {"amdgcn.workitem.id", "amdgcn.workgroup.id"}};
static const char *const CHIPS[] = {"sm_80", "gfx90a"};

TEST_EACH(every_thread_of_a_3d_grid_runs_once, 2)
{
    const int extents[] = {5, 3, 7, 2, 4, 3};
    const char *body = "%i6 = add i32 0, 0\n";
    for (int i = 5; i >= 0; i--)
        body = ir("%s %%r%d = call i32 @llvm.%s.%c()\n %%m%d = mul i32 %%i%d, %d\n %%i%d = add i32 %%m%d, %%r%d\n",
                  body, i, ID_REGISTERS[_i][i / 3], 'x' + i % 3, i, i + 1, extents[i], i, i, i);
    body = ir("%s %%p = getelementptr i32, G %%C, i32 %%i0\n %%old = load i32, G %%p\n %%sum = add i32 %%old, %%i0\n"
              "%%new = add i32 %%sum, 1\n store i32 %%new, G %%p",
              body);
    Memory *memory =
        passing((Trial){.body = body, .chip = CHIPS[_i], .block = {5, 3, 7}, .grid = {2, 4, 3}, .options.workers = 3},
                fresh_memory());
    for (int i = 0; i < BUFFER_WORDS; i++)
        ck_assert_int_eq(memory->c.i32[i], i < 5 * 3 * 7 * 2 * 4 * 3 ? i + 1 : 0);
}

TEST_EACH(a_barrier_lets_threads_trade_through_shared_memory, 2)
{
    const char *body =
        ir("store i32 %%tid, L %%s\n %s\n %%other = sub i32 199, %%tid\n %%p = getelementptr i32, L %%S, i32 %%other\n"
           "%%v = load i32, L %%p\n store i32 %%v, G %%c",
           _i ? AMD_BARRIER : BARRIER);
    Memory *memory = passing((Trial){.body = body, .chip = CHIPS[_i], .block = {200}}, fresh_memory());
    for (int i = 0; i < 200; i++)
        ck_assert_int_eq(memory->c.i32[i], 199 - i);
}

TEST(each_thread_has_its_own_local_arrays)
{
    const char *body =
        "%x = alloca [8 x i32], addrspace(5)\n %k = and i32 %tid, 7\n"
        "%p = getelementptr i32, ptr addrspace(5) %x, i32 %k\n store i32 %tid, ptr addrspace(5) %p\n" AMD_BARRIER "\n"
        "%v = load i32, ptr addrspace(5) %p\n store i32 %v, G %c";
    Memory *memory = passing((Trial){.body = body, .chip = "gfx942", .block = {70}}, fresh_memory());
    for (int i = 0; i < 70; i++)
        ck_assert_int_eq(memory->c.i32[i], i);
}

TEST(helpers_tables_and_generic_pointers_work)
{
    const char *before = "@table = addrspace(4) constant [2 x <2 x i32>] [<2 x i32> <i32 5, i32 6>,\n"
                         "<2 x i32> <i32 7, i32 8>]\n"
                         "define i32 @fetch(ptr %p) noinline {\n %v = load i32, ptr %p\n ret i32 %v\n}";
    const char *body = "store i32 40, L %s\n %odd = trunc i32 %tid to i1\n %in_shared = addrspacecast L %s to ptr\n"
                       "%in_table = getelementptr i32, ptr addrspacecast (ptr addrspace(4) @table to ptr), i32 %tid\n"
                       "%p = select i1 %odd, ptr %in_table, ptr %in_shared\n"
                       "%v = call i32 @fetch(ptr %p)" AT(1) "store i32 %v, G %c";
    Memory *memory = passing((Trial){.body = body, .before = before, .block = {4}}, fresh_memory());
    for (int i = 0; i < 4; i++)
        ck_assert_int_eq(memory->c.i32[i], i % 2 ? 5 + i : 40);
}

TEST(memory_intrinsics_copy_and_fill)
{
    const char *body =
        "call void @llvm.memcpy.p3.p1.i32(L %S, G %A, i32 1024, i1 0)\n"
        "%p = getelementptr i32, L %S, i32 2\n call void @llvm.memset.p3.i64(L %p, i8 1, i64 401, i1 0)\n"
        "call void @llvm.memmove.p1.p3.i64(G %C, L %S, i64 1024, i1 0)";
    Memory *memory = passing((Trial){.body = body}, fresh_memory());
    for (int i = 0; i < 256; i++)
        ck_assert_int_eq(memory->c.i32[i], i == 102 ? 1 : i >= 2 && i < 102 ? 0x01010101 : i);
}

TEST(unwritten_local_memory_is_nan_in_every_block)
{
    const char *body = "%x = alloca float\n %u = load float, ptr %x\n store float 0.0, ptr %x\n"
                       "%p = getelementptr float, G %B, i32 %bid\n store float %u, G %p";
    Memory *memory = passing((Trial){.body = body, .grid = {3}}, fresh_memory());
    for (int i = 0; i < 3; i++)
        ck_assert_float_nan(memory->b.f32[i]);
}

TEST(a_fresh_allocation_is_nan)
{
    Ctx cx = {0};
    Device *device = open_simulator(&cx);
    float values[3];
    DeviceAddress address = device->ops->allocate(&cx, device, sizeof values);
    device->ops->download(&cx, device, values, address, sizeof values);
    device->ops->release(device, address);
    device->ops->close(device);
    ck_assert_uint_eq(address % 256, 0);
    ck_assert_float_nan(values[0]);
    ck_assert_float_nan(values[2]);
}

TEST(the_simulator_has_few_processors_unless_it_counts_for_the_chip)
{
    static const struct {
        SimOptions options;
        int processors;
    } cases[] = {{{0}, 4}, {{.counts = true}, 0}, {{.max_blocks = 2}, 0}, {{.processors = 7, .counts = true}, 7}};
    for (int i = 0; i < COUNT_OF(cases); i++) {
        Ctx cx = {0};
        Device *device = open_simulator_with(&cx, cases[i].options);
        ck_assert_int_eq(device->processors, cases[i].processors);
        device->ops->close(device);
    }
}
