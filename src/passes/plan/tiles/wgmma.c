#include "passes/plan/tiles/wgmma.h"

enum { DEPTH_BYTES = 32, CORE_ROWS = 8, SUMS_IN_PIECE = 4 };

/* A and B may be any two of a row's types. */
static const struct {
    Scalar factors[2], sum;
    bool keeps_short_sums;
} kinds[] = {
    {{SCALAR_F16, SCALAR_F16}, SCALAR_F32, false},
    {{SCALAR_BF16, SCALAR_BF16}, SCALAR_F32, false},
    {{SCALAR_I8, SCALAR_U8}, SCALAR_I32, false},
    {{SCALAR_E4M3, SCALAR_E5M2}, SCALAR_F32, true},
};

/* A thread has `run` neighbours in a row and as many eight rows below, and then the same `times` over along the row. */
static Layout thread_layout(int run, int times)
{
    return (Layout){{{HELD_BY_REGISTER, run, 1, 1},
                     {HELD_BY_REGISTER, 2, 0, CORE_ROWS},
                     {HELD_BY_REGISTER, times, 1, 4 * run},
                     {HELD_BY_LANE, 4, 1, run},
                     {HELD_BY_LANE, CORE_ROWS, 0, 1},
                     {HELD_BY_LANE, WARPGROUP_WARPS, 0, 2 * CORE_ROWS}}};
}

static bool is_among(DType type, const Scalar scalars[2])
{
    return type.scalar == scalars[0] || type.scalar == scalars[1];
}

const MatrixUnit *find_warpgroup_unit(Ctx *cx, const Target *target, const DType types[2], const int contiguous[2])
{
    for (int i = 0; i < COUNT_OF(kinds) && target_has(target, CAP_WGMMA); i++) {
        if (!is_among(types[0], kinds[i].factors) || !is_among(types[1], kinds[i].factors))
            continue;
        int bytes = element_bytes(types[0]);
        MatrixUnit unit = {
            .name = "wgmma",
            .types = {types[0], types[1], {kinds[i].sum, 1}},
            .extents = {WGMMA_ROWS, WGMMA_COLUMNS},
            .depth = DEPTH_BYTES / bytes,
            .repeats = 1,
            .registers = {[OPERAND_A] = VECTOR_BYTES / bytes, [OPERAND_C] = SUMS_IN_PIECE},
            .layouts = {[OPERAND_A] = thread_layout(WORD_BYTES / bytes, 2), [OPERAND_C] = thread_layout(2, 1)},
            .contiguous = {bytes == 2 ? contiguous[0] : ALONG_K, bytes == 2 ? contiguous[1] : ALONG_K},
            .uses_ldmatrix = true,
            .keeps_short_sums = kinds[i].keeps_short_sums,
            .macs = target->hardware.matrix_macs * 2.0 / bytes,
        };
        return ctx_copy(cx, &unit, 1, sizeof unit);
    }
    return NULL;
}

/* PTX's matrix descriptor. Its fields count 16 bytes: the start; the distance between panels, which matters only where
 * they lie along the outer axis; and that between eights of rows. The top two bits name the swizzle. */
static Expr descriptor_of(Ctx *cx, TileFactor factor, int outer, int k)
{
    enum { ADDRESS_MASK = 0x3FFFF };
    const SharedTile *tile = factor.tile;
    int chunk = VECTOR_BYTES / element_bytes(tile->type), span = tile->panel * element_bytes(tile->type);
    const Expr position[2] = {add(cx, factor.first, outer), index_constant(cx, k)};
    Expr along = position[tile->contiguous];
    Expr chunks = add(cx, mul(cx, factor.slot, tile->slot_stride / chunk),
                      mul(cx, position[1 - tile->contiguous], tile->pitch / chunk));
    chunks = add(cx, chunks, mul(cx, floordiv(cx, along, tile->panel), tile->panel_stride / chunk));
    chunks = add(cx, chunks, floordiv(cx, floormod(cx, along, tile->panel), chunk));

    Expr base = machine(cx, TYPE(U32), "shared_offset",
                        EXPRS(cx, address_of(cx, tile->buffer, EXPRS(cx, index_constant(cx, 0)))));
    int64_t leading = tile->contiguous == ALONG_K ? 1 : tile->panel_stride / chunk;
    Expr low = add(cx, binary(cx, OP_SHR, binary(cx, OP_BIT_AND, base, ADDRESS_MASK), 4), leading << 16);
    int64_t swizzle = span == LINE_BYTES ? 1 : span == LINE_BYTES / 2 ? 2 : 3;
    Expr high = constant(cx, TYPE(U32), swizzle << 30 | CORE_ROWS * span / VECTOR_BYTES);
    return reinterpret(cx, TYPE(U64), concat(cx, EXPRS(cx, add(cx, low, cast(cx, TYPE(U32), chunks)), high)));
}

static Stmt over_registers(Ctx *cx, const char *name, Buffer buffer, int64_t first, int64_t words, Exprs others)
{
    Exprs operands = EXPRS(cx, address_of(cx, buffer, EXPRS(cx, index_constant(cx, first))), index_constant(cx, words));
    return machine_effect(cx, name, joined_exprs(cx, operands, others));
}

/* What follows A, B and whether to add: the factors' signs, and whether those in tiles are transposed. */
static void add_modifiers(Ctx *cx, const MatrixUnit *unit, const SharedTile *const tiles[2], Exprs *operands)
{
    for (int side = 0; side < 2 && is_float(unit->types[OPERAND_C]); side++)
        PUSH(cx, operands, index_constant(cx, 1));
    for (int side = 0; side < 2 && element_bytes(unit->types[side]) == 2; side++)
        if (tiles[side])
            PUSH(cx, operands, index_constant(cx, tiles[side]->contiguous != ALONG_K));
}

/* A is in `a_registers` if it has no tile. */
static Stmt multiply_rows(Ctx *cx, const Accumulator *accumulator, TileFactor a, Buffer a_registers, TileFactor b,
                          bool adds)
{
    const MatrixUnit *unit = accumulator->unit;
    const char *name =
        format_text(cx, "wgmma.mma_async.sync.aligned.m64n%dk%d.%s.%s.%s", accumulator->pieces[ALONG_N] * WGMMA_COLUMNS,
                    unit->depth, ptx_type_name(unit->types[OPERAND_C].scalar),
                    ptx_type_name(unit->types[OPERAND_A].scalar), ptx_type_name(unit->types[OPERAND_B].scalar));
    int rows = accumulator->pieces[ALONG_M], steps = b.tile->extents[ALONG_K] / unit->depth;
    int each = unit->registers[OPERAND_A];
    int64_t words = (int64_t)accumulator->pieces[ALONG_N] * SUMS_IN_PIECE;
    Stmts chains = {0};
    for (int row = 0; row < rows; row++) {
        Exprs operands = EXPRS(cx, NULL);
        for (int step = 0; step < steps; step++) {
            Expr first = index_constant(cx, ((int64_t)step * rows + row) * each);
            PUSH(cx, &operands,
                 a.tile ? descriptor_of(cx, a, row * WGMMA_ROWS, step * unit->depth)
                        : vector_at(cx, a_registers, first, each));
            PUSH(cx, &operands, descriptor_of(cx, b, 0, step * unit->depth));
            PUSH(cx, &operands, index_constant(cx, adds || step > 0));
            add_modifiers(cx, unit, (const SharedTile *[]){a.tile, b.tile}, &operands);
        }
        operands.at[0] = index_constant(cx, (operands.count - 1) / steps);
        PUSH(cx, &chains, over_registers(cx, name, accumulator->sums, row * words, words, operands));
    }
    return seq(cx, chains);
}

Stmt multiply_tiles(Ctx *cx, const Accumulator *accumulator, TileFactor a, TileFactor b, bool adds)
{
    return multiply_rows(cx, accumulator, a, NULL, b, adds);
}

Stmt multiply_registers(Ctx *cx, const Accumulator *accumulator, Fragments a, TileFactor b, bool adds)
{
    return multiply_rows(cx, accumulator, (TileFactor){0}, a.registers, b, adds);
}

Stmt begin_products(Ctx *cx)
{
    return nvvm_call(cx, "wgmma.fence.sync.aligned", (Exprs){0});
}

Stmt commit_products(Ctx *cx)
{
    return nvvm_call(cx, "wgmma.commit_group.sync.aligned", (Exprs){0});
}

Stmt await_products(Ctx *cx, int pending)
{
    return nvvm_call(cx, "wgmma.wait_group.sync.aligned", EXPRS(cx, index_constant(cx, pending)));
}

static Stmt pin_registers(Ctx *cx, Buffer buffer)
{
    return over_registers(cx, "pin", buffer, 0, buffer->shape.at[0]->integer * element_bytes(buffer->type) / WORD_BYTES,
                          (Exprs){0});
}

Stmt pin_sums(Ctx *cx, const Accumulator *accumulator)
{
    return pin_registers(cx, accumulator->sums);
}

Stmt pin_fragments(Ctx *cx, Fragments fragments)
{
    return pin_registers(cx, fragments.registers);
}
