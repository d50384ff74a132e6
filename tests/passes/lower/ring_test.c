/* Random pipelines: any valid lags and order, loops shorter than the ring, and symbolic lengths. */
#include "harness.h"

enum { CHILDREN = 4 };

/* Each child needs the one before it, except that the second is independent of the first. */
static void random_schedule(Dice *dice, int lags[CHILDREN], int order[CHILDREN])
{
    lags[0] = roll(dice, 2);
    lags[1] = roll(dice, 2);
    lags[2] = (lags[0] > lags[1] ? lags[0] : lags[1]) + roll(dice, 3);
    lags[3] = lags[2] + roll(dice, 2);
    for (bool is_valid = false; !is_valid;) {
        for (int i = 0; i < CHILDREN; i++) {
            int other = roll(dice, i + 1);
            order[i] = other == i ? i : order[other];
            order[other] = i;
        }
        is_valid = (lags[0] < lags[2] || order[0] < order[2]) && (lags[1] < lags[2] || order[1] < order[2]) &&
                   (lags[2] < lags[3] || order[2] < order[3]);
    }
}

static void write_fetch(Script *script, Dice *dice, const char *name, const char *source)
{
    line(script, 3, "for f in range(128):");
    line(script, 4, "with T.block('fetch'):");
    line(script, 5, "k = T.axis.spatial(n, ko)");
    line(script, 5, "c = T.axis.spatial(128, f)");
    int lanes = PICK(dice, int, 1, 2, 4);
    line(script, 5, "T.block_attr({'meta_schedule.cooperative_fetch': %d%s})", lanes,
         roll(dice, 3) ? "" : ", 'double_buffer_scope': 0");
    line(script, 5, "%s[k, c] = %s", name, source);
}

TEST_EACH(pipelines_keep_the_result, 36)
{
    Dice dice = dice_for(_i);
    int lags[CHILDREN], order[CHILDREN];
    random_schedule(&dice, lags, order);
    int trips = roll(&dice, 9);
    bool is_symbolic = roll(&dice, 2);
    Script script = {0};
    line(&script, 0, "@T.prim_func");
    line(&script, 0, "def f(x: T.handle, Y: T.Buffer((64,), 'uint32')):");
    if (is_symbolic)
        line(&script, 1, "n = T.int32()");
    else
        line(&script, 1, "n = %d", trips);
    line(&script, 1, "X = T.match_buffer(x, (n, 256), 'uint32')");
    line(&script, 1, "P = T.alloc_buffer((n, 128), 'uint32', scope='shared')");
    line(&script, 1, "Q = T.alloc_buffer((n, 128), 'uint32', scope='shared')");
    line(&script, 1, "R = T.alloc_buffer((n, 64), 'uint32', scope='%s')", PICK(&dice, const char *, "local", "shared"));
    line(&script, 1, "for tx in T.thread_binding(64, thread='threadIdx.x'):");
    line(&script, 2,
         "for ko in T.serial(n, annotations={'software_pipeline_stage': [%d, %d, %d, %d], 'software_pipeline_order': "
         "[%d, %d, %d, %d], 'software_pipeline_async_stages': [%s]}):",
         lags[0], lags[1], lags[2], lags[3], order[0], order[1], order[2], order[3],
         PICK(&dice, const char *, "", "0", "1", "0, 1", "0, 1, 2"));
    write_fetch(&script, &dice, "P", "X[k, c]");
    write_fetch(&script, &dice, "Q", "T.if_then_else(c < 101, X[k, c + 128], T.uint32(7))");
    line(&script, 3, "R[ko, tx] = P[ko, 127 - tx] ^ Q[ko, tx * 2]");
    line(&script, 3, "Y[tx] = Y[tx] * 3 + R[ko, tx]%s", roll(&dice, 2) ? " + P[ko, tx]" : "");

    Memory memory;
    expect_correct(&(Trial){script.text, _i % 4 ? "sm_80" : "gfx942", NULL,
                            .settings = {{is_symbolic ? "n" : NULL, tirc_int(trips)}}},
                   &memory);
    if (occurrences(script.text, "+ P[") == 0) {
        const uint32_t *x = memory.before[0];
        uint32_t y = ((uint32_t *)memory.before[1])[5];
        for (int k = 0; k < trips; k++)
            y = y * 3 + (x[k * 256 + 122] ^ x[k * 256 + 138]);
        ck_assert_uint_eq(((uint32_t *)memory.after[1])[5], y);
    }
    free_memory(&memory);
}

TEST(rotated_rows_are_copied_asynchronously)
{
    Script script = {0};
    line(&script, 0, "@T.prim_func\ndef f(X: T.Buffer((5, 4, 24), 'int32'), Y: T.Buffer((4, 24), 'int32')):");
    line(&script, 1, "S = T.alloc_buffer((4, 24), 'int32', scope='shared')");
    line(&script, 1, "for k in T.serial(5, annotations={'software_pipeline_stage': [0, 2],");
    line(&script, 2, "'software_pipeline_order': [0, 1], 'software_pipeline_async_stages': [0]}):");
    const char *steps[] = {"S[u, (t + u) % 24] = X[k, u, t]", "Y[u, t] = Y[u, t] + S[3 - u, t]"};
    for (int i = 0; i < 2; i++) {
        line(&script, 2, "for u in T.thread_binding(4, thread='threadIdx.y'):");
        line(&script, 3, "for t in T.thread_binding(24, thread='threadIdx.x'):");
        line(&script, 4, "%s", steps[i]);
    }
    Trial trial = {script.text, "sm_80", .function = NULL};
    expect_correct(&trial, NULL);
    char *ptx = emitted(&trial, TIRC_FORMAT_PTX);
    ck_assert_int_gt(occurrences(ptx, "cp.async.ca.shared.global"), 0);
    tirc_free(ptx);
}
