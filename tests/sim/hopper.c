#include "hopper.h"

#include <string.h>

#define NAMED(kind, number, count) NVVM("barrier.cta." #kind ".aligned.count(i32 " #number ", i32 " #count ")") AT(8)
#define LOW(then) WHEN(low, "ult i32 %tid, 32", then)
#define HIGH(then) WHEN(high, "uge i32 %tid, 32", then)
#define NEIGHBOUR(bits) "%other = xor i32 %tid, " #bits "\n %n = getelementptr i32, L %S, i32 %other\n"
#define WARP_SYNC(mask) NVVM("bar.warp.sync(i32 " #mask ")\n")

static const Verdict partial_barriers[] = {
    {HOPPER(NEIGHBOUR(1) WRITE(s) WARP_SYNC(-1) READ(n), .block = {64}), 0, NULL},
    {HOPPER(NEIGHBOUR(32) WRITE(s) WARP_SYNC(-1) READ(n), .block = {64}), 1, "which thread (0, 0, 0) reads at line 2"},
    {HOPPER(WARP_SYNC(65535), .block = {32}), KERNEL_LINE, "is not in the member mask"},
    {HOPPER(WARP_SYNC(-1) "store i32 7, L %S\n" READ(S), .block = {64}), 0, NULL},
    {HOPPER(WARP_SYNC(-1) WRITE(S), .block = {64}), 1, "data race"},
    {HOPPER(WARP_SYNC(-1) FIRST(a, "store i32 5, L %S\n") "store i32 7, L %S" AT(1), .block = {64}), 1, "data race"},
    {HOPPER(NEIGHBOUR(32) LOW(WRITE(s) NAMED(arrive, 1, 64)) HIGH(NAMED(sync, 1, 64) READ(n)), .block = {64}), 0, NULL},
    {HOPPER(NEIGHBOUR(32) LOW(NAMED(arrive, 1, 64) WRITE(s)) HIGH(NAMED(sync, 1, 64) READ(n)), .block = {64}), 2,
     "with no barrier between"},
    {HOPPER(NAMED(sync, 1, 96), .block = {64}), 8, "waits for barrier 1, whose phase 0 lacks 32 of 96 arrivals"},
    {HOPPER(NAMED(sync, 1, 32), .block = {64}), 8, "a count is too low"},
    {HOPPER(NAMED(sync, 1, 48), .block = {64}), 8, "count whole warps"},
    {HOPPER(FIRST(a, NAMED(sync, 1, 32)), .block = {32}), 8, "which has ended without reaching it"},
};
TEST_VERDICTS(partial_barriers)

#define READY(count) FIRST(init, INIT(full, count)) SYNC

static const Verdict mbarriers[] = {
    {HOPPER(READY(64) NEIGHBOUR(32) WRITE(s) ARRIVE(full) AWAIT(full, 0) READ(n), .block = {64}), 0, NULL},
    {HOPPER(READY(64) NEIGHBOUR(32) WRITE(s) ARRIVE(full) AWAIT(full, 1) READ(n), .block = {64}), 1, "data race"},
    {HOPPER(READY(65) ARRIVE(full) AWAIT(full, 0), .block = {64}), 5, "lacks 1 of 65 arrivals and 0 bytes: a deadlock"},
    {HOPPER(READY(32) ARRIVE(full) AWAIT(full, 0), .block = {64}), 4, "a count is too low"},
    {HOPPER(FIRST(a, INIT(full, 64)) ARRIVE(full), .block = {64}), 4, "which thread (0, 0, 0) writes at line 3"},
    {HOPPER(ARRIVE(full), .block = {1}), 4, "none is initialized there"},
    {HOPPER(READY(1) WRITE(full) ARRIVE(full), .block = {1}), 4, "none is initialized there"},
    {HOPPER(INIT(full, 0), .block = {1}), 3, "the count 0"},
    /* Whether the second phase ends before the wait or after it, it could have been the other way. */
    {HOPPER(READY(1) FIRST(a, ARRIVE(full) ARRIVE(full)), .block = {1}), 4, "a wait is missing"},
    {HOPPER(READY(1) FIRST(a, ARRIVE(full) AWAIT(full, 0) ARRIVE(full)) HIGH(AWAIT(full, 0)), .block = {64}), 5,
     "that the next phase can overtake"},
    {HOPPER(READY(1) LOW(AWAIT(full, 1)) WHEN(a, "eq i32 %tid, 32", ARRIVE(full)), .block = {64}), 5,
     "that the next phase can overtake"},
};
TEST_VERDICTS(mbarriers)

/* B as 32 rows of 32 words, in boxes of 8 by 8. */
#define WORDS(...)                                 \
    .map = &(const TensorMap)                      \
    {                                              \
        .rank = 2, .element_bytes = 4, __VA_ARGS__ \
    }
#define SQUARE WORDS(.extents = {32, 32}, .pitches = {128}, .box = {8, 8})
#define LOADED(bytes) READY(1) FIRST(a, EXPECT(full, bytes) FETCH(0, 0))
#define STORE                                                                           \
    NVVM("cp.async.bulk.tensor.s2g.tile.2d(L %S, ptr %map, i32 0, i32 0, i64 0, i1 0)") \
    AT(6) NVVM("cp.async.bulk.commit.group()\n")
#define STORED NVVM("cp.async.bulk.wait.group(i32 0)\n")
#define STORE_READ NVVM("cp.async.bulk.wait.group.read(i32 0)\n")

static const Verdict tensor_copies[] = {
    {HOPPER(LOADED(256) AWAIT(full, 0) READ(s), .block = {64}, SQUARE), 0, NULL},
    {HOPPER(LOADED(256) SYNC READ(s), .block = {64}, SQUARE), 2,
     "writes at line 6 by a TMA load that is still in flight"},
    {HOPPER(LOADED(256) LOW(AWAIT(full, 0)) READ(s), .block = {64}, SQUARE), 2, "thread (32, 0, 0) reads"},
    {HOPPER(LOADED(256) LOW(AWAIT(full, 0)) SYNC READ(s), .block = {64}, SQUARE), 0, NULL},
    {HOPPER(LOADED(256) "store i32 0, G %B" AT(1), .block = {1}, SQUARE), 1, "by a TMA load that is still in flight"},
    {HOPPER(LOADED(256), .block = {1}, SQUARE), 6, "which can end before that is over"},
    {HOPPER(LOADED(512) AWAIT(full, 0), .block = {64}, SQUARE), 5, "lacks 0 of 1 arrivals and 256 bytes"},
    {HOPPER(LOADED(128) AWAIT(full, 0), .block = {64}, SQUARE), 6, "with 128 more bytes than it was told to expect"},
    {HOPPER(WRITE(s) LOADED(256) AWAIT(full, 0), .block = {64}, SQUARE), 6, "missing proxy fence"},
    {HOPPER(READY(1) FETCH(1, 0), .block = {1}, SQUARE), 6, "which is not 16-byte aligned"},
    {HOPPER(WRITE(s) PROXY_FENCE SYNC FIRST(a, STORE STORE_READ), .block = {64}, SQUARE), 0, NULL},
    {HOPPER(WRITE(s) SYNC FIRST(a, PROXY_FENCE STORE STORE_READ), .block = {64}, SQUARE), 0, NULL},
    {HOPPER(WRITE(s) SYNC FIRST(a, STORE STORE_READ), .block = {64}, SQUARE), 6, "with no fence.proxy.async between"},
    {HOPPER(WRITE(s) NVVM("fence.proxy.async.global()\n") SYNC FIRST(a, STORE STORE_READ), .block = {64}, SQUARE), 6,
     "missing proxy fence"},
    {HOPPER(WRITE(s) PROXY_FENCE SYNC FIRST(a, STORE) SYNC WRITE(s), .block = {64}, SQUARE), 1, "still in flight"},
    {HOPPER(WRITE(s) PROXY_FENCE SYNC FIRST(a, STORE STORE_READ "load i32, G %B" AT(2)), .block = {64}, SQUARE), 2,
     "by a TMA store that is still in flight"},
    {HOPPER(WRITE(s) PROXY_FENCE SYNC FIRST(a, STORE STORED "load i32, G %B\n"), .block = {64}, SQUARE), 0, NULL},
    {HOPPER(LOADED(256), .block = {1}, WORDS(.extents = {32, 32}, .pitches = {132}, .box = {8, 8})), 6,
     "the driver would refuse: its strides must be multiples of 16"},
    {HOPPER(LOADED(256), .block = {1}, WORDS(.extents = {32, 32}, .pitches = {128}, .box = {8, 257})), 6, "1 to 256"},
    {HOPPER(LOADED(256), .block = {1},
            WORDS(.extents = {32, 32}, .pitches = {128}, .box = {16, 4}, .swizzle_bytes = 32)),
     6, "must fit the swizzle's span"},
    {HOPPER(LOADED(256), .block = {1}, WORDS(.extents = {32, 32}, .pitches = {4096}, .box = {8, 8})), 6,
     "out of bounds"},
};
TEST_VERDICTS(tensor_copies)

TEST(a_box_that_overhangs_the_tensor_is_filled_with_zeros)
{
    Memory *memory = fresh_memory();
    for (int i = 0; i < BUFFER_WORDS; i++)
        memory->b.i32[i] = i + 1;
    passing((Trial)HOPPER(READY(1) FIRST(a, EXPECT(full, 256) FETCH(-4, 28))
                              AWAIT(full, 0) "%v = load i32, L %s\n store i32 %v, G %c",
                          .block = {64}, SQUARE),
            memory);
    for (int i = 0; i < 64; i++)
        ck_assert_int_eq(memory->c.i32[i], i / 8 < 4 && i % 8 >= 4 ? (28 + i / 8) * 32 + i % 8 - 4 + 1 : 0);
}

#define FILLED "%line = getelementptr i128, L %S, i32 %tid\n store i128 0, L %line" AT(1)
#define PRODUCT WGMMA(d, 0.0, 0.0, 0.0, 0.0)
#define STARTED FILLED PROXY_FENCE SYNC WGMMA_FENCE PRODUCT
#define USE PART(x, d, 0) "store float %x, G %c" AT(2)

static const Verdict warpgroups[] = {
    {HOPPER(STARTED WGMMA_COMMIT WGMMA_WAIT(0) USE SYNC WRITE(s), .block = {128}), 0, NULL},
    {HOPPER(STARTED WGMMA_COMMIT USE WGMMA_WAIT(0), .block = {128}), 2, "uses an accumulator of a wgmma that is still"},
    {HOPPER(STARTED WGMMA_COMMIT WGMMA_WAIT(1) USE, .block = {128}), 2, "uses an accumulator"},
    {HOPPER(STARTED WGMMA_WAIT(0) USE, .block = {128}), 2, "uses an accumulator"},
    {HOPPER(STARTED WGMMA_COMMIT SYNC WRITE(s), .block = {128}), 1,
     "reads at line 7 by a wgmma that is still in flight"},
    {HOPPER(STARTED WGMMA_COMMIT WGMMA_WAIT(0) WRITE(s), .block = {128}), 7, "data race"},
    {HOPPER(STARTED WGMMA_COMMIT SYNC WGMMA_WAIT(0) FIRST(a, WRITE(S)), .block = {128}), 1,
     "which warp 1 reads at line 7"},
    {HOPPER(FILLED SYNC WGMMA_FENCE PRODUCT, .block = {128}), 7, "missing proxy fence"},
    {HOPPER(FILLED PROXY_FENCE SYNC PRODUCT, .block = {128}), 7, "no wgmma.fence"},
    {HOPPER(STARTED WGMMA_COMMIT WGMMA_WAIT(0), .block = {96}), 7, "that warp 3 of its warpgroup does not run"},
    {HOPPER(WGMMA_FENCE PRODUCT WGMMA_COMMIT WGMMA_WAIT(0) USE, .block = {128}), 7, "unwritten memory"},
    {{PRODUCT, "sm_100", .block = {128}}, 7, "which sm_100 does not have"},
};
TEST_VERDICTS(warpgroups)

#define PEER(name, own) \
    "%" #name " = call ptr addrspace(7) @llvm.nvvm.mapa.shared.cluster(L %" #own ", i32 %peer)" AT(9)
#define RANKS "%rank = call i32 @llvm.nvvm.read.ptx.sreg.cluster.ctarank()\n %peer = xor i32 %rank, 1\n"
#define PEEK RANKS PEER(far, s) "%v = load i32, ptr addrspace(7) %far" AT(2)

static const Verdict clusters[] = {
    {HOPPER(WRITE(s) CLUSTER_SYNC PEEK CLUSTER_SYNC, .block = {32}, IN_PAIRS), 0, NULL},
    {HOPPER(WRITE(s) SYNC PEEK CLUSTER_SYNC, .block = {32}, IN_PAIRS), 2, "which may not have started"},
    {HOPPER(CLUSTER_SYNC WRITE(s) PEEK CLUSTER_SYNC, .block = {32}, IN_PAIRS), 1, "of block (1, 0, 0) reads at line 2"},
    {HOPPER(WRITE(s) CLUSTER_SYNC PEEK, .block = {32}, IN_PAIRS), 2, "which can end before that is over"},
    {HOPPER(WHEN(a, "eq i32 %bid, 0", "store i32 1, G %c\n") CLUSTER_SYNC "load i32, G %c\n", .block = {32}, IN_PAIRS),
     0, NULL},
    {HOPPER(WHEN(a, "eq i32 %bid, 0", CLUSTER_SYNC), .block = {32}, IN_PAIRS), KERNEL_LINE, "lacks 32 of 64 arrivals"},
    {HOPPER(PEEK, .block = {32}), 2, "accesses a block outside its cluster of 1"},
    {HOPPER(RANKS PEER(far, s), .block = {32}), 0, NULL},
    {HOPPER("", .grid = {3}, .attributes = "\"nvvm.cluster_dim\"=\"2\""), KERNEL_LINE, "not whole clusters of 2"},
    {HOPPER("", .grid = {16}, .attributes = "\"nvvm.cluster_dim\"=\"16\""), KERNEL_LINE, "a portable one has 1 to 8"},
};
TEST_VERDICTS(clusters)

/* Two blocks with a producing warp and a consuming warpgroup each. Each producer brings half of a tile to both. */
// clang-format off
static const char pipeline[] =
    HOPPER_START RANKS PEER(far.empty, empty)
    "%lane = and i32 %tid, 31\n %half = mul i32 %rank, 1024\n %first.row = mul i32 %rank, 32\n"
    "%mine = getelementptr i8, ptr addrspace(7) %tile, i32 %half\n"
    FIRST(init, INIT(full, 1) INIT(empty, 8))
    CLUSTER_SYNC
    "%consumes = icmp ult i32 %tid, 128\n br i1 %consumes, label %consume, label %elect\n"
    "elect:\n %leads = icmp eq i32 %lane, 0\n br i1 %leads, label %produce, label %done\n"
    "produce:\n %i = phi i32 [0, %elect], [%i1, %produce]\n %i1 = add i32 %i, 1\n %odd = and i32 %i1, 1\n"
    "%column = mul i32 %i, 16\n"
    AWAIT(empty, %odd) EXPECT(full, 2048) MULTICAST(mine, %column, %first.row, 3, 1)
    "%more = icmp ult i32 %i1, 4\n br i1 %more, label %produce, label %done\n"
    "consume:\n %j = phi i32 [0, %end.init], [%j1, %end.free]\n"
    "%x0 = phi float [0.0, %end.init], [%y0, %end.free]\n %j1 = add i32 %j, 1\n %even = and i32 %j, 1\n"
    AWAIT(full, %even) WGMMA_FENCE WGMMA(d, %x0, 0.0, 0.0, 0.0) WGMMA_COMMIT WGMMA_WAIT(0) PART(y0, d, 0)
    WHEN(free, "eq i32 %lane, 0", ARRIVE(empty)
         NVVM("mbarrier.arrive.scope.cluster.space.cluster(ptr addrspace(7) %far.empty, i32 1)\n"))
    "%again = icmp ult i32 %j1, 4\n br i1 %again, label %consume, label %store\n"
    "store:\n %skip = mul i32 %bid, 128\n %out = getelementptr float, G %c, i32 %skip\n store float %y0, G %out\n"
    "br label %done\n done:\n"
    CLUSTER_SYNC;
// clang-format on

enum { SIDE = 64 };

static int factor(int row, int column)
{
    return (row * 7 + column * 3 + row * column) % 5 - 2;
}

static Memory *run_pipeline(const char *body)
{
    static const uint16_t halves[] = {0xc000, 0xbc00, 0, 0x3c00, 0x4000};
    Memory *memory = fresh_memory();
    for (int i = 0; i < SIDE * SIDE; i++)
        memory->b.u16[i] = halves[factor(i / SIDE, i % SIDE) + 2];
    TensorMap map = {0, {SIDE, SIDE}, {2UL * SIDE}, {16, 32}, .rank = 2, .element_bytes = 2, .swizzle_bytes = 32};
    run_trial((Trial){body, "sm_90a", .block = {160}, IN_PAIRS, .shared_bytes = 8208, .map = &map}, memory);
    return memory;
}

TEST(a_specialized_pipeline_with_multicast_multiplies)
{
    const Memory *memory = run_pipeline(pipeline);
    ck_assert_str_eq(memory->error, "");
    for (int i = 0; i < 256; i++) {
        int row = i % 128 / 32 * 16 + i % 32 / 4, column = i % 4 * 2, sum = 0;
        for (int k = 0; k < SIDE; k++)
            sum += factor(row, k) * factor(column, k);
        ck_assert_float_eq(memory->c.f32[i], (float)sum);
    }
}

TEST(the_pipeline_needs_every_barrier_wait_and_fence)
{
    int mutants = 0;
    for (const char *line = pipeline, *end = NULL; (end = strchr(line, '\n')); line = end + 1) {
        size_t length = end - line;
        if (!memmem(line, length, "barrier", strlen("barrier")) &&
            !memmem(line, length, "nvvm.wgmma", strlen("nvvm.wgmma")))
            continue;
        const Memory *memory = run_pipeline(ir("%.*s%s", (int)(line - pipeline), pipeline, end));
        ck_assert_msg(strstr(memory->error, "kernel k, block"), "without %.*s: %s", (int)length, line, memory->error);
        mutants++;
    }
    ck_assert_int_eq(mutants, 14);
}
