#include "passes/plan/tiles/unit.h"

#include "base/integer.h"
#include "passes/analysis/exact.h"

#include <string.h>

/* Without matrix units, a lane has so many rows and columns of a piece. */
enum { LANE_SIDE = 4, LANES_ALONG_N = 8, NEIGHBOUR_LANES = 8, DOT_BYTES = 4, BYTE_OFFSET = 128 };

/* What mma.sync reaches on a chip whose peak is wgmma's. */
#define SHARE_OF_WGMMA 0.6

static bool takes(const Target *target, const MatrixInstruction *row, Scalar a, Scalar b)
{
    const MatrixShape *shape = &row->shape;
    return row->lanes == target->warp_lanes && target_has(target, row->needs) && shape->types[OPERAND_A] == a &&
           shape->types[OPERAND_B] == b && element_bytes((DType){shape->types[OPERAND_C], 1}) == 4 &&
           (row->layouts[OPERAND_C] || shape->m == shape->n);
}

typedef VEC(const MatrixInstruction *) Rows;

/* For each size the deepest, and opaque ones only where there are no others. */
static Rows best_rows(Ctx *cx, const Target *target, Scalar a, Scalar b)
{
    Rows rows = {0};
    for (int i = 0; i < instruction_count(); i++) {
        const MatrixInstruction *row = instruction_at(i), **rival = NULL;
        if (!takes(target, row, a, b))
            continue;
        EACH (other, rows)
            rival = (*other)->shape.m == row->shape.m ? other : rival;
        if (!rival)
            PUSH(cx, &rows, row);
        else if (!(*rival)->layouts[OPERAND_C] || (*rival)->shape.k < row->shape.k)
            *rival = row;
    }
    return rows;
}

bool has_matrix_instruction(const Target *target, DType a, DType b)
{
    bool are_bytes = is_byte_integer(a) && is_byte_integer(b);
    for (int i = 0; i < instruction_count(); i++)
        if (takes(target, instruction_at(i), are_bytes ? SCALAR_I8 : a.scalar, are_bytes ? SCALAR_I8 : b.scalar))
            return true;
    return false;
}

/* Any order of k that A and B share gives the same sum. In this one, each lane's run is `times` as long. */
static Layout with_longer_runs(const Layout *layout, int times)
{
    Layout result = *layout;
    for (LayoutDigit *digit = result.digits; digit->extent; digit++)
        if (digit->axis == ALONG_K)
            *(digit->holder == HELD_BY_REGISTER ? &digit->extent : &digit->stride) *= times;
    return result;
}

static void lay_out_factors(Ctx *cx, MatrixUnit *unit)
{
    const MatrixInstruction *row = unit->instruction;
    int bytes = element_bytes(unit->types[OPERAND_A]);
    if (unit->uses_ldmatrix)
        unit->repeats = 2 * VECTOR_BYTES / (row->shape.k * bytes) * (unit->keeps_short_sums ? 2 : 1);
    else
        unit->repeats = (int)ceil_div(VECTOR_BYTES, (int64_t)operand_registers(row, OPERAND_A) * bytes);
    for (int i = OPERAND_A; i <= OPERAND_B; i++)
        unit->layouts[i] = unit->uses_ldmatrix
                               ? layout_repeated(cx, row->layouts[i], HELD_BY_REGISTER, ALONG_K, unit->repeats)
                               : with_longer_runs(row->layouts[i], unit->repeats);
    unit->layouts[OPERAND_C] = *row->layouts[OPERAND_C];
}

static MatrixUnit matrix_unit(Ctx *cx, const Target *target, const MatrixInstruction *row, const DType types[2],
                              const int contiguous[2])
{
    const MatrixShape *shape = &row->shape;
    int bytes = element_bytes(types[0]);
    MatrixUnit unit = {row, .types = {types[0], types[1], {shape->types[OPERAND_C], 1}},
                       .extents = {shape->m, shape->n}, .repeats = 1, .is_opaque = !row->layouts[OPERAND_C]};
    const char *family = unit.is_opaque ? "wmma" : strchr(row->intrinsic + strlen("llvm."), '.') + 1;
    unit.name = format_text(cx, "%.*s%dx%dx%d", (int)strcspn(family, "."), family, shape->m, shape->n, shape->k);
    unit.uses_ldmatrix = !unit.is_opaque && target_has(target, CAP_LDMATRIX);
    unit.keeps_short_sums = unit.uses_ldmatrix && bytes == 1 && is_float(types[0]);
    if (!unit.is_opaque)
        lay_out_factors(cx, &unit);
    unit.depth = shape->k * unit.repeats;
    for (int i = OPERAND_A; i <= OPERAND_B; i++) {
        unit.registers[i] = operand_registers(row, i) * unit.repeats;
        unit.is_offset[i] = shape->types[i] != types[i].scalar;
        unit.contiguous[i] = unit.is_opaque || (unit.uses_ldmatrix && bytes == 2) ? contiguous[i] : ALONG_K;
    }
    unit.registers[OPERAND_C] = operand_registers(row, OPERAND_C);
    /* Bytes are twice as fast wherever their instruction is twice as deep. */
    Rows halves = best_rows(cx, target, SCALAR_F16, SCALAR_F16);
    unit.macs = target->hardware.matrix_macs * (target_has(target, CAP_WGMMA) ? SHARE_OF_WGMMA : 1);
    EACH (half, halves)
        if ((*half)->shape.m == shape->m && bytes == 1 && (*half)->shape.k < shape->k)
            unit.macs *= 2;
    unit.instructions = unit.repeats + (unit.keeps_short_sums ? unit.registers[OPERAND_C] : 0);
    return unit;
}

/* A lane's rows are neighbours if it can load them together, and else its neighbours' are, which spreads the banks. */
static MatrixUnit lane_unit(const Target *target, const DType types[2], const int contiguous[2])
{
    bool is_dot = is_byte_integer(types[0]);
    int lanes[2] = {target->warp_lanes / LANES_ALONG_N, LANES_ALONG_N}, run = VECTOR_BYTES / element_bytes(types[0]);
    MatrixUnit unit = {NULL,
                       is_dot ? "dot4" : "fma",
                       {types[0], types[1], is_dot ? TYPE(I32) : types[0]},
                       .depth = run,
                       .repeats = is_dot ? run / DOT_BYTES : run};
    for (int i = OPERAND_A; i <= OPERAND_B; i++) {
        unit.extents[i] = lanes[i] * LANE_SIDE;
        unit.registers[i] = LANE_SIDE * run;
        unit.contiguous[i] = is_dot ? ALONG_K : contiguous[i];
        bool by_k = unit.contiguous[i] == ALONG_K;
        LayoutDigit across = {HELD_BY_LANE, lanes[i], ALONG_OUTER, by_k ? 1 : LANE_SIDE};
        LayoutDigit side = {HELD_BY_REGISTER, LANE_SIDE, ALONG_OUTER, by_k ? lanes[i] : 1};
        LayoutDigit same = {HELD_BY_LANE, lanes[1 - i], ALONG_OUTER, 0}, deep = {HELD_BY_REGISTER, run, ALONG_K, 1};
        unit.layouts[i] = (Layout){{i ? across : same, i ? same : across, by_k ? deep : side, by_k ? side : deep}};
        across.axis = side.axis = i;
        unit.layouts[OPERAND_C].digits[1 - i] = across;
        unit.layouts[OPERAND_C].digits[3 - i] = side;
    }
    unit.registers[OPERAND_C] = LANE_SIDE * LANE_SIDE;
    unit.macs = target->hardware.scalar_macs * (is_dot ? DOT_BYTES : element_bytes(types[0]) == 8 ? 0.5 : 1);
    unit.instructions = unit.repeats * unit.registers[OPERAND_C];
    return unit;
}

MatrixUnits find_units(Ctx *cx, const Target *target, const DType types[2], const int contiguous[2])
{
    Rows rows = best_rows(cx, target, types[0].scalar, types[1].scalar);
    if (!rows.count && is_byte_integer(types[0]))
        rows = best_rows(cx, target, SCALAR_I8, SCALAR_I8);
    MatrixUnits units = {0};
    EACH (row, rows)
        PUSH(cx, &units, matrix_unit(cx, target, *row, types, contiguous));
    if (!units.count)
        PUSH(cx, &units, lane_unit(target, types, contiguous));
    return units;
}

static MatrixUnit one_instruction_deep(MatrixUnit unit)
{
    for (int i = OPERAND_A; i <= OPERAND_B; i++) {
        unit.layouts[i] = *unit.instruction->layouts[i];
        unit.registers[i] /= unit.repeats;
    }
    unit.instructions -= unit.repeats - 1;
    unit.depth /= unit.repeats;
    unit.repeats = 1;
    return unit;
}

MatrixUnit without_short_sums(MatrixUnit unit)
{
    if (!unit.keeps_short_sums)
        return unit;
    unit.keeps_short_sums = false;
    unit.instructions = unit.repeats;
    return one_instruction_deep(unit);
}

/* Neighbouring lanes take neighbours in A. */
static MatrixUnit streaming_lane_unit(const Target *target, const DType types[2], int a_contiguous)
{
    MatrixUnit unit = lane_unit(target, types, (int[]){ALONG_K, ALONG_K});
    unit.repeats = is_byte_integer(types[0]) ? 1 : DOT_BYTES;
    unit.depth = DOT_BYTES;
    unit.instructions = unit.repeats * unit.registers[OPERAND_C];
    bool by_k = a_contiguous == ALONG_K;
    int across = by_k ? target->warp_lanes / NEIGHBOUR_LANES : NEIGHBOUR_LANES, groups = target->warp_lanes / across;
    for (int i = 0; i < OPERAND_COUNT; i++) {
        LayoutDigit *digits = unit.layouts[i].digits;
        bool is_sum = i == OPERAND_C;
        digits[by_k] = (LayoutDigit){HELD_BY_LANE, across, ALONG_OUTER, i != OPERAND_B};
        digits[!by_k] = (LayoutDigit){HELD_BY_LANE, groups, ALONG_K, is_sum ? 0 : unit.depth};
        digits[2] = (LayoutDigit){HELD_BY_REGISTER, is_sum ? LANE_SIDE : unit.depth, is_sum ? ALONG_N : ALONG_K, 1};
        digits[3] = (LayoutDigit){HELD_BY_REGISTER, LANE_SIDE, ALONG_OUTER, i == OPERAND_B ? 1 : across};
        unit.registers[i] = layout_count(&unit.layouts[i], HELD_BY_REGISTER);
    }
    unit.extents[ALONG_M] = across * LANE_SIDE;
    unit.extents[ALONG_N] = LANE_SIDE;
    return unit;
}

MatrixUnit streaming_unit(Ctx *cx, const Target *target, const DType types[2], int a_contiguous, int most_depth)
{
    MatrixUnits units = find_units(cx, target, types, (int[]){ALONG_K, ALONG_K});
    const MatrixUnit *best = NULL;
    EACH (unit, units)
        if (unit->instruction && !unit->is_opaque && (!most_depth || unit->instruction->shape.k <= most_depth) &&
            (!best || unit->extents[ALONG_M] < best->extents[ALONG_M]))
            best = unit;
    if (best)
        return one_instruction_deep(most_depth ? without_short_sums(*best) : *best);
    const DType wide[2] = {TYPE(F32), TYPE(F32)};
    return streaming_lane_unit(target, widens(types[0], wide[0]) ? wide : types, a_contiguous);
}

static bool is_along(const LayoutDigit *digit, Holder holder, int axis)
{
    return digit->holder == holder && digit->axis == axis && digit->stride;
}

int unit_spread(const MatrixUnit *unit, MatrixOperand operand, Holder holder, int axis)
{
    int count = 1;
    for (const LayoutDigit *digit = unit->layouts[operand].digits; digit->extent; digit++)
        count *= is_along(digit, holder, axis) ? digit->extent : 1;
    return count;
}

Expr rank_in_spread(Ctx *cx, const MatrixUnit *unit, MatrixOperand operand, Holder holder, int axis, Expr number)
{
    Layout ranks = unit->layouts[operand];
    int count = 1;
    for (LayoutDigit *digit = ranks.digits; digit->extent; digit++) {
        digit->stride = is_along(digit, holder, axis) ? count : 0;
        count *= digit->stride ? digit->extent : 1;
    }
    return layout_coordinate(cx, &ranks, axis, (Expr[]){number, number, number});
}

Fragments new_fragments(Builder *b, const MatrixUnit *unit, MatrixOperand operand, int pieces)
{
    const char *name = operand == OPERAND_A ? "a_fragments" : "b_fragments";
    return (Fragments){new_registers(b, name, unit->types[operand], (int64_t)pieces * unit->registers[operand]),
                       pieces};
}

Accumulator new_accumulator(Builder *b, const MatrixUnit *unit, const int pieces[2])
{
    DType type = unit->types[OPERAND_C];
    int64_t each = unit->registers[OPERAND_C];
    Accumulator accumulator = {
        unit, {pieces[0], pieces[1]}, .sums = new_registers(b, "sums", type, each * pieces[0] * pieces[1])};
    for (int i = 0; i < 2; i++)
        if (unit->is_offset[1 - i])
            accumulator.totals[i] = new_registers(b, "totals", type, each * pieces[i]);
    if (unit->is_offset[0] && unit->is_offset[1])
        accumulator.totals[2] = new_registers(b, "count", type, each);
    return accumulator;
}

Layout warp_layout(Ctx *cx, const Accumulator *accumulator)
{
    Layout row = layout_repeated(cx, &accumulator->unit->layouts[OPERAND_C], HELD_BY_REGISTER, ALONG_N,
                                 accumulator->pieces[ALONG_N]);
    return layout_repeated(cx, &row, HELD_BY_REGISTER, ALONG_M, accumulator->pieces[ALONG_M]);
}

static Expr piece_of(Ctx *cx, Buffer buffer, int piece, int registers)
{
    return vector_from(cx, buffer, (int64_t)piece * registers, registers);
}

Expr piece_sums(Ctx *cx, const Accumulator *accumulator, int m, int n)
{
    return piece_of(cx, accumulator->sums, m * accumulator->pieces[ALONG_N] + n,
                    accumulator->unit->registers[OPERAND_C]);
}

Stmt clear_sums(Ctx *cx, const Accumulator *accumulator)
{
    const Buffer buffers[] = {accumulator->sums, accumulator->totals[0], accumulator->totals[1],
                              accumulator->totals[2]};
    int each = accumulator->unit->registers[OPERAND_C];
    Stmts clears = {0};
    for (int i = 0; i < COUNT_OF(buffers); i++)
        for (int piece = 0; buffers[i] && (int64_t)piece * each < buffers[i]->shape.at[0]->integer; piece++)
            PUSH(cx, &clears,
                 assign_element(cx, piece_of(cx, buffers[i], piece, each),
                                constant(cx, with_lanes(buffers[i]->type, each), 0)));
    return seq(cx, clears);
}

/* One instruction's worth of a piece. */
static Expr operand_of(Ctx *cx, const MatrixUnit *unit, MatrixOperand operand, Fragments fragments, int piece,
                       int repeat)
{
    Expr held =
        piece_of(cx, fragments.registers, piece * unit->repeats + repeat, unit->registers[operand] / unit->repeats);
    if (!unit->is_offset[operand])
        return held;
    DType words = with_lanes(TYPE(U32), held->type.lanes / 4);
    Expr lowered = binary(cx, OP_BIT_XOR, reinterpret(cx, words, held), constant(cx, words, 0x80808080));
    return reinterpret(cx, with_lanes(TYPE(I8), held->type.lanes), lowered);
}

static Expr multiply_add(Ctx *cx, const MatrixUnit *unit, Expr a, Expr b, Expr sums)
{
    const char *name = product_intrinsic(cx, unit->instruction, unit->contiguous[0], unit->contiguous[1]);
    return call_instruction(cx, unit->instruction, name, (Expr[]){a, b, sums});
}

static void accumulate(Ctx *cx, const MatrixUnit *unit, Expr a, Expr b, Expr sums, Stmts *steps)
{
    PUSH(cx, steps, assign_element(cx, sums, multiply_add(cx, unit, a, b, sums)));
}

static void add_totals(Ctx *cx, const Accumulator *accumulator, const Fragments factors[2], int repeat, Stmts *steps)
{
    const MatrixUnit *unit = accumulator->unit;
    for (int i = 0; i < COUNT_OF(accumulator->totals); i++) {
        for (int piece = 0; accumulator->totals[i] && piece < (i < 2 ? accumulator->pieces[i] : 1); piece++) {
            Expr operands[2];
            for (int side = 0; side < 2; side++)
                operands[side] = side == i
                                     ? operand_of(cx, unit, side, factors[side], piece, repeat)
                                     : constant(cx, with_lanes(TYPE(I8), unit->registers[side] / unit->repeats), 1);
            accumulate(cx, unit, operands[0], operands[1],
                       piece_of(cx, accumulator->totals[i], piece, unit->registers[OPERAND_C]), steps);
        }
    }
}

static Stmt short_sum(Ctx *cx, const Accumulator *accumulator, const Fragments factors[2], int m, int n)
{
    const MatrixUnit *unit = accumulator->unit;
    Expr sums = piece_sums(cx, accumulator, m, n), partial = constant(cx, sums->type, 0);
    for (int repeat = 0; repeat < unit->repeats; repeat++)
        partial = multiply_add(cx, unit, operand_of(cx, unit, OPERAND_A, factors[0], m, repeat),
                               operand_of(cx, unit, OPERAND_B, factors[1], n, repeat), partial);
    return assign_element(cx, sums, add(cx, sums, partial));
}

/* A lane's elements of A or B in one of its rows, for one instruction. */
static Expr lane_operand(Ctx *cx, const MatrixUnit *unit, MatrixOperand operand, Fragments fragments, int row,
                         int repeat)
{
    int lanes = unit->depth / unit->repeats, depth = repeat * lanes, side = row % LANE_SIDE;
    int within = unit->contiguous[operand] == ALONG_K ? side * unit->depth + depth : depth * LANE_SIDE + side;
    return vector_from(cx, fragments.registers, (int64_t)row / LANE_SIDE * unit->registers[operand] + within, lanes);
}

static void multiply_in_lanes(Ctx *cx, const Accumulator *accumulator, const Fragments factors[2], int m, int n,
                              int repeat, Stmts *steps)
{
    const MatrixUnit *unit = accumulator->unit;
    Expr sums = piece_sums(cx, accumulator, m, n);
    for (int i = 0; i < sums->type.lanes; i++) {
        Expr a = lane_operand(cx, unit, OPERAND_A, factors[0], m * LANE_SIDE + i / LANE_SIDE, repeat);
        Expr b = lane_operand(cx, unit, OPERAND_B, factors[1], n * LANE_SIDE + i % LANE_SIDE, repeat);
        Expr sum = vector_at(cx, sums->buffer, add(cx, element_index(sums), i), 1);
        Expr next = a->type.lanes > 1   ? dot4(cx, a, b, sum)
                    : is_float(a->type) ? operation(cx, OP_FMA, (Expr[]){a, b, sum})
                                        : add(cx, sum, mul(cx, a, b));
        PUSH(cx, steps, assign_element(cx, sum, next));
    }
}

Stmt multiply_fragments(Ctx *cx, const Accumulator *accumulator, Fragments a, Fragments b)
{
    const MatrixUnit *unit = accumulator->unit;
    const Fragments factors[2] = {a, b};
    Stmts steps = {0};
    for (int repeat = 0; repeat < (unit->keeps_short_sums ? 1 : unit->repeats); repeat++) {
        for (int i = 0; i < a.pieces * b.pieces; i++) {
            /* To and fro, so that each instruction shares an operand with the last. */
            int m = i / b.pieces, n = m % 2 ? b.pieces - 1 - i % b.pieces : i % b.pieces;
            if (!unit->instruction)
                multiply_in_lanes(cx, accumulator, factors, m, n, repeat, &steps);
            else if (unit->keeps_short_sums)
                PUSH(cx, &steps, short_sum(cx, accumulator, factors, m, n));
            else
                accumulate(cx, unit, operand_of(cx, unit, OPERAND_A, a, m, repeat),
                           operand_of(cx, unit, OPERAND_B, b, n, repeat), piece_sums(cx, accumulator, m, n), &steps);
        }
        add_totals(cx, accumulator, factors, repeat, &steps);
    }
    return seq(cx, steps);
}

/* (a + 128) * (b + 128) = a * b + 128 * (a + b + 128) */
Stmt settle_sums(Ctx *cx, const Accumulator *accumulator)
{
    Stmts steps = {0};
    for (int i = 0; i < accumulator->pieces[0] * accumulator->pieces[1]; i++) {
        const int pieces[] = {i / accumulator->pieces[1], i % accumulator->pieces[1], 0};
        Expr sums = piece_sums(cx, accumulator, pieces[0], pieces[1]), value = sums;
        for (int j = 0; j < COUNT_OF(pieces); j++)
            if (accumulator->totals[j])
                value = add(cx, value,
                            mul(cx, piece_of(cx, accumulator->totals[j], pieces[j], sums->type.lanes),
                                constant(cx, sums->type, j < 2 ? BYTE_OFFSET : BYTE_OFFSET * BYTE_OFFSET)));
        if (value != sums)
            PUSH(cx, &steps, assign_element(cx, sums, value));
    }
    return seq(cx, steps);
}
