#include "passes/lower/pack.h"

#include "passes/analysis/alignment.h"
#include "passes/lower/unpack.h"

static Exprs some_of(Exprs lanes, int first, int count)
{
    return (Exprs){lanes.at + first, count, 0};
}

bool are_same(Exprs lanes)
{
    EACH (lane, lanes)
        if (*lane != lanes.at[0])
            return false;
    return true;
}

Expr all_of(Kernel *k, Exprs conditions)
{
    /* The last lane's bound usually implies the others'. */
    Expr all = boolean(k->cx, true);
    for (int i = conditions.count - 1; i >= 0; i--)
        all = both(k->cx, all, conditions.at[i]);
    return simplify(k->an, all);
}

/* How many of the first lanes one access can reach. */
static int first_run(Kernel *k, Buffer buffer, Exprs offsets)
{
    Expr first = offsets.at[0];
    int length = 1;
    while (length < offsets.count && equals_int(simplify(k->an, sub(k->cx, offsets.at[length], first)), length))
        length++;
    return access_lanes(k, buffer, first, length);
}

static Exprs run_index(Ctx *cx, Expr first, int width)
{
    return EXPRS(cx, ramp(cx, first, index_constant(cx, 1), width));
}

Exprs operands_at(Ctx *cx, Exprs lanes, int position)
{
    Exprs operands = copy_exprs(cx, lanes);
    EACH (operand, operands)
        *operand = (*operand)->args[position];
    return operands;
}

static Expr pack_loads(Kernel *k, Exprs lanes)
{
    Ctx *cx = k->cx;
    Buffer buffer = lanes.at[0]->buffer;
    Exprs offsets = operands_at(cx, lanes, 0), parts = {0};
    for (int at = 0, width = 0; at < lanes.count; at += width) {
        width = first_run(k, buffer, some_of(offsets, at, lanes.count - at));
        PUSH(cx, &parts, load(cx, buffer, run_index(cx, offsets.at[at], width)));
    }
    return concat(cx, parts);
}

Stmt pack_store(Kernel *k, Buffer buffer, Exprs offsets, Expr value)
{
    Ctx *cx = k->cx;
    if (first_run(k, buffer, offsets) == offsets.count)
        return store(cx, buffer, run_index(cx, offsets.at[0], offsets.count), value);
    /* Every lane is computed before any is stored. */
    Expr held = new_data_var(cx, "lanes", value->type);
    Stmts stores = {0};
    for (int at = 0, width = 0; at < offsets.count; at += width) {
        width = first_run(k, buffer, some_of(offsets, at, offsets.count - at));
        PUSH(cx, &stores, store(cx, buffer, run_index(cx, offsets.at[at], width), slice(cx, held, at, width)));
    }
    return let(cx, held, value, seq(cx, stores));
}

static bool is_vector_load(Expr e)
{
    return e->op == OP_LOAD && e->type.lanes > 1 && !is_private(e->buffer);
}

static bool is_vector_store(Stmt s)
{
    return s->kind == STMT_STORE && s->store.value->type.lanes > 1 && !is_private(s->store.buffer);
}

bool has_vector_access(Ctx *cx, Stmt s)
{
    return find_stmt(cx, s, is_vector_store) || stmt_has_part(cx, s, is_vector_load);
}

/* Lanes that choose differently are rare, at the edge of a tensor: they take the slow way. */
static Expr pack_selects(Kernel *k, Exprs lanes)
{
    Ctx *cx = k->cx;
    Exprs conditions = operands_at(cx, lanes, 0);
    if (are_same(conditions)) {
        Expr if_true = pack_lanes(k, operands_at(cx, lanes, 1));
        return if_then_else(cx, conditions.at[0], if_true, pack_lanes(k, operands_at(cx, lanes, 2)));
    }
    if (conditions.at[0]->is_data)
        return concat(cx, lanes);
    Expr whole = pack_lanes(k, operands_at(cx, lanes, 1));
    bool gains = has_part(whole, is_vector_load);
    return gains ? if_then_else(cx, all_of(k, conditions), whole, concat(cx, lanes)) : concat(cx, lanes);
}

bool are_alike(Exprs lanes)
{
    Expr first = lanes.at[0];
    for (int i = 0; i < lanes.count; i++) {
        Expr lane = lanes.at[i];
        if (lane->op != first->op || lane->count != first->count ||
            (lane->op == OP_LOAD && lane->buffer != first->buffer))
            return false;
        if (lane->op == OP_SLICE && (lane->args[0] != first->args[0] || lane->integer != first->integer + i))
            return false;
        for (int j = 0; j < lane->count; j++)
            if (!same_type(lane->args[j]->type, first->args[j]->type) ||
                (lane->op != OP_SLICE && lane->args[j]->type.lanes != 1))
                return false;
    }
    return true;
}

Expr join_lanes(Ctx *cx, Exprs slices)
{
    Exprs parts = {0};
    EACH (next, slices) {
        Expr last = parts.count ? LAST(parts) : NULL;
        if (last && last->op == OP_SLICE && (*next)->op == OP_SLICE && (*next)->args[0] == last->args[0] &&
            (*next)->integer == last->integer + last->type.lanes)
            LAST(parts) = slice(cx, last->args[0], (int)last->integer, last->type.lanes + (*next)->type.lanes);
        else
            PUSH(cx, &parts, *next);
    }
    return concat(cx, parts);
}

Expr pack_lanes(Kernel *k, Exprs lanes)
{
    Ctx *cx = k->cx;
    Expr first = lanes.at[0];
    if (are_same(lanes))
        return broadcast(cx, first, lanes.count);
    Expr unpacked = first->is_data ? unpack_lanes(k, lanes) : NULL;
    if (unpacked)
        return unpacked;
    if (!first->is_data || !are_alike(lanes))
        return concat(cx, lanes);
    switch (first->op) {
    case OP_LOAD: return pack_loads(k, lanes);
    case OP_SELECT: return pack_selects(k, lanes);
    case OP_SLICE: return slice(cx, first->args[0], (int)first->integer, lanes.count);
    case OP_CAST: return cast(cx, with_lanes(first->type, lanes.count), pack_lanes(k, operands_at(cx, lanes, 0)));
    case OP_REINTERPRET:
        return reinterpret(cx, with_lanes(first->type, lanes.count), pack_lanes(k, operands_at(cx, lanes, 0)));
    default: break;
    }
    /* As vectors, "and" and "or" would no longer short-circuit. */
    if (op_info(first->op)->takes == TAKES_SPECIAL || first->op == OP_AND || first->op == OP_OR)
        return concat(cx, lanes);
    Expr operands[3] = {0};
    for (int i = 0; i < first->count; i++)
        operands[i] = pack_lanes(k, operands_at(cx, lanes, i));
    return operation(cx, first->op, operands);
}
