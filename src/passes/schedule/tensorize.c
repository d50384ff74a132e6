/* Matches blocks with tensor intrinsics. */
#include "passes/schedule/intrinsics.h"
#include "passes/schedule/touch.h"
#include "passes/tile/nest.h"

enum { AXIS_M, AXIS_N, AXIS_K, MATRIX_AXES };

static const Scope fragment_scopes[OPERAND_COUNT] = {SCOPE_MATRIX_A, SCOPE_MATRIX_B, SCOPE_ACCUMULATOR};
static const int operand_axes[OPERAND_COUNT][2] = {{AXIS_M, AXIS_K}, {AXIS_K, AXIS_N}, {AXIS_M, AXIS_N}};

typedef struct {
    Schedule *sch;
    const char *block, *name;
    Intrinsic intrinsic;
    Space space; /* of the tile's loops of more than one iteration */
} Match;

#define mismatch(match, format, ...) \
    refuse((match)->sch, "block \"%s\" does not match %s: " format, (match)->block, (match)->name, __VA_ARGS__)

static Match start_match(Schedule *sch, Stmt block, const char *name)
{
    Match match = {sch, block->block.name, .name = name};
    if (!find_intrinsic(sch->cx, name, &match.intrinsic))
        refuse(sch, "no instruction is known as \"%.100s\": tirc has the wmma_*, dp4a_* and sdot4 families", name);
    return match;
}

static int axis_extent(const Intrinsic *intrinsic, int axis)
{
    return axis == AXIS_M ? intrinsic->shape.m : axis == AXIS_N ? intrinsic->shape.n : intrinsic->shape.k;
}

static void match_type(const Match *match, Expr element, MatrixOperand operand)
{
    Scalar wanted = match->intrinsic.shape.types[operand];
    if (element->op != OP_LOAD)
        mismatch(match, "%s", "an operand is not an element of a buffer");
    if (!same_type(element->type, (DType){wanted, 1}))
        mismatch(match, "'%s' holds %s, not %s", element->buffer->name, type_name(element->type).text,
                 scalar_name(wanted));
}

/* The element's last indices must each follow one of `vars`, in steps of one, and its others must stay put. */
static void match_indices(const Match *match, Expr element, Exprs vars)
{
    int first = element->count - vars.count;
    for (int i = 0; i < element->count || first < 0; i++) {
        Linear form = first < 0 ? (Linear){0} : linear_form(&match->space, simplify(match->sch->an, element->args[i]));
        bool follows = form.parts.count == 1 && i >= first && form.parts.at[0].atom == vars.at[i - first] &&
                       equals_int(form.parts.at[0].scale, 1);
        if (first < 0 || (i < first ? form.parts.count > 0 : !follows))
            mismatch(match, "the tile's loops must run along the last %d axes of '%s', in the intrinsic's order",
                     vars.count, element->buffer->name);
    }
}

static void match_matrix(const Match *match, Expr element, MatrixOperand operand, Scope scope, Expr row, Expr column)
{
    match_type(match, element, operand);
    if (element->buffer->scope != scope)
        mismatch(match, "'%s' is in %s memory, not %s", element->buffer->name, scope_name(element->buffer->scope),
                 scope_name(scope));
    match_indices(match, element, EXPRS(match->sch->cx, row, column));
}

static void match_extents(const Match *match, const int *axes, int count)
{
    Text wanted = {0};
    bool is_same = match->space.vars.count == count;
    for (int i = 0; i < count; i++) {
        text_printf(match->sch->cx, &wanted, "%s%d", i ? ", " : "", axis_extent(&match->intrinsic, axes[i]));
        is_same = is_same && equals_int(match->space.extents.at[i], axis_extent(&match->intrinsic, axes[i]));
    }
    if (!is_same)
        mismatch(match, "its loops must have the extents (%s)", wanted.at);
}

static void match_copy(const Match *match, const Nest *nest)
{
    const Intrinsic *intrinsic = &match->intrinsic;
    MatrixOperand operand = intrinsic->operand;
    int flip = intrinsic->is_transposed;
    match_extents(match, (int[]){operand_axes[operand][flip], operand_axes[operand][1 - flip]}, 2);
    Expr row = match->space.vars.at[0], column = match->space.vars.at[1];
    bool stores = intrinsic->kind == INTRINSIC_STORE;
    match_matrix(match, stores ? nest->value : nest->target, operand, fragment_scopes[operand], row, column);
    if (intrinsic->kind != INTRINSIC_FILL)
        match_matrix(match, stores ? nest->target : nest->value, operand, intrinsic->memory, row, column);
    else if (nest->value->reads_memory || uses_any_var(nest->value, match->space.vars))
        mismatch(match, "%s", "it must store one value everywhere");
}

static void match_product(const Match *match, const Nest *nest)
{
    Ctx *cx = match->sch->cx;
    Expr factors[2];
    if (!match_multiply_add(nest, factors))
        mismatch(match, "%s", "it must add the product of two elements to the one that it stores");
    if (match->intrinsic.group == GROUP_THREAD) {
        match_extents(match, (int[]){AXIS_K}, 1);
        for (MatrixOperand operand = OPERAND_A; operand < OPERAND_COUNT; operand++) {
            Expr element = operand == OPERAND_C ? nest->target : factors[operand];
            match_type(match, element, operand);
            match_indices(match, element, operand == OPERAND_C ? (Exprs){0} : EXPRS(cx, match->space.vars.at[0]));
        }
        return;
    }
    match_extents(match, (int[]){AXIS_M, AXIS_N, AXIS_K}, MATRIX_AXES);
    Expr m = match->space.vars.at[AXIS_M], n = match->space.vars.at[AXIS_N], k = match->space.vars.at[AXIS_K];
    int a = uses_var(factors[0], m) ? 0 : 1;
    bool flip = match->intrinsic.is_transposed;
    match_matrix(match, nest->target, OPERAND_C, SCOPE_ACCUMULATOR, m, n);
    match_matrix(match, factors[a], OPERAND_A, SCOPE_MATRIX_A, m, k);
    match_matrix(match, factors[1 - a], OPERAND_B, SCOPE_MATRIX_B, flip ? n : k, flip ? k : n);
}

/* The store under the block's loops and inner blocks, over new variables, which become the match's space. */
static Stmt tile_store(Match *match, Stmt s)
{
    Schedule *sch = match->sch;
    Ctx *cx = sch->cx;
    Map values = {0};
    for (; s->kind != STMT_STORE; s = s->body) {
        if (s->kind == STMT_FOR && !is_bound_loop(s)) {
            Expr var = new_var(cx, s->loop.var->name, s->loop.var->type);
            bool is_unit = equals_int(s->loop.extent, 1);
            map_put(cx, &values, s->loop.var, is_unit ? s->loop.min : var);
            if (is_unit)
                continue;
            PUSH(cx, &match->space.vars, var);
            PUSH(cx, &match->space.extents, s->loop.extent);
            assume_range(sch->an, var, s->loop.min, s->loop.extent);
        } else if (s->kind == STMT_BLOCK && !s->block.init) {
            if (!prove(sch->an, substitute(cx, s->block.predicate, &values)))
                mismatch(match, "%s", "its tile is guarded; use pad_einsum first");
            EACH (iter, s->block.iters)
                map_put(cx, &values, iter->var, substitute(cx, iter->binding, &values));
        } else {
            mismatch(match, "%s", "it must be serial loops around one store");
        }
    }
    return substitute_stmt(cx, s, &values);
}

void sch_tensorize(Schedule *sch, Block block, const char *intrinsic)
{
    Ctx *cx = sch->cx;
    Place place = block_place(sch, block);
    Stmt s = place->stmt;
    Match match = start_match(sch, s, intrinsic);
    focus_on(sch, place);
    assume_inside(sch->an, s);
    match.space = (Space){sch->cx, sch->an, .vars = {0}};
    Stmt body = tile_store(&match, s->body);
    Nest nest = {.target = load(cx, body->store.buffer, body->store.indices), .value = body->store.value};
    bool is_product = match.intrinsic.kind == INTRINSIC_PRODUCT;
    (is_product ? match_product : match_copy)(&match, &nest);
    body = loop_nest(cx, match.space.vars, match.space.extents, body);
    replace_stmt(sch, s, with_body(cx, s, tile(cx, is_product ? TILE_MMA : TILE_COPY, match.intrinsic.group, body)));
}

/* For each axis of the intrinsic, the position of the last iterator that just its operands use; -1 if it needs none. */
static void map_iterators(const Match *match, Stmt block, int *positions)
{
    Ctx *cx = match->sch->cx;
    Stmt s = block->body;
    Expr factors[2];
    if (match->intrinsic.kind != INTRINSIC_PRODUCT || s->kind != STMT_STORE)
        mismatch(match, "%s", "both must be contractions");
    Nest nest = {.target = load(cx, s->store.buffer, s->store.indices), .value = s->store.value};
    if (!match_multiply_add(&nest, factors))
        mismatch(match, "%s", "it must add the product of two elements to the one that it stores");
    Expr operands[OPERAND_COUNT] = {factors[0], factors[1], nest.target};
    for (MatrixOperand operand = OPERAND_A; operand < OPERAND_COUNT; operand++)
        match_type(match, operands[operand], operand);
    for (int axis = 0; axis < MATRIX_AXES; axis++) {
        positions[axis] = -1;
        if (axis_extent(&match->intrinsic, axis) == 1)
            continue;
        for (int i = 0; i < block->block.iters.count; i++) {
            bool fits = true;
            for (MatrixOperand operand = OPERAND_A; operand < OPERAND_COUNT; operand++)
                fits &= uses_var(operands[operand], block->block.iters.at[i].var) ==
                        (operand_axes[operand][0] == axis || operand_axes[operand][1] == axis);
            positions[axis] = fits ? i : positions[axis];
        }
        if (positions[axis] < 0)
            mismatch(match, "none of its iterators can be the intrinsic's %c", "mnk"[axis]);
    }
}

static void inline_step(Schedule *sch, void *block)
{
    sch_compute_inline(sch, *(Block *)block);
}

/* A padding block takes in the producer of what it pads, and a block that cuts the padding off goes into its
 * consumers. What was not padded stays, as does what cannot be inlined. */
static void pad_and_inline(Schedule *sch, Block block, Integers multiples)
{
    int last_old = sch->last_block;
    sch_pad_einsum(sch, block, multiples);
    Blocks producers = sch_get_producers(sch, block), consumers = sch_get_consumers(sch, block);
    EACH (padding, producers) {
        Blocks originals = padding->id > last_old ? sch_get_producers(sch, *padding) : (Blocks){0};
        if (originals.count == 1)
            try_step(sch, inline_step, originals.at);
    }
    EACH (cut, consumers)
        if (cut->id > last_old)
            try_step(sch, inline_step, cut);
}

Loop sch_tile_with_intrinsic(Schedule *sch, Block block, const char *intrinsic)
{
    Ctx *cx = sch->cx;
    Stmt s = block_place(sch, block)->stmt;
    Match match = start_match(sch, s, intrinsic);
    int positions[MATRIX_AXES];
    map_iterators(&match, s, positions);
    Loops all = sch_get_loops(sch, block), order = {0}, inner = {0};
    Integers multiples = {NEW_ARRAY(cx, int64_t, s->block.iters.count), s->block.iters.count, 0};
    EACH (multiple, multiples)
        *multiple = 1;
    for (int axis = 0; axis < MATRIX_AXES; axis++) {
        if (positions[axis] < 0)
            continue;
        if (find_expr(all, s->block.iters.at[positions[axis]].binding) < 0)
            mismatch(&match, "its iterator '%s' must follow one loop", s->block.iters.at[positions[axis]].var->name);
        multiples.at[positions[axis]] = axis_extent(&match.intrinsic, axis);
    }
    pad_and_inline(sch, block, multiples);
    for (int axis = 0; axis < MATRIX_AXES; axis++) {
        if (positions[axis] < 0)
            continue;
        int64_t factors[] = {-1, multiples.at[positions[axis]]};
        Loops halves = sch_split(sch, s->block.iters.at[positions[axis]].binding, (Integers){factors, 2, 0}, true);
        PUSH(cx, &inner, halves.at[1]);
    }
    all = sch_get_loops(sch, block);
    EACH (loop, all)
        if (find_expr(inner, *loop) < 0)
            PUSH(cx, &order, *loop);
    int outer_count = order.count;
    EACH (loop, inner)
        PUSH(cx, &order, *loop);
    sch_reorder(sch, order);
    return sch_get_loops(sch, block).at[outer_count];
}
