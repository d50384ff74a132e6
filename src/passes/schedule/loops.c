/* The primitives that reshape loops, and those that say how a loop runs. */
#include "ir/script/script.h"
#include "passes/schedule/dependence.h"

enum { MAX_FACTORS = 64, MAX_PLAIN_BINDING = 150 };

static void require_plain(Schedule *sch, Stmt loop)
{
    if (is_bound_loop(loop))
        refuse(sch, "the loop '%s' is already bound to %s", loop->loop.var->name, axis_name(loop->loop.axis));
    if (loop->attrs.count || loop->loop.kind == LOOP_RING)
        refuse(sch, "the loop '%s' has annotations, which would be lost", loop->loop.var->name);
    if (loop->loop.extent->is_data)
        refuse(sch, "the extent of the loop '%s' depends on data", loop->loop.var->name);
}

/* Puts the guard on the outermost blocks, so that the loops between stay a perfect nest. */
static Stmt with_guard(Ctx *cx, Stmt s, Expr guard, Exprs vars)
{
    struct StmtNode node = *s;
    if (s->kind == STMT_BLOCK) {
        node.block.predicate = both(cx, guard, s->block.predicate);
    } else if (s->kind == STMT_SEQ) {
        node.seq = (Stmts){0};
        EACH (child, s->seq)
            PUSH(cx, &node.seq, with_guard(cx, *child, guard, vars));
    } else if (s->kind == STMT_FOR && !s->loop.extent->is_data && !uses_any_var(s->loop.extent, vars)) {
        node.body = with_guard(cx, s->body, guard, vars);
    } else {
        return guarded(cx, guard, s);
    }
    return make_stmt(cx, node);
}

static Exprs split_extents(Schedule *sch, Expr extent, Integers factors)
{
    Ctx *cx = sch->cx;
    int64_t product = 1;
    int open = 0;
    EACH (factor, factors) {
        open += *factor == -1;
        if (*factor < 1 && *factor != -1)
            refuse(sch, "a factor must be positive or None, not %lld", (long long)*factor);
        if (*factor > 0 &&
            (__builtin_mul_overflow(product, *factor, &product) || product > integer_max(extent->type) / 2))
            refuse(sch, "the product of the factors is too large for a loop of type %s", type_name(extent->type).text);
    }
    if (open > 1 || factors.count < 1 || factors.count > MAX_FACTORS)
        refuse(sch, "there must be from 1 to %d factors, and at most one may be None", MAX_FACTORS);
    if (!open && !prove(sch->an, less_equal(cx, extent, product)))
        refuse(sch, "the factors' product, %lld, does not cover the extent %s; make one of them None",
               (long long)product, print_expr(cx, extent));
    Expr rest = simplify(sch->an, ceil_quotient(cx, extent, product));
    Exprs extents = {0};
    EACH (factor, factors)
        PUSH(cx, &extents, *factor > 0 ? constant(cx, extent->type, *factor) : rest);
    return extents;
}

Loops sch_split(Schedule *sch, Loop loop, Integers factors, bool may_guard)
{
    Ctx *cx = sch->cx;
    Place place = loop_place(sch, loop);
    Stmt s = place->stmt;
    require_plain(sch, s);
    focus_on(sch, is_int(s->loop.extent) ? NULL : place->outer);
    Exprs extents = split_extents(sch, s->loop.extent, factors);
    Loops vars = {0};
    Expr value = constant(cx, loop->type, 0), covered = constant(cx, loop->type, 1);
    EACH (extent, extents) {
        PUSH(cx, &vars, new_var(cx, format_text(cx, "%s_%d", loop->name, vars.count), loop->type));
        value = add(cx, mul(cx, value, *extent), LAST(vars));
        covered = mul(cx, covered, *extent);
    }
    Stmt nest = replace_var_stmt(cx, s->body, loop, value);
    if (!prove_equal(sch->an, covered, s->loop.extent)) {
        if (!may_guard)
            refuse(sch, "the factors may not divide the extent %s, so the guard is needed",
                   print_expr(cx, s->loop.extent));
        nest = with_guard(cx, nest, less(cx, value, s->loop.extent), vars);
    }
    replace_stmt(sch, s, loop_nest(cx, vars, extents, nest));
    return vars;
}

/* The loops from `top` down to `bottom`, which must hold nothing else. */
static Places perfect_nest(Schedule *sch, Place top, Place bottom)
{
    Places nest = loops_between(sch->cx, top->outer, bottom);
    if (!is_inside(bottom, top) || nest.count != bottom->depth - top->depth + 1)
        refuse(sch, "the loops '%s' and '%s' are not in one perfect nest", top->stmt->loop.var->name,
               bottom->stmt->loop.var->name);
    return nest;
}

static DType fused_type(Schedule *sch, Places nest)
{
    Expr count = index_constant(sch->cx, 1);
    bool is_narrow = true;
    EACH (loop, nest) {
        count = mul(sch->cx, count, (*loop)->extent);
        is_narrow &= element_bytes((*loop)->extent->type) <= 4;
    }
    /* A product of 32-bit sizes is taken not to overflow, as everywhere in index arithmetic. */
    return is_narrow && !(is_int(count) && count->integer > INT32_MAX / 2) ? TYPE(I32) : TYPE(I64);
}

/* Undoes a split: x // c * c + x % c is x, also where x is y // d and its quotient is spelled y // (d * c). */
static Expr rejoined(Rewriter *rw, Expr e)
{
    e = rewrite_operands(rw, e);
    if (e->op != OP_ADD || e->is_data || e->args[0]->op != OP_MUL || e->args[1]->op != OP_FLOORMOD)
        return e;
    Expr high = e->args[0]->args[0], radix = e->args[0]->args[1], whole = e->args[1]->args[0];
    if (radix != e->args[1]->args[1])
        return e;
    Expr quotient = whole->op == OP_FLOORDIV ? floordiv(rw->cx, whole->args[0], mul(rw->cx, whole->args[1], radix))
                                             : floordiv(rw->cx, whole, radix);
    if (high == quotient && (whole->op != OP_FLOORDIV || (is_int(radix) && radix->integer > 0)))
        return whole;
    bool is_digit = high->op == OP_FLOORMOD && high->args[0] == quotient && is_int(radix) && radix->integer > 0;
    return is_digit ? floormod(rw->cx, whole, mul(rw->cx, high->args[1], radix)) : e;
}

/* Each round of splitting, reordering and fusing doubles a binding, unless it is simplified. */
static bool has_overgrown_binding(Stmt s)
{
    for (int i = 0; s->kind == STMT_BLOCK && i < s->block.iters.count; i++)
        if (s->block.iters.at[i].binding->size > MAX_PLAIN_BINDING)
            return true;
    return false;
}

Loop sch_fuse(Schedule *sch, Loops loops)
{
    Ctx *cx = sch->cx;
    if (!loops.count)
        refuse(sch, "there are no loops to fuse");
    if (loops.count == 1)
        return loop_place(sch, loops.at[0])->stmt->loop.var;
    Place bottom = loop_place(sch, LAST(loops)), top = loop_place(sch, loops.at[0]);
    Places nest = perfect_nest(sch, top, bottom);
    if (!same_exprs(loop_vars(cx, nest), loops))
        refuse(sch, "each loop must be directly inside the one before it");
    Text name = {0};
    focus_on(sch, NULL);
    int maybe_negative = 0;
    EACH (loop, nest) {
        require_plain(sch, (*loop)->stmt);
        if (uses_any_var((*loop)->extent, loops))
            refuse(sch, "the extent of '%s' depends on another of these loops", (*loop)->stmt->loop.var->name);
        maybe_negative += !prove(sch->an, less_equal(cx, 0, (*loop)->extent));
        text_printf(cx, &name, "%.40s_", (*loop)->stmt->loop.var->name);
    }
    DType type = fused_type(sch, nest);
    Loop fused = new_var(cx, format_text(cx, "%sfused", name.at), type);
    Map values = {0};
    Expr inner = constant(cx, type, 1);
    int first = 0;
    while (first < nest.count && equals_int(nest.at[first]->extent, 1))
        first++;
    for (int i = nest.count - 1; i >= 0; i--) {
        Expr extent = cast(cx, type, nest.at[i]->extent), digit = floordiv(cx, fused, inner);
        /* Two negative extents must not make a positive one. */
        if (maybe_negative > 1)
            extent = simplify(sch->an, maximum(cx, extent, 0));
        map_put(cx, &values, loops.at[i],
                cast(cx, loops.at[i]->type, i == first ? digit : floormod(cx, digit, extent)));
        inner = simplify(sch->an, mul(cx, inner, extent));
    }
    Stmt body = rewrite_stmt(&(Rewriter){cx, .expr = rejoined}, substitute_stmt(cx, bottom->stmt->body, &values));
    Stmt result = for_loop(cx, LOOP_SERIAL, fused, inner, body);
    if (find_stmt(cx, result, has_overgrown_binding)) {
        focus_on(sch, top->outer);
        result = with_simple_indices(sch, result);
    }
    replace_stmt(sch, top->stmt, result);
    return fused;
}

static bool keeps_order(Places loops, Loops order)
{
    for (int i = 1; i < loops.count; i++)
        if (find_expr(order, loops.at[i - 1]->stmt->loop.var) > find_expr(order, loops.at[i]->stmt->loop.var))
            return false;
    return true;
}

static void check_reordering(Schedule *sch, Places nest, Loops order)
{
    Ctx *cx = sch->cx;
    Places running = {0};
    EACH (loop, nest) {
        bool loses_extent = (*loop)->extent->is_data;
        EACH (var, order)
            loses_extent |=
                uses_var((*loop)->extent, *var) && find_expr(order, *var) > find_expr(order, (*loop)->stmt->loop.var);
        if (loses_extent)
            refuse(sch, "the extent of '%s' depends on data, or on a loop that would be inside it",
                   (*loop)->stmt->loop.var->name);
        if (!equals_int((*loop)->extent, 1))
            PUSH(cx, &running, *loop);
    }
    if (keeps_order(running, order))
        return;
    Dependences dependences = find_dependences(sch, nest);
    EACH (dependence, dependences)
        if (!keeps_order(dependence->carriers, order) && !only_accumulates(dependence) &&
            !is_recomputed(sch, dependence))
            refuse_dependence(sch, dependence);
}

void sch_reorder(Schedule *sch, Loops loops)
{
    Ctx *cx = sch->cx;
    Place top = NULL, bottom = NULL;
    for (int i = 0; i < loops.count; i++) {
        if (find_expr(loops, loops.at[i]) != i)
            refuse(sch, "the loop '%s' is listed twice", loops.at[i]->name);
        Place place = loop_place(sch, loops.at[i]);
        top = !top || place->depth < top->depth ? place : top;
        bottom = !bottom || place->depth >= bottom->depth ? place : bottom;
    }
    if (!top || !bottom)
        return;
    Places nest = perfect_nest(sch, top, bottom);
    Loops old = loop_vars(cx, nest), order = {0};
    EACH (loop, loops)
        if (find_expr(old, *loop) < 0)
            refuse(sch, "the loops '%s' and '%s' are not in one perfect nest", top->stmt->loop.var->name,
                   (*loop)->name);
    int next = 0;
    EACH (var, old)
        PUSH(cx, &order, find_expr(loops, *var) < 0 ? *var : loops.at[next++]);
    check_reordering(sch, nest, order);
    Stmt body = bottom->stmt->body;
    for (int i = order.count - 1; i >= 0; i--)
        body = with_body(cx, nest.at[find_expr(old, order.at[i])]->stmt, body);
    replace_stmt(sch, top->stmt, body);
}

static Loop unit_loop_around(Schedule *sch, Place place)
{
    Ctx *cx = sch->cx;
    Loop var = new_var(cx, "u", sch->index_type);
    replace_stmt(sch, place->stmt, for_loop(cx, LOOP_SERIAL, var, constant(cx, var->type, 1), place->stmt));
    return var;
}

Loop sch_unit_loop_around_block(Schedule *sch, Block block)
{
    return unit_loop_around(sch, block_place(sch, block));
}

Loop sch_unit_loop_around_loop(Schedule *sch, Loop loop)
{
    return unit_loop_around(sch, loop_place(sch, loop));
}

static void run_loop_as(Schedule *sch, Place place, LoopKind kind, Axis axis)
{
    struct StmtNode node = *place->stmt;
    if (node.loop.kind == LOOP_RING)
        refuse(sch, "the loop '%s' is a ring, whose stages need it serial", node.loop.var->name);
    if (kind == LOOP_BOUND || kind == LOOP_VECTORIZED) {
        if (node.loop.extent->is_data)
            refuse(sch, "the extent of the loop '%s' depends on data", node.loop.var->name);
        Dependences dependences = find_dependences(sch, loops_between(sch->cx, place->outer, place));
        EACH (dependence, dependences) {
            bool may_meet = dependence->carriers.count > 0;
            if (may_meet && kind == LOOP_BOUND)
                may_meet = !(is_thread_axis(axis) && only_accumulates(dependence)) && !is_recomputed(sch, dependence);
            if (may_meet)
                refuse_dependence(sch, dependence);
        }
    }
    node.loop.kind = kind;
    node.loop.axis = axis;
    replace_stmt(sch, place->stmt, make_stmt(sch->cx, node));
}

void sch_bind(Schedule *sch, Loop loop, Axis axis)
{
    Place place = loop_place(sch, loop);

    run_loop_as(sch, place, LOOP_BOUND, axis);
    map_put(sch->cx, &sch->bound_at, loop, ctx_copy(sch->cx, &sch->step, 1, sizeof(Loc)));
}

void sch_set_loop_kind(Schedule *sch, Loop loop, LoopKind kind)
{
    Place place = loop_place(sch, loop);
    if (is_bound_loop(place->stmt))
        refuse(sch, "the loop '%s' is already bound to %s", loop->name, axis_name(place->stmt->loop.axis));
    run_loop_as(sch, place, kind, AXIS_BLOCK_X);
}
