/* A temporary that every iteration fills anew ties the iterations together only by its name. */
#include "passes/analysis/access.h"
#include "passes/analysis/space.h"
#include "passes/plan/graph/reading.h"

static bool is_tested_only(const Access *write, Expr var)
{
    bool is_tested = false;
    for (const Enclosing *level = write->around; level; level = level->outer)
        is_tested |= level->condition && uses_var(level->condition, var);
    return is_tested && !any_uses(write->indices, var);
}

/* A guess at the instance of the write that comes before the read and reaches its element. */
static Map matching_instance(Kernel *k, const Access *write, const Access *read, bool in_first_round)
{
    Ctx *cx = k->cx;
    const Enclosing *common = common_enclosing(write->around, read->around), *level = write->around;
    Space own = {cx, k->an, .vars = {0}};
    for (; level != common; level = level->outer) {
        if (level->extent) {
            PUSH(cx, &own.vars, level->var);
            PUSH(cx, &own.extents, level->extent);
        }
    }
    Map instance = invert_indices(&own, write->indices, read->indices);
    EACH (var, own.vars)
        if (!map_get(&instance, *var))
            map_put(cx, &instance, *var, index_constant(cx, 0));
    for (; level && in_first_round; level = level->outer)
        if (level->extent && is_tested_only(write, level->var))
            map_put(cx, &instance, level->var, index_constant(cx, 0));
    return instance;
}

/* Whether the read is under this very test, of data that the statement leaves alone. */
static bool is_tested_again(Ctx *cx, Stmt s, const Access *read, Expr claim)
{
    Exprs tests = {0};
    for (const Enclosing *level = read->around; level; level = level->outer) {
        if (level->condition)
            flatten_chain(cx, OP_AND, level->condition, &tests);
        if (level->extent)
            PUSH(cx, &tests, less(cx, level->var, level->extent));
    }
    return find_expr(tests, claim) >= 0 && !expr_reads_any(claim, footprint(cx, s).written);
}

static bool is_covered_by(Kernel *k, Stmt s, const Access *write, const Access *read, bool in_first_round)
{
    Ctx *cx = k->cx;
    Map instance = matching_instance(k, write, read, in_first_round);
    const Enclosing *last = in_first_round ? NULL : common_enclosing(write->around, read->around);
    Exprs claims = {0};
    for (const Enclosing *level = write->around; level != last; level = level->outer) {
        if (level->condition)
            flatten_chain(cx, OP_AND, level->condition, &claims);
        if (level->extent)
            flatten_chain(cx, OP_AND, is_below(cx, level->var, level->extent), &claims);
    }
    int mark = assume_all_around(k, read->around);
    bool holds = true;
    for (int i = 0; i < claims.count && holds; i++) {
        Expr claim = substitute(cx, claims.at[i], &instance);
        holds = claims.at[i]->is_data ? !in_first_round && is_tested_again(cx, s, read, claim) : prove(k->an, claim);
    }
    for (int d = 0; d < read->indices.count && holds; d++) {
        Expr index = write->indices.at[d];
        holds = !index->is_data && prove_equal(k->an, substitute(cx, index, &instance), read->indices.at[d]);
    }
    forget_since(k->an, mark);
    return holds;
}

/* Whether the statement reads only elements of the buffer that it has written. */
static bool fills_what_it_reads(Kernel *k, Stmt s, Buffer buffer)
{
    Accesses accesses = collect_accesses(k->cx, s, NULL, buffer);
    EACH (read, accesses) {
        bool is_covered = read->is_write;
        for (const Access *write = accesses.at; write != read && !is_covered; write++)
            is_covered =
                write->is_write && (is_covered_by(k, s, write, read, false) || is_covered_by(k, s, write, read, true));
        if (!is_covered)
            return false;
    }
    return true;
}

static Stmt sink(Kernel *k, Stmt s, Buffers pending);

typedef VEC(int) Positions;

static Map users_by_buffer(Ctx *cx, Stmts children)
{
    Map users = {0};
    for (int i = 0; i < children.count; i++) {
        Buffers used = buffers_of(cx, children.at[i]);
        EACH (buffer, used) {
            if (!map_get(&users, *buffer))
                map_put(cx, &users, *buffer, NEW(cx, Positions));
            Positions *positions = map_get(&users, *buffer);
            PUSH(cx, positions, i);
        }
    }
    return users;
}

static Stmt sink_into_sequence(Kernel *k, Stmt s, Buffers pending)
{
    Ctx *cx = k->cx;
    Map users = pending.count ? users_by_buffer(cx, s->seq) : (Map){0};
    Buffers kept = {0}, *own = NEW_ARRAY(cx, Buffers, s->seq.count);
    EACH (buffer, pending) {
        const Positions *positions = map_get(&users, *buffer);
        if (!positions)
            continue;
        bool are_separate = true;
        for (int i = positions->count - 1; i > 0 && are_separate; i--)
            are_separate = fills_what_it_reads(k, s->seq.at[positions->at[i]], *buffer);
        if (!are_separate) {
            PUSH(cx, &kept, *buffer);
            continue;
        }
        EACH (position, *positions)
            PUSH(cx, &own[*position], *buffer);
    }
    Stmts children = {0};
    for (int i = 0; i < s->seq.count; i++)
        PUSH(cx, &children, sink(k, s->seq.at[i], own[i]));
    return allocate_all(cx, kept, seq(cx, children));
}

static bool can_sink_into(Kernel *k, Stmt s, Buffer buffer)
{
    switch (s->kind) {
    case STMT_FOR: return !expr_reads(s->loop.extent, buffer) && fills_what_it_reads(k, s->body, buffer);
    case STMT_IF: return !expr_reads(s->branch.condition, buffer) && !s->branch.otherwise;
    case STMT_LET: return !expr_reads(s->let.value, buffer);
    default: return s->kind == STMT_BLOCK;
    }
}

/* Allocates the pending buffers, which hold nothing before the statement and are not read after it. */
static Stmt sink(Kernel *k, Stmt s, Buffers pending)
{
    Ctx *cx = k->cx;
    for (; s->kind == STMT_ALLOC; s = s->body)
        PUSH(cx, &pending, s->alloc);
    if (s->kind == STMT_SEQ)
        return sink_into_sequence(k, s, pending);
    Buffers used = pending.count ? buffers_of(cx, s) : pending;
    int mark = facts_mark(k->an);
    assume_inside(k->an, s);
    Buffers kept = {0}, inner = {0};
    EACH (buffer, pending) {
        Buffers *list = can_sink_into(k, s, *buffer) ? &inner : &kept;
        if (has_buffer(used, *buffer))
            PUSH(cx, list, *buffer);
    }
    if (s->body)
        s = with_body(cx, s, sink(k, s->body, inner));
    forget_since(k->an, mark);
    return allocate_all(cx, kept, s);
}

Stmt sink_allocations(Kernel *k, Stmt body)
{
    return sink(k, body, (Buffers){0});
}
