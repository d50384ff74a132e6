/* A trace that takes a matmul to the matrix instructions, with random tiles and stages. */
#include "program.h"

#include "../../passes/schedule/session.h"

#define STEP(session, ...) ((void)try_lines(session, __VA_ARGS__))

/* The copy `s` takes in its padding, if there is any, and is shared among all threads. */
static void share_copy(Program *p, Session *session, const char *inlining)
{
    STEP(session, "%s", inlining);
    if (one_in(p, 2))
        STEP(session, "%s", inlining);
    STEP(session, "sch.fuse(sch.get_loops(s)[-2], sch.get_loops(s)[-1])");
    STEP(session, "sch.annotate(s, 'meta_schedule.cooperative_fetch', %d)", PICK(p->dice, int, 1, 2, 4, 8));
    if (one_in(p, 2))
        STEP(session, "sch.storage_align(s, 0, 0, %d, %d)", PICK(p->dice, int, 8, 32), PICK(p->dice, int, 8, 1, 4));
}

/* Of the copy `s`. */
static void tensorize_tiles(Session *session, const char *intrinsic)
{
    STEP(session,
         "_, rows = sch.split(sch.get_loops(s)[-2], [None, 16]); across, _ = sch.split(sch.get_loops(s)[-1], [None, "
         "16])\n"
         "sch.reorder(across, rows); sch.tensorize(rows, 'wmma_%s_shared')",
         intrinsic);
}

void use_tensor_cores(Program *p, Session *session)
{
    const char *transposed = p->matmul.is_transposed ? "_trans" : "";
    int warps[2], tiles[2], steps = 1 + roll(p->dice, 2);
    for (int i = 0; i < 2; i++) {
        warps[i] = 1 + roll(p->dice, 3);
        tiles[i] = 1 + roll(p->dice, 2);
    }
    STEP(session, "c = sch.get_child_blocks('root')[%d]; sch.pad_einsum(c, [%d, %d, %d])", p->matmul.position,
         16 * warps[0] * tiles[0], 16 * warps[1] * tiles[1], 16 * steps);
    STEP(session,
         "i, j, k = sch.get_loops(c); i0, i1, i2, row = sch.split(i, [None, %d, %d, 16])\n"
         "j0, j1, j2, column = sch.split(j, [None, %d, %d, 16]); k0, k1, term = sch.split(k, [None, %d, 16])\n"
         "sch.reorder(i0, j0, i1, j1, k0, k1, i2, j2, row, column, term); warp = sch.fuse(i1, j1)\n"
         "sch.bind(i0, 'blockIdx.y'); sch.bind(j0, 'blockIdx.x'); sch.bind(warp, 'threadIdx.y')",
         warps[0], tiles[0], warps[1], tiles[1], steps);
    for (int operand = 0; operand < 2; operand++) {
        STEP(session, "s = sch.cache_read(c, %d, 'shared'); sch.compute_at(s, k0)", operand);
        share_copy(p, session, "sch.compute_inline(sch.get_producers(s)[0])");
        if (one_in(p, 5))
            STEP(session, "sch.annotate(s, 'double_buffer_scope', 0)");
    }
    STEP(session, "s = sch.cache_write(c, 0, 'shared'); sch.reverse_compute_at(s, j0)");
    share_copy(p, session, "sch.reverse_compute_inline(sch.get_consumers(s)[0])");
    STEP(session, "s = sch.cache_read(c, 0, 'wmma.matrix_a'); sch.compute_at(s, k1)");
    tensorize_tiles(session, "load_16x16x16_f16_a");
    STEP(session, "s = sch.cache_read(c, 1, 'wmma.matrix_b'); sch.compute_at(s, k1)");
    tensorize_tiles(session, format_text(p->cx, "load_16x16x16_f16_b%s", transposed));
    STEP(session, "s = sch.cache_write(c, 0, 'wmma.accumulator'); sch.reverse_compute_at(s, warp)");
    tensorize_tiles(session, "store_16x16x16_f32");
    const char *refusal = try_lines(
        session,
        "init = sch.decompose_reduction(c, k0); sch.tensorize(sch.get_loops(init)[-2], 'wmma_fill_16x16x16_f32')\n"
        "sch.tensorize(row, 'wmma_sync_16x16x16_f16f16f32%s')",
        transposed);
    note_trait(p, TRAIT_TENSORIZED, !refusal);
    if (one_in(p, 2))
        STEP(session,
             "sch.annotate(k0, 'software_pipeline_stage', [0, 0, %d]); sch.annotate(k0, 'software_pipeline_order', [0, "
             "1, "
             "2]); sch.annotate(k0, 'software_pipeline_async_stages', [%s])",
             1 + roll(p->dice, 3), one_in(p, 2) ? "" : "0");
}
