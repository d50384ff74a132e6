#include "passes/plan/attention/softmax.h"

#include <math.h>

/* In powers of two: how far a peak may outgrow the reference; how large a reference may be for its product with the
 * rate to be rounded on its own; and how large a cap may be for a quick tanh. */
#define SLACK 8.0
#define MODERATE 1024.0
#define LARGEST_CAP 128.0

static Expr real(Ctx *cx, double value)
{
    return real_constant(cx, TYPE(F32), value);
}

/* Results below the least normal number are 0, which no sum of weights notices. */
static Expr hardware_exp2(const Kernel *k, Expr x)
{
    const char *name = k->target->vendor == VENDOR_AMD ? "llvm.amdgcn.exp2.f32" : "llvm.nvvm.ex2.approx.ftz.f32";
    return machine(k->cx, x->type, name, EXPRS(k->cx, x));
}

Expr row_state(const Softmax *softmax, int row, RowState which)
{
    Ctx *cx = softmax->share->builder->k.cx;
    return vector_from(cx, softmax->state, (int64_t)row * ROW_STATE_COUNT + which, 1);
}

/* 1 while the mixes are owed a scaling. */
static Expr owed_register(const Softmax *softmax)
{
    return row_state(softmax, softmax->row_count, 0);
}

static Expr coordinate_of(Ctx *cx, const Accumulator *accumulator, int axis, int number, Expr lane)
{
    return layout_coordinate(cx, &accumulator->unit->layouts[OPERAND_C], axis, index_constant(cx, number), lane);
}

Cell cell_of(const Softmax *softmax, const Accumulator *accumulator, int number)
{
    Ctx *cx = softmax->share->builder->k.cx;
    const MatrixUnit *unit = accumulator->unit;
    int piece = number / unit->registers[OPERAND_C], at[2];
    for (int axis = 0; axis < 2; axis++) {
        int within = layout_at(cx, &unit->layouts[OPERAND_C], axis, number % unit->registers[OPERAND_C], 0);
        int pieces = axis ? piece % accumulator->pieces[ALONG_N] : piece / accumulator->pieces[ALONG_N];
        at[axis] = pieces * unit->extents[axis] + within;
    }
    return (Cell){at[softmax->row_axis], at[1 - softmax->row_axis]};
}

Expr sum_register(Ctx *cx, const Accumulator *accumulator, int number)
{
    return vector_from(cx, accumulator->sums, number, 1);
}

/* row_count if it has none yet. */
static int row_of(const Softmax *softmax, const Accumulator *accumulator, int number)
{
    int offset = cell_of(softmax, accumulator, number).row, row = 0;
    while (row < softmax->row_count && softmax->rows[row].offset != offset)
        row++;
    return row;
}

Exprs registers_in_row(const Softmax *softmax, const Accumulator *accumulator, int row)
{
    Ctx *cx = softmax->share->builder->k.cx;
    Exprs registers = {0};
    for (int i = 0; i < register_count(accumulator); i++)
        if (row_of(softmax, accumulator, i) == row)
            PUSH(cx, &registers, sum_register(cx, accumulator, i));
    return registers;
}

Softmax plan_softmax(const Share *share, const Accumulator *scores, const Accumulator *mixes, int row_axis,
                     Expr first_row, Expr lane)
{
    Builder *b = share->builder;
    Ctx *cx = b->k.cx;
    Softmax softmax = {share,
                       scores,
                       mixes,
                       row_axis,
                       .first_key = simplify(b->k.an, coordinate_of(cx, scores, 1 - row_axis, 0, lane)),
                       .first_column = simplify(b->k.an, coordinate_of(cx, mixes, 1 - row_axis, 0, lane))};
    for (int bit = 1; bit < b->k.target->warp_lanes; bit *= 2)
        softmax.row_lanes |= equals_int(coordinate_of(cx, scores, row_axis, 0, index_constant(cx, bit)), 0) ? bit : 0;
    softmax.cells = NEW_ARRAY(cx, Cell, register_count(scores));
    for (int i = 0; i < register_count(scores); i++)
        softmax.cells[i] = cell_of(&softmax, scores, i);
    first_row = add(cx, first_row, coordinate_of(cx, scores, row_axis, 0, lane));
    for (int i = 0; i < register_count(scores); i++) {
        if (row_of(&softmax, scores, i) < softmax.row_count)
            continue;
        if (softmax.row_count == MAX_THREAD_ROWS)
            fail(cx, b->k.loc, "internal error: a thread has too many rows of scores");
        ThreadRow *row = &softmax.rows[softmax.row_count++];
        row->offset = cell_of(&softmax, scores, i).row;
        row->in_tile = simplify(b->k.an, add(cx, first_row, row->offset));
        row->place = place_row(share, row->in_tile, &row->is_inside);
    }
    softmax.state = new_registers(b, "rows", TYPE(F32), (int64_t)softmax.row_count * ROW_STATE_COUNT + 1);
    return softmax;
}

Stmt start_softmax(const Softmax *softmax)
{
    Ctx *cx = softmax->share->builder->k.cx;
    Stmts steps = {0};
    for (int row = 0; row < softmax->row_count; row++)
        for (RowState which = 0; which < ROW_STATE_COUNT; which++) {
            bool is_lowest = which == ROW_PEAK || which == ROW_REFERENCE || which == ROW_LIMIT;
            PUSH(cx, &steps, assign_element(cx, row_state(softmax, row, which), real(cx, is_lowest ? -INFINITY : 0)));
        }
    return SEQ(cx, seq(cx, steps), clear_sums(cx, softmax->mixes));
}

/* Scores ----------------------------------------------------------------------------------------------------------- */

/* Its error is that of one rounding of 1, rather than of the result, which is all that matters to an exponent. */
static Expr with_quick_tanh(Rewriter *rw, Expr e)
{
    Ctx *cx = rw->cx;
    const Kernel *k = kernel_of(rw);
    e = rewrite_operands(rw, e);
    if (e->op != OP_TANH || !same_type(e->type, TYPE(F32)))
        return e;
    const char *name = k->target->vendor == VENDOR_AMD ? "llvm.amdgcn.rcp.f32" : "llvm.nvvm.rcp.approx.ftz.f";
    Expr sum = add(cx, hardware_exp2(k, mul(cx, e->args[0], real(cx, 2 * M_LOG2E))), real(cx, 1));
    return operation(cx, OP_FMA, (Expr[]){machine(cx, e->type, name, EXPRS(cx, sum)), real(cx, -2), real(cx, 1)});
}

static Stmt shape_scores(const Softmax *softmax)
{
    Builder *b = softmax->share->builder;
    Ctx *cx = b->k.cx;
    const Problem *problem = softmax->share->problem;
    const Mask *mask = &problem->mask;
    /* A cap that multiplies the tanh multiplies its error too. */
    bool is_small_cap = mask->shape->op == OP_TANH && mask->open == mask->shaped && mask->gain->op == OP_FLOAT &&
                        mask->gain->real * problem->a.rate <= LARGEST_CAP &&
                        element_bytes(problem->value.value->type) == 2;
    KernelRewriter quick = {{cx, .expr = with_quick_tanh}, &b->k};
    Expr shape = is_small_cap ? rewrite_expr(&quick.rw, mask->shape) : mask->shape;
    Stmts steps = {0};
    for (int i = 0; shape != problem->a.dot && i < register_count(softmax->scores); i++) {
        Expr score = sum_register(cx, softmax->scores, i);
        PUSH(cx, &steps, assign_element(cx, score, replace_var(cx, shape, problem->a.dot, score)));
    }
    return seq(cx, steps);
}

/* Each limit's distance from the thread's first key, for each row. It fits 32 bits once it is cut to the tile. */
static Stmt measure_limits(const Softmax *softmax, Expr tile, Buffer distances)
{
    Ctx *cx = softmax->share->builder->k.cx;
    const Mask *mask = &softmax->share->problem->mask;
    int keys = softmax->share->blocking.keys;
    Stmts steps = {0};
    for (int i = 0; i < softmax->row_count * mask->limits.count; i++) {
        Expr bound =
            substitute(cx, mask->limits.at[i % mask->limits.count].bound, &softmax->rows[i / mask->limits.count].place);
        Expr distance = vector_from(cx, distances, i, 1);
        PUSH(cx, &steps,
             assign_element(cx, distance, minimum(cx, maximum(cx, sub(cx, bound, mul(cx, tile, keys)), 0), keys)));
        PUSH(cx, &steps, assign_element(cx, distance, sub(cx, distance, cast(cx, TYPE(I32), softmax->first_key))));
    }
    return seq(cx, steps);
}

static Stmt apply_score(const Softmax *softmax, Expr tile, bool is_edge)
{
    Builder *b = softmax->share->builder;
    Ctx *cx = b->k.cx;
    const Problem *problem = softmax->share->problem;
    const Mask *mask = &problem->mask;
    Expr first_key = add(cx, mul(cx, tile, softmax->share->blocking.keys), softmax->first_key);
    Buffer distances =
        is_edge ? new_registers(b, "distances", TYPE(I32), (int64_t)softmax->row_count * mask->limits.count) : NULL;
    Exprs targets = {0}, values = {0};
    for (int i = 0; (is_edge || mask->open != mask->shaped) && i < register_count(softmax->scores); i++) {
        int row = row_of(softmax, softmax->scores, i), column = cell_of(softmax, softmax->scores, i).column;
        PUSH(cx, &targets, sum_register(cx, softmax->scores, i));
        Map own = {0};
        map_put(cx, &own, mask->shaped, LAST(targets));
        map_put(cx, &own, problem->a.keys.var, add(cx, first_key, column));
        for (int j = 0; is_edge && j < mask->limits.count; j++) {
            Expr distance = vector_from(cx, distances, (int64_t)row * mask->limits.count + j, 1);
            map_put(cx, &own, mask->limits.at[j].test,
                    mask->limits.at[j].is_upper ? less(cx, column, distance) : less_equal(cx, distance, column));
        }
        Expr value = substitute(cx, substitute(cx, is_edge ? mask->edge : mask->open, &own), &softmax->rows[row].place);
        PUSH(cx, &values, mask->edge->reads_memory ? simplify(b->k.an, value) : value);
    }
    /* A bias is no reason for a second kernel, so this relies on no size. */
    Kernel wishing = b->k;
    b->k.trust = TRUST_POINTERS;
    b->k.wished_divisors = (Map){0};
    Fetch fetch = plan_fetch(b, values, 1);
    b->k = wishing;
    Stmts steps = {0};
    for (int i = 0; i < targets.count; i++)
        PUSH(cx, &steps, assign_element(cx, targets.at[i], fetch.values.at[i]));
    for (int row = 0; row < softmax->row_count; row++)
        PUSH(cx, &steps, assign_element(cx, row_state(softmax, row, ROW_SLOPE), is_edge ? real(cx, 1) : mask->gain));
    return SEQ(cx, is_edge ? measure_limits(softmax, tile, distances) : NULL,
               issue_fetch(cx, &fetch, boolean(cx, true)), seq(cx, steps));
}

/* Leaves the scores over a positive gain, which is in ROW_SLOPE. */
static Stmt compute_scores(const Softmax *softmax, Expr tile, bool as_edge)
{
    Ctx *cx = softmax->share->builder->k.cx;
    const Mask *mask = &softmax->share->problem->mask;
    Expr gain = mask->gain;
    Expr is_plain = both(cx, less(cx, real(cx, 1e-20), gain), less(cx, gain, real(cx, 1e20)));
    Expr is_edge = either(cx, unary(cx, OP_NOT, is_plain), is_edge_tile(softmax->share, tile));
    if (as_edge || equals_int(is_edge, 0))
        return SEQ(cx, shape_scores(softmax), apply_score(softmax, tile, !equals_int(is_edge, 0)));
    Stmt edge = apply_score(softmax, tile, true);
    Stmt open = apply_score(softmax, tile, false);
    /* AMD's back end would sink the products into a second arm, and keep all their fragments until then. */
    if (mask->open == mask->shaped)
        return SEQ(cx, shape_scores(softmax), open, guarded(cx, is_edge, edge));
    return SEQ(cx, shape_scores(softmax), if_else(cx, is_edge, edge, open));
}

/* Weights ---------------------------------------------------------------------------------------------------------- */

/* In a few chains, so that each step need not wait for the last. */
static Expr combine_all(Ctx *cx, Expr (*combine)(Ctx *cx, Expr a, Expr b), Exprs values, int chains)
{
    Exprs partial = copy_exprs(cx, values);
    for (int i = chains; i < values.count; i++)
        partial.at[i % chains] = combine(cx, partial.at[i % chains], values.at[i]);
    for (int i = 1; i < chains && i < values.count; i++)
        partial.at[0] = combine(cx, partial.at[0], partial.at[i]);
    return partial.at[0];
}

/* The exponent is score * slope + shift, in one operation. With a reference that is too large for that, the difference
 * is taken here, in every tile. Adding 0 keeps the product from being fused with it, so the peak's own difference is 0.
 */
static Stmt move_reference(const Softmax *softmax, int row)
{
    const Kernel *k = &softmax->share->builder->k;
    Ctx *cx = k->cx;
    double rate = softmax->share->problem->a.rate;
    Expr peak = row_state(softmax, row, ROW_PEAK), base = finite_peak(cx, peak),
         mass = row_state(softmax, row, ROW_MASS);
    Expr reference = row_state(softmax, row, ROW_REFERENCE), shrink = row_state(softmax, row, ROW_SHRINK);
    Expr shift = row_state(softmax, row, ROW_SHIFT), limit = row_state(softmax, row, ROW_LIMIT);
    Expr slope = row_state(softmax, row, ROW_SLOPE);
    Stmts large = {0};
    Exprs scores = registers_in_row(softmax, softmax->scores, row);
    EACH (score, scores)
        PUSH(cx, &large,
             assign_element(cx, *score, sub(cx, operation(cx, OP_FMA, (Expr[]){*score, slope, real(cx, 0)}), base)));
    PUSH(cx, &large,
         assign_elements(cx, EXPRS(cx, slope, shift, limit), EXPRS(cx, real(cx, 1), real(cx, 0), real(cx, -INFINITY))));
    return SEQ(cx, assign_element(cx, shrink, hardware_exp2(k, mul(cx, sub(cx, reference, base), real(cx, rate)))),
               assign_element(cx, mass, mul(cx, mass, shrink)), assign_element(cx, reference, peak),
               assign_element(cx, shift, mul(cx, peak, real(cx, -rate))),
               assign_element(cx, limit, add(cx, peak, real(cx, SLACK / rate))),
               guarded(cx, less(cx, real(cx, MODERATE), unary(cx, OP_ABS, shift)), seq(cx, large)));
}

Stmt weigh_scores(const Softmax *softmax, Expr tile, bool as_edge)
{
    const Kernel *k = &softmax->share->builder->k;
    Ctx *cx = k->cx;
    int chains = softmax->row_count == 1 ? 4 : 2;
    Stmts peaks = {0}, moves = {0}, weights = {0};
    Expr has_grown = boolean(cx, false);
    for (int row = 0; row < softmax->row_count; row++) {
        Exprs scores = registers_in_row(softmax, softmax->scores, row);
        Expr peak = row_state(softmax, row, ROW_PEAK), slope = row_state(softmax, row, ROW_SLOPE);
        Expr top = mul(cx, combine_all(cx, larger_of, scores, chains), slope);
        PUSH(cx, &peaks, assign_element(cx, peak, larger_of(cx, peak, top)));
        PUSH(cx, &peaks, combine_in_warp(cx, larger_of, peak, softmax->row_lanes));
        has_grown = binary(cx, OP_BIT_OR, has_grown, less(cx, row_state(softmax, row, ROW_LIMIT), peak));
        PUSH(cx, &moves, move_reference(softmax, row));

        Expr steepness = mul(cx, slope, real(cx, softmax->share->problem->a.rate));
        EACH (score, scores) {
            Expr exponent = operation(cx, OP_FMA, (Expr[]){*score, steepness, row_state(softmax, row, ROW_SHIFT)});
            PUSH(cx, &weights, assign_element(cx, *score, hardware_exp2(k, exponent)));
        }
        Expr mass = row_state(softmax, row, ROW_MASS);
        PUSH(cx, &weights, assign_element(cx, mass, add(cx, mass, combine_all(cx, sum_of, scores, chains))));
    }
    Expr owed = owed_register(softmax);
    return SEQ(cx, compute_scores(softmax, tile, as_edge), seq(cx, peaks), assign_element(cx, owed, real(cx, 0)),
               guarded(cx, has_grown, SEQ(cx, seq(cx, moves), assign_element(cx, owed, real(cx, 1)))),
               seq(cx, weights));
}

Stmt shrink_mixes(const Softmax *softmax)
{
    Ctx *cx = softmax->share->builder->k.cx;
    Stmts steps = {0};
    for (int i = 0; i < register_count(softmax->mixes); i++) {
        Expr mix = sum_register(cx, softmax->mixes, i);
        PUSH(cx, &steps,
             assign_element(cx, mix, mul(cx, mix, row_state(softmax, row_of(softmax, softmax->mixes, i), ROW_SHRINK))));
    }
    return guarded(cx, less(cx, real(cx, 0), owed_register(softmax)), seq(cx, steps));
}

Cell *operand_cells(const Softmax *softmax, const MatrixUnit *unit, int piece, int step)
{
    Ctx *cx = softmax->share->builder->k.cx;
    int side = softmax->row_axis;
    Cell *cells = NEW_ARRAY(cx, Cell, unit->registers[side]);
    for (int i = 0; i < unit->registers[side]; i++)
        cells[i] = (Cell){piece * unit->extents[side] + layout_at(cx, &unit->layouts[side], ALONG_OUTER, i, 0),
                          step * unit->depth + layout_at(cx, &unit->layouts[side], ALONG_K, i, 0)};
    return cells;
}

Expr packed_weights(const Softmax *softmax, DType type, const Cell *cells, int count)
{
    Ctx *cx = softmax->share->builder->k.cx;
    Exprs pairs = {0}, pair = {0};
    for (const Cell *cell = cells; cell != cells + count; cell++) {
        for (int i = 0; i < register_count(softmax->scores); i++) {
            Cell held = softmax->cells[i];
            if (held.row == cell->row && held.column == cell->column)
                PUSH(cx, &pair, sum_register(cx, softmax->scores, i));
        }
        if (pair.count == 2) {
            PUSH(cx, &pairs, cast(cx, with_lanes(type, 2), concat(cx, pair)));
            pair = (Exprs){0};
        }
    }
    if (2 * pairs.count != count)
        fail(cx, cx->here, "internal error: a thread lacks the weights that it multiplies");
    return concat(cx, pairs);
}
