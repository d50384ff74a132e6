#include "passes/tile/fragments.h"

#include "base/integer.h"

Nest warp_nest(Kernel *k, Stmt op)
{
    Nest nest;
    if (!read_nest(k, op, &nest) || nest.vars.count != (op->tile.op == TILE_MMA ? 3 : 2))
        fail(k->cx, op->loc, "this is not a matrix %s: that is %d loops of constant extent around one store",
             op->tile.op == TILE_MMA ? "product" : "copy", op->tile.op == TILE_MMA ? 3 : 2);
    return nest;
}

static bool is_fragment_load(Expr e)
{
    return e->op == OP_LOAD && is_fragment_scope(e->buffer->scope);
}

typedef struct {
    Ctx *cx;
    Exprs found;
} LoadFinder;

static bool note_fragment_load(Expr e, void *data)
{
    LoadFinder *finder = data;
    if (is_fragment_load(e) && find_expr(finder->found, e) < 0)
        PUSH(finder->cx, &finder->found, e);
    return e->reads_memory;
}

Exprs fragment_loads(Ctx *cx, Expr e)
{
    LoadFinder finder = {cx, {0}};
    visit_expr(e, note_fragment_load, &finder);
    return finder.found;
}

/* An index as origin + steps[0] * vars[0] + steps[1] * vars[1]. */
typedef struct {
    Expr origin, steps[2];
} Plane;

static bool as_plane(Kernel *k, const Nest *nest, Expr index, const Expr vars[2], Plane *plane)
{
    Ctx *cx = k->cx;
    Expr zero = index_constant(cx, 0), one = index_constant(cx, 1);
    int mark = facts_mark(k->an);
    for (int i = 0; i < nest->vars.count; i++)
        assume_range(k->an, nest->vars.at[i], zero, index_constant(cx, nest->extents.at[i]));
    index = simplify(k->an, index);
    plane->origin = simplify(k->an, with_zeros(cx, index, EXPRS(cx, vars[0], vars[1])));
    Expr rebuilt = plane->origin;
    for (int i = 0; i < 2; i++) {
        Expr next = replace_var(cx, replace_var(cx, index, vars[i], one), vars[1 - i], zero);
        plane->steps[i] = simplify(k->an, sub(cx, next, plane->origin));
        rebuilt = add(cx, rebuilt, mul(cx, plane->steps[i], vars[i]));
    }
    bool is_plane = !uses_any_var(plane->origin, nest->vars) && prove_equal(k->an, index, rebuilt);
    forget_since(k->an, mark);
    return is_plane;
}

static _Noreturn void fail_tile(Ctx *cx, Buffer buffer)
{
    fail(cx, cx->here,
         "'%s' is a %s buffer: each use must be a whole, aligned tile of one shape, held the same way round",
         buffer->name, scope_name(buffer->scope));
}

/* Fills in the extents, strides and spans of the tile that `vars` sweep. */
static Fragment measure_tile(Kernel *k, const Nest *nest, Expr element, const Expr vars[2])
{
    Ctx *cx = k->cx;
    Buffer buffer = element->buffer;
    Fragment tile = {buffer, (MatrixOperand)(buffer->scope - SCOPE_MATRIX_A), .tiles = 1, .contiguous_axis = -1};
    Exprs strides = buffer_strides(cx, buffer);
    for (int i = 0; i < 2; i++)
        tile.extents[i] = nest_extent(nest, vars[i]);
    int64_t covered = 1;
    for (int d = 0; d < element->count; d++) {
        Plane plane;
        if (!as_plane(k, nest, element->args[d], vars, &plane))
            fail_tile(cx, buffer);
        tile.spans[d] = 1;
        for (int i = 0; i < 2; i++) {
            if (!is_int(plane.steps[i]) || plane.steps[i]->integer < 0 || plane.steps[i]->integer > INT32_MAX)
                fail_tile(cx, buffer);
            tile.strides[i] += plane.steps[i]->integer * strides.at[d]->integer;
            tile.spans[d] += plane.steps[i]->integer * (tile.extents[i] - 1);
        }
        if (known_divisor(k->an, plane.origin) % tile.spans[d])
            fail_tile(cx, buffer);
        covered *= tile.spans[d];
        tile.tiles *= ceil_div(buffer->shape.at[d]->integer, tile.spans[d]);
    }
    if (covered != tile.extents[0] * tile.extents[1] || tile.strides[0] == tile.strides[1])
        fail_tile(cx, buffer);
    return tile;
}

static bool same_tiling(const Fragment *a, const Fragment *b)
{
    return a->extents[0] == b->extents[0] && a->extents[1] == b->extents[1] && a->strides[0] == b->strides[0] &&
           a->strides[1] == b->strides[1];
}

static void give_registers(Kernel *k, Fragment *fragment, const MatrixInstruction *instruction)
{
    Ctx *cx = k->cx;
    DType type = {instruction->shape.types[fragment->operand], 1};
    const Layout *layout = instruction->layouts[fragment->operand];
    fragment->instruction = instruction;
    fragment->is_opaque = !layout;
    fragment->registers = operand_registers(instruction, fragment->operand);
    if (layout) {
        fragment->layout = *layout;
        for (int axis = 1; axis >= 0; axis--) {
            int times = (int)ceil_div(fragment->extents[axis], layout_extent(layout, axis));
            fragment->layout = layout_repeated(cx, &fragment->layout, axis, times);
        }
        fragment->registers = layout_count(&fragment->layout, HELD_BY_REGISTER);
    }
    struct BufferNode storage = {fragment->buffer->name, type, SCOPE_LOCAL, .loc = fragment->buffer->loc};
    storage.shape = EXPRS(cx, index_constant(cx, fragment->tiles * fragment->registers));
    fragment->storage = new_buffer(cx, storage);
}

typedef struct {
    KernelRewriter base;
    Map fragments;
    TileOp looking_at;
} Finder;

static void note_fragment(Finder *self, Fragment found, const MatrixInstruction *instruction)
{
    Ctx *cx = self->base.rw.cx;
    const Fragment *known = map_get(&self->fragments, found.buffer);
    if (!known) {
        give_registers(self->base.kernel, &found, instruction);
        map_put(cx, &self->fragments, found.buffer, ctx_copy(cx, &found, 1, sizeof found));
        return;
    }
    const MatrixInstruction *other = known->instruction;
    if (!same_tiling(known, &found) || other->layouts[found.operand] != instruction->layouts[found.operand] ||
        other->shape.types[found.operand] != instruction->shape.types[found.operand] ||
        other->shape.m != instruction->shape.m)
        fail_tile(cx, found.buffer);
}

static const MatrixInstruction *instruction_for(Kernel *k, MatrixShape shape)
{
    const MatrixInstruction *instruction = choose_instruction(k->target, k->target->warp_lanes, shape);
    if (!instruction && shape.k)
        fail(k->cx, k->cx->here, "%s has no matrix instruction for %dx%dx%d with %s and %s into %s", k->target->name,
             shape.m, shape.n, shape.k, scalar_name(shape.types[OPERAND_A]), scalar_name(shape.types[OPERAND_B]),
             scalar_name(shape.types[OPERAND_C]));
    if (!instruction)
        fail(k->cx, k->cx->here, "%s has no matrix instruction with a %dx%d accumulator of %s", k->target->name,
             shape.m, shape.n, scalar_name(shape.types[OPERAND_C]));
    return instruction;
}

static void find_operands(Kernel *k, const Nest *nest, Expr operands[OPERAND_COUNT])
{
    Expr factors[2];
    bool matches = equals_int(nest->guard, 1) && match_multiply_add(nest, factors);
    int b = matches && factors[1]->op == OP_LOAD && factors[1]->buffer->scope == SCOPE_MATRIX_B;
    for (int i = 0; i < OPERAND_COUNT && matches; i++) {
        operands[i] = i == OPERAND_C ? nest->target : factors[i == OPERAND_B ? b : 1 - b];
        matches = operands[i]->op == OP_LOAD && (int)operands[i]->buffer->scope == SCOPE_MATRIX_A + i;
    }
    if (!matches)
        fail(k->cx, k->cx->here,
             "a matrix product must be C += A * B on wmma.accumulator, wmma.matrix_a and wmma.matrix_b buffers");
}

FragmentProduct read_product(Kernel *k, const Nest *nest)
{
    Expr operands[OPERAND_COUNT];
    find_operands(k, nest, operands);
    /* Each loop is the one that an operand does not use: n for A, m for B, k for C. */
    Expr unused[OPERAND_COUNT] = {0};
    EACH (var, nest->vars)
        for (int i = 0; i < OPERAND_COUNT; i++)
            unused[i] = uses_var(operands[i], *var) ? unused[i] : *var;
    Expr m = unused[OPERAND_B], n = unused[OPERAND_A], depth = unused[OPERAND_C];
    if (!m || !n || !depth || m == n || m == depth || n == depth)
        fail(k->cx, k->cx->here, "a matrix product's loops must index C[m, n], A[m, k] and B[k, n]");
    MatrixShape shape = {(int)nest_extent(nest, m), (int)nest_extent(nest, n), (int)nest_extent(nest, depth), {0}};
    for (int i = 0; i < OPERAND_COUNT; i++)
        shape.types[i] = operands[i]->type.scalar;
    return (FragmentProduct){
        instruction_for(k, shape), {operands[0], operands[1], operands[2]}, {{m, depth}, {n, depth}, {m, n}}};
}

static void note_product(Finder *self, const Nest *nest)
{
    Kernel *k = self->base.kernel;
    FragmentProduct product = read_product(k, nest);
    for (int i = 0; i < OPERAND_COUNT; i++)
        note_fragment(self, measure_tile(k, nest, product.elements[i], product.vars[i]), product.instruction);
}

/* An accumulator that takes part in no product has the layout of one that it is copied from or to, or else any. */
static void note_copy(Finder *self, const Nest *nest)
{
    Kernel *k = self->base.kernel;
    Exprs elements = fragment_loads(k->cx, nest->value);
    if (is_fragment_load(nest->target))
        PUSH(k->cx, &elements, nest->target);
    FragmentTile model = {NULL, {nest->vars.at[0], nest->vars.at[1]}, NULL};
    EACH (element, elements)
        if (map_get(&self->fragments, (*element)->buffer))
            model = locate_tile(k, &self->fragments, nest, *element);
    EACH (element, elements) {
        if ((*element)->buffer->scope != SCOPE_ACCUMULATOR || map_get(&self->fragments, (*element)->buffer))
            continue;
        Fragment found = measure_tile(k, nest, *element, model.vars);
        MatrixShape shape = {(int)found.extents[0], (int)found.extents[1], 0, {[OPERAND_C] = (*element)->type.scalar}};
        bool follows_model = model.fragment && model.fragment->operand == OPERAND_C && !model.fragment->is_opaque &&
                             is_float(model.fragment->buffer->type) == is_float((*element)->type);
        note_fragment(self, found, follows_model ? model.fragment->instruction : instruction_for(k, shape));
    }
    Transfer transfer;
    WmmaMatrix matrix;
    if (read_transfer(k, &self->fragments, nest, &transfer) && transfer.tile.fragment->is_opaque &&
        transfer.tile.fragment->operand != OPERAND_C && transfer.tile.fragment->contiguous_axis < 0 &&
        as_wmma_matrix(k, nest, &transfer, &matrix))
        transfer.tile.fragment->contiguous_axis = matrix.contiguous_axis;
}

static Stmt find_in(Rewriter *rw, Stmt s)
{
    Finder *self = (Finder *)rw;
    if (!is_warp_op(s))
        return descend(rw, s);
    Nest nest = warp_nest(self->base.kernel, s);
    if (s->tile.op == self->looking_at)
        (s->tile.op == TILE_MMA ? note_product : note_copy)(self, &nest);
    return s;
}

Map find_fragments(Kernel *k, Stmt body)
{
    Finder self = {{{k->cx, .stmt = find_in}, k}, .looking_at = TILE_MMA};
    rewrite_stmt(&self.base.rw, body);
    self.looking_at = TILE_COPY;
    rewrite_stmt(&self.base.rw, body);
    EACH (entry, self.fragments.entries) {
        Fragment *fragment = (Fragment *)entry->value;
        if (fragment->operand != OPERAND_C && fragment->contiguous_axis < 0)
            fragment->contiguous_axis = ALONG_K;
    }
    return self.fragments;
}

FragmentTile locate_tile(Kernel *k, const Map *fragments, const Nest *nest, Expr element)
{
    Ctx *cx = k->cx;
    FragmentTile tile = {map_get(fragments, element->buffer), {0}, NULL};
    Exprs used = {0};
    EACH (var, nest->vars)
        if (uses_var(element, *var))
            PUSH(cx, &used, *var);
    if (!tile.fragment || used.count != 2)
        fail_tile(cx, element->buffer);
    Fragment found = measure_tile(k, nest, element, used.at);
    int first = found.strides[0] != tile.fragment->strides[0];
    tile.vars[0] = used.at[first];
    tile.vars[1] = used.at[1 - first];
    found = first ? measure_tile(k, nest, element, tile.vars) : found;
    if (!same_tiling(&found, tile.fragment))
        fail_tile(cx, element->buffer);

    Expr number = index_constant(cx, 0);
    for (int d = 0; d < element->count; d++) {
        Expr origin = with_zeros(cx, element->args[d], used);
        int64_t tiles = ceil_div(element->buffer->shape.at[d]->integer, found.spans[d]);
        number = add(cx, mul(cx, number, tiles), floordiv(cx, origin, found.spans[d]));
    }
    tile.first_register = simplify(k->an, mul(cx, number, tile.fragment->registers));
    return tile;
}

bool read_transfer(Kernel *k, const Map *fragments, const Nest *nest, Transfer *transfer)
{
    Exprs sources = fragment_loads(k->cx, nest->value);
    if (is_fragment_load(nest->target)) {
        if (sources.count || !map_get(fragments, nest->target->buffer) ||
            (!uses_any_var(nest->value, nest->vars) && equals_int(nest->guard, 1)))
            return false;
        *transfer = (Transfer){locate_tile(k, fragments, nest, nest->target), true, nest->value};
        return true;
    }
    if (sources.count != 1 || sources.at[0]->buffer->scope != SCOPE_ACCUMULATOR || is_private(nest->target->buffer))
        fail(k->cx, k->cx->here,
             "a matrix copy must fill a wmma buffer, or store one wmma.accumulator to shared or global memory");
    *transfer = (Transfer){locate_tile(k, fragments, nest, sources.at[0]), false, nest->target};
    return true;
}

bool as_wmma_matrix(Kernel *k, const Nest *nest, const Transfer *transfer, WmmaMatrix *matrix)
{
    Ctx *cx = k->cx;
    const Fragment *fragment = transfer->tile.fragment;
    Expr element = transfer->other;
    Plane plane;
    if (nest->value->op != OP_LOAD || !equals_int(nest->guard, 1) || is_private(element->buffer) ||
        element_bytes(element->type) != element_bytes(fragment->storage->type) ||
        !as_plane(k, nest, flat_offset(cx, element->buffer, operands_of(element)), transfer->tile.vars, &plane))
        return false;
    int axis = equals_int(plane.steps[1], 1);
    int bytes = element_bytes(element->type);
    Expr first = with_zeros(cx, element, exprs_from(cx, transfer->tile.vars, 2));
    /* A fragment of bytes is no larger than 16 of them a lane. */
    *matrix = (WmmaMatrix){first, plane.steps[1 - axis], axis, bytes == 1 ? WMMA_PITCH_BYTES : WIDEST_ALIGNMENT};
    Interval pitch = bounds(k->an, matrix->pitch);
    return equals_int(plane.steps[axis], 1) && (fragment->contiguous_axis < 0 || fragment->contiguous_axis == axis) &&
           pitch.low >= 0 && pitch.high <= INT32_MAX &&
           known_divisor(k->an, matrix->pitch) % (WMMA_PITCH_BYTES / bytes) == 0 &&
           known_divisor(k->an, plane.origin) % (matrix->alignment / bytes) == 0;
}
