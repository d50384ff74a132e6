/* Bounds, alignment and races. Each faulty kernel stands near one that is right. */
#include "trial.h"

#define EITHER(space, first, second) \
    "%odd = trunc i32 %tid to i1\n %p = select i1 %odd, " #space " %" #second ", " #space " %" #first "\n"
#define LOCAL_ARRAY "%x = alloca [8 x i32]\n %p = getelementptr i32, ptr %x, i32 %tid\n store i32 0, ptr %p" AT(3)

static const Verdict accesses[] = {
    {{SHIFTED(p, G, a, 4064) "load i32, G %p" AT(7), .block = {32}}, 0, NULL},
    {{SHIFTED(p, G, a, 4065) "load i32, G %p" AT(7), .block = {32}},
     7,
     "kernel k, block (0, 0, 0): thread (31, 0, 0) reads out of bounds: 4 bytes at byte 16384 of buffer A, which has "
     "16384"},
    {{SHIFTED(p, G, c, -1) "store i32 0, G %p" AT(8), .block = {2}},
     8,
     "writes out of bounds: 4 bytes at byte -4 of buffer C"},
    {{SHIFTED(p, G, a, 4094) "load <4 x i32>, G %p, align 4", .block = {1}},
     KERNEL_LINE,
     "16 bytes at byte 16376 of buffer A"},
    {{"load <4 x i32>, G %a, align 4", .block = {2}}, 0, NULL},
    {{"load <4 x i32>, G %a, align 16" AT(2), .block = {2}},
     2,
     "at byte 4 of buffer A, which is misaligned: it must be 16-byte"},
    {{"store i64 0, L %s, align 8" IN_S(2), .block = {2}}, 2, "at byte 4 of shared buffer S, which is misaligned"},
    {{"store i32 0, G %a" AT(2), .block = {1}}, 2, "writes byte 0 of buffer A, which is read-only"},
    {{"load i32, G inttoptr (i64 64 to G)" AT(2), .block = {1}}, 2, "no buffer holds them"},
    {{"store i32 0, ptr null" AT(2), .block = {1}}, 2, "no buffer holds them"},
    /* An overflow into a neighbour is caught if the location names the buffer, and bounded if it does not. */
    {{"store i32 0, L %s" IN_S(4), .block = {257}},
     4,
     "thread (256, 0, 0) writes out of bounds: 4 bytes at byte 1024 of shared buffer S"},
    {{SHIFTED(p, L, t, -1) "load i32, L %p" IN_T(4), .chip = "gfx90a"}, 4, "at byte -4 of shared buffer T"},
    {{SHIFTED(p, L, s, -300) "load i32, L %p" IN_S(4), .chip = "gfx90a"}, 4, "at byte -1200 of shared buffer S"},
    {{"store i32 0, L %s" AT(4), .block = {512}}, 0, NULL},
    {{"store i32 0, L %s" AT(4), .block = {513}}, 4, "at byte 2048 of shared memory, which has 2048"},
    /* What LLVM makes of accesses to two buffers. */
    {{EITHER(G, b, c) "store i32 0, G %p" LOCATED(5, 2), .block = {4}}, 0, NULL},
    {{EITHER(L, s, t) "store i32 0, L %p" AT(0), .block = {4}}, 0, NULL},
    {{"store <2 x i32> zeroinitializer, L getelementptr (i8, L @shared, i64 1020), align 4" IN_S(5), .block = {1}},
     0,
     NULL},
    {{"call void @llvm.memcpy.p3.p3.i64(L %t, L %s, i64 8, i1 0)" IN_T(5), .block = {1}}, 0, NULL},
    {{"call void @llvm.memset.p1.i64(G %C, i8 0, i64 -1, i1 0)" AT(5), .block = {1}}, 5, "writes out of bounds"},
    {{LOCAL_ARRAY, .block = {8}}, 0, NULL},
    {{LOCAL_ARRAY, .block = {9}}, 3, "at byte 32 of local buffer x, which has 32"},
    {{"%p = getelementptr i32, ptr @table, i32 %tid\n load i32, ptr %p" AT(3), .block = {3},
      .before = "@table = constant [2 x i32] [i32 1, i32 2]"},
     3,
     "at byte 8 of constant table table"},
};
TEST_VERDICTS(accesses)

#define NEXT(space, base) SHIFTED(next, space, base, 1)
#define WRITE_THEN_READ(between) NEXT(L, s) "store i32 %tid, L %s" IN_S(1) between "\n load i32, L %next" IN_S(2)
#define ALL_READ_ONE_WRITES(between, writer) \
    "load i32, L %S" IN_S(1) between "\n" ONLY_IF("eq i32 %tid, " #writer, "store i32 1, L %S" IN_S(2))

static const Verdict races_in_a_block[] = {
    {{WRITE_THEN_READ(BARRIER), .block = {64}}, 0, NULL},
    {{WRITE_THEN_READ(""), .block = {64}},
     1,
     "kernel k, block (0, 0, 0): data race: thread (1, 0, 0) writes byte 4 of shared buffer S, which thread (0, 0, 0) "
     "reads at line 2 with no barrier between"},
    {{WRITE_THEN_READ("call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 0, i32 1, i32 31)"), .block = {32}},
     2,
     "thread (0, 0, 0) reads byte 4 of shared buffer S, which thread (1, 0, 0) writes at line 1"},
    {{WRITE_THEN_READ(AMD_BARRIER), .chip = "gfx942", .block = {64}}, 0, NULL},
    {{WRITE_THEN_READ("call void @llvm.amdgcn.s.barrier()"), .chip = "gfx942", .block = {64}}, 2, "data race"},
    {{WRITE_THEN_READ("fence syncscope(\"wavefront\") release\n call void @llvm.amdgcn.s.barrier()\n fence acquire"),
      .chip = "gfx942", .block = {64}},
     2,
     "data race"},
    {{ALL_READ_ONE_WRITES(BARRIER, 63), .block = {64}}, 0, NULL},
    {{ALL_READ_ONE_WRITES("", 63), .block = {64}},
     2,
     "thread (63, 0, 0) writes byte 0 of shared buffer S, which thread (62, 0, 0) reads at line 1"},
    {{ALL_READ_ONE_WRITES("", 0), .block = {64}},
     1,
     "thread (1, 0, 0) reads byte 0 of shared buffer S, which thread (0, 0, 0) writes at line 2"},
    {{ALL_READ_ONE_WRITES("call i32 @llvm.nvvm.shfl.sync.bfly.i32(i32 -1, i32 0, i32 1, i32 31)", 0), .block = {32}},
     2,
     "thread (0, 0, 0) writes byte 0 of shared buffer S, which thread (31, 0, 0) reads"},
    /* Stores of one value are harmless, unless something depends on their order. */
    {{"store i32 7, L %S\n load i32, L %S\n store i32 7, G %C\n load i32, G %C", .block = {64}, .grid = {9},
      .options.workers = 3},
     0,
     NULL},
    {{"store i32 %tid, L %S" IN_S(1), .block = {2}}, 1, "which thread (0, 0, 0) writes at line 1"},
    {{"store i32 %tid, G %C" AT(1), .block = {2}}, 1, "writes byte 0 of buffer C, which thread (0, 0, 0) writes"},
    {{"store i32 7, L %S" AT(1) ONLY_IF("eq i32 %tid, 1", "store i32 8, L %S" AT(2)), .block = {2}}, 2, "data race"},
    {{ONLY_IF("eq i32 %tid, 0", "store i32 8, L %S" AT(1)) "store i32 7, L %S" AT(2), .block = {2}}, 2, "data race"},
    {{"%v = load i32, G %C" AT(1) "store i32 %v, G %C" AT(2), .block = {2}}, 1, "data race"},
    /* Neighbouring bytes do not meet, and accesses of different sizes do. */
    {{"%p = getelementptr i8, L %S, i32 %tid\n store i8 1, L %p\n load i8, L %p\n store i8 2, L %p", .block = {64}},
     0,
     NULL},
    {{"%p = getelementptr i8, L %S, i32 %tid\n store i8 1, L %p" AT(1) "load i64, L %S" AT(2), .block = {2}},
     1,
     "data race"},
    {{NEXT(G, c) "store i32 1, G %c\n" BARRIER "\n load i32, G %next", .block = {64}}, 0, NULL},
    {{NEXT(G, c) "store i32 1, G %c" AT(1) "load i32, G %next" AT(2), .block = {64}}, 1, "byte 4 of buffer C"},
    {{NEXT(G, b) "store i32 1, G %c" AT(1) "load i32, G %next" AT(2), .block = {64}}, 0, NULL},
    {{NEXT(G, b) "store i32 1, G %c" AT(1) "load i32, G %next" AT(2), .block = {64}, .c_is_b = true},
     1,
     "byte 4 of buffer C, which thread (0, 0, 0) reads as buffer B at line 2"},
};
TEST_VERDICTS(races_in_a_block)

#define OWN_WORD "%own = getelementptr i32, G %C, i32 %bid\n"

static const Verdict races_between_blocks[] = {
    {{OWN_WORD "%v = load i32, G %own\n store i32 %bid, G %own\n" SHIFTED(far, G, C, 4000) "load i32, G %far",
      .grid = {500}},
     0,
     NULL},
    {{OWN_WORD "store i32 1, G %own" AT(1) BARRIER
      "\n" ONLY_IF("eq i32 %bid, 400", SHIFTED(p, G, C, 17) "load i32, G %p" AT(2)),
      .grid = {500}},
     2,
     "kernel k, block (400, 0, 0): data race: thread (0, 0, 0) reads byte 68 of buffer C, which thread (0, 0, 0) of "
     "block (17, 0, 0) writes at line 1"},
    {{OWN_WORD SHIFTED(p, G, C, 300) "load i32, G %p" AT(1) "store i32 1, G %own" AT(2), .grid = {500}},
     2,
     "block (300, 0, 0): data race: thread (0, 0, 0) writes byte 1200 of buffer C, which thread (0, 0, 0) of block "
     "(299, 0, 0) reads"},
    {{"%v = udiv i32 %bid, 250\n store i32 %v, G %C" AT(1), .grid = {500}}, 1, "block (250, 0, 0): data race"},
    {{"store i32 3, G %C", .grid = {500}}, 0, NULL},
    /* Of many blocks that fail, the first is reported. */
    {{OWN_WORD SHIFTED(p, G, own, 3900) "store i32 0, G %p" AT(1), .grid = {500}}, 1, "block (196, 0, 0)"},
};

TEST_EACH(verdicts_on_many_blocks_do_not_depend_on_the_workers, 3 * COUNT_OF(races_between_blocks))
{
    Verdict verdict = races_between_blocks[_i / 3];
    verdict.trial.options.workers = 1 + _i % 3 * 3;
    check_verdict(&verdict);
}

/* Each block adds 1 twice to a word near one end of C, and reads a word that nobody writes. */
TEST(a_replay_starts_from_the_memory_that_the_launch_was_given)
{
    const char *body = "%low = sub i32 %bid, 250\n %at = and i32 %low, 4095\n %own = getelementptr i32, G %C, i32 %at\n"
                       "%u = load i32, G %own\n %v = add i32 %u, 1\n store i32 %v, G %own\n"
                       "%w = add i32 %u, 2\n store i32 %w, G %own\n"
                       "%far = getelementptr i32, G %C, i32 300\n %x = load i32, G %far\n store i32 %x, G %B";
    Memory *memory = fresh_memory();
    memory->c = memory->a;
    passing((Trial){body, .grid = {500}, .options.workers = 4}, memory);
    for (int i = 0; i < BUFFER_WORDS; i++)
        ck_assert_int_eq(memory->c.i32[i], i < 250 || i >= BUFFER_WORDS - 250 ? i + 2 : i);
    ck_assert_int_eq(memory->b.i32[0], 300);
}

/* Epochs are numbered anew after 2^18 - 2 barriers, so these reads fall in an epoch with the number of the writes'. */
#define MUCH_LATER                                              \
    NEXT(G, c)                                                  \
    SHIFTED(beside, L, s, 1)                                    \
    "store i32 1, G %c\n store i32 1, L %s\n br label %loop\n"  \
    "loop:\n %i = phi i32 [1, %entry], [%j, %loop]\n" BARRIER   \
    "\n %j = add i32 %i, 1\n %more = icmp ult i32 %i, 262142\n" \
    "br i1 %more, label %loop, label %done\n done:\n load i32, G %next" AT(1) "load i32, L %beside\n"

static const Verdict long_lives[] = {
    {{MUCH_LATER, .block = {2}}, 0, NULL},
    {{MUCH_LATER "store i32 2, G %c" AT(2), .block = {2}}, 2, "data race"},
};
TEST_VERDICTS(long_lives)
