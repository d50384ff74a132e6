/* Random reductions across threads: any counts, axes, types, reducers and destinations. */
#include "harness.h"

#include <stdio.h>
#include <string.h>

typedef struct {
    int extent[3];
    bool reduces[3];
    int groups, threads; /* in a block, and in a group */
    char group[64], rank[64];
} Block;

static void append_digit(char *index, size_t size, int axis, int place)
{
    size_t used = strlen(index);
    snprintf(index + used, size - used, " + t%d * %d", axis, place);
}

static Block random_block(Dice *dice)
{
    Block block = {.groups = 1, .threads = 1, .group = "0", .rank = "0"};
    int surely_reduces = roll(dice, 3), room = 1024;
    for (int axis = 0; axis < 3; axis++) {
        int extent = PICK(dice, int, 1, 1, 2, 2, 3, 4, 5, 8, 13, 16, 32, 33, 48, 64, 96, 250, 1000);
        while (extent > room || (axis == 2 && extent > 64))
            extent /= 2;
        room /= extent;
        block.extent[axis] = extent;
        block.reduces[axis] = axis == surely_reduces || roll(dice, 3) == 0;
        int *count = block.reduces[axis] ? &block.threads : &block.groups;
        append_digit(block.reduces[axis] ? block.rank : block.group, sizeof block.rank, axis, *count);
        *count *= extent;
    }
    return block;
}

static int bind_axes(Script *script, int depth, const Block *block, bool also_reducing)
{
    for (int axis = 2; axis >= 0; axis--)
        if (also_reducing || !block->reduces[axis])
            line(script, depth++, "for t%d in T.thread_binding(%d, thread='threadIdx.%c'):", axis, block->extent[axis],
                 'x' + axis);
    return depth;
}

static void write_reduction(Script *script, const Block *block, int length, const char *type, const char *scope,
                            const char *update)
{
    int rows = 2 * block->groups;
    line(script, 0, "@T.prim_func");
    line(script, 0, "def f(X: T.Buffer((%d, %d), '%s'), Y: T.Buffer((%d,), '%s')):", rows, length, type, rows, type);
    line(script, 1, "R = T.alloc_buffer((%d,), '%s', scope='%s')", rows, type, scope);
    line(script, 1, "for bx in T.thread_binding(2, thread='blockIdx.x'):");
    line(script, 2, "for ko in range(%d):", (length + block->threads - 1) / block->threads);
    int depth = bind_axes(script, 3, block, true);
    line(script, depth++, "with T.block('reduce'):");
    line(script, depth, "r = T.axis.spatial(%d, bx * %d + %s)", rows, block->groups, block->group);
    line(script, depth, "c = T.axis.reduce(%d, ko * %d + %s)", length, block->threads, block->rank);
    line(script, depth, "T.where(ko * %d + %s < %d)", block->threads, block->rank, length);
    line(script, depth, "with T.init():");
    line(script, depth + 1, "R[r] = T.Cast('%s', 1)", type);
    line(script, depth, "R[r] = %s", update);
    depth = bind_axes(script, 2, block, false);
    line(script, depth, "Y[bx * %d + %s] = R[bx * %d + %s]", block->groups, block->group, block->groups, block->group);
}

TEST_EACH(reduces_any_type_with_any_reducer, 40)
{
    Dice dice = dice_for(_i);
    Block block = random_block(&dice);
    const char *type = PICK(&dice, const char *, "int8", "uint16", "int32", "uint64", "bool", "float16", "bfloat16",
                            "float32", "float64", "float8_e5m2");
    const char *update = PICK(&dice, const char *, "T.max(R[r], X[r, c])", "T.min(X[r, c], R[r])",
                              "T.Select(X[r, c] > R[r], X[r, c], R[r])");
    if (strcmp(type, "bool") == 0)
        update = PICK(&dice, const char *, "R[r] ^ X[r, c]", "R[r] and X[r, c]", "R[r] != X[r, c]");
    else if (strstr(type, "int") && roll(&dice, 2))
        update = PICK(&dice, const char *, "R[r] + X[r, c]", "R[r] * (X[r, c] | 1)", "X[r, c] ^ R[r]");
    else if (strcmp(type, "float8_e5m2") != 0 && roll(&dice, 2))
        update = "R[r] + X[r, c]";
    Script script = {0};
    int length = 1 + roll(&dice, 3 * block.threads);
    write_reduction(&script, &block, length, type, PICK(&dice, const char *, "local", "shared", "global"), update);
    expect_correct(&(Trial){script.text, warp_kinds[_i % 3], .function = NULL}, NULL);
}

TEST_EACH(sums_match_a_sum_in_c, 12)
{
    Dice dice = dice_for(1000 + _i);
    Block block = random_block(&dice);
    Script script = {0};
    int length = 1 + roll(&dice, 3 * block.threads);
    write_reduction(&script, &block, length, "uint64", "local", "R[r] + X[r, c]");
    Memory memory;
    expect_correct(&(Trial){script.text, warp_kinds[_i % 2], .function = NULL}, &memory);
    for (int row = 0; row < 2 * block.groups; row++) {
        uint64_t sum = 1;
        for (int c = 0; c < length; c++)
            sum += ((uint64_t *)memory.before[0])[row * length + c];
        ck_assert_uint_eq(((uint64_t *)memory.after[1])[row], sum);
    }
    free_memory(&memory);
}

TEST(a_guard_on_the_result_is_refused)
{
    Script s = {0};
    line(&s, 0, "@T.prim_func");
    line(&s, 0, "def f(X: T.Buffer((32,), 'int32'), R: T.Buffer((1,), 'int32')):");
    line(&s, 1, "for t in T.thread_binding(32, thread='threadIdx.x'):");
    line(&s, 2, "with T.sblock('R'):");
    line(&s, 3, "c = T.axis.reduce(32, t)");
    line(&s, 3, "T.where(R[0] < 100)");
    line(&s, 3, "R[0] += X[c]");
    tirc_error error;
    ck_assert(!can_lower(&(Trial){s.text, "sm_80", .function = NULL}, &error));
    ck_assert_ptr_nonnull(strstr(error.cause, "guarded by its own result in 'R'"));
}
