#include "passes/plan/tiles/accumulator.h"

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
    Layout row = layout_repeated(cx, &accumulator->unit->layouts[OPERAND_C], ALONG_N, accumulator->pieces[ALONG_N]);
    return layout_repeated(cx, &row, ALONG_M, accumulator->pieces[ALONG_M]);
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
    DType words = with_lanes(TYPE(U32), held->type.lanes / WORD_BYTES);
    Expr lowered = binary(cx, OP_BIT_XOR, reinterpret(cx, words, held), constant(cx, words, BYTE_OFFSETS));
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

int register_count(const Accumulator *accumulator)
{
    return (int)accumulator->sums->shape.at[0]->integer;
}
