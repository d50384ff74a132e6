#include "passes/plan/tiles/unit.h"

#include "base/integer.h"
#include "passes/analysis/exact.h"

#include <string.h>

enum { LANES_ALONG_N = 8, NEIGHBOUR_LANES = 8 };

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
        unit->layouts[i] = unit->uses_ldmatrix ? layout_repeated(cx, row->layouts[i], ALONG_K, unit->repeats)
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

const MatrixUnit *plain_unit(Ctx *cx, const Target *target, DType type)
{
    return find_units(cx, target, (DType[]){type, type}, (int[]){ALONG_K, ALONG_K}).at;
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

int operand_words(const MatrixUnit *unit, MatrixOperand operand, int pieces)
{
    return pieces * unit->registers[operand] * element_bytes(unit->types[operand]) / WORD_BYTES;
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
    return layout_coordinate(cx, &ranks, axis, number, number);
}
