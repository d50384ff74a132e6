/* Stages that are opaque only because their iterations may write the same element. Some calls allow a faster way. */
#include "passes/analysis/access.h"
#include "passes/analysis/space.h"
#include "passes/plan/planner.h"

/* The chip compares an index with about so many elements in the time that one thread takes to update one. */
enum { MAX_SEARCHED_ELEMENTS = 1 << 17 };

/* That each symbolic pitch in the index, as in C[i * pitch + j], spans the loops within it. */
static Expr pitches_span(Kernel *k, const Access *write, Expr index)
{
    Ctx *cx = k->cx;
    Space space = {cx, k->an, .vars = {0}};
    for (const Enclosing *level = write->around; level; level = level->outer) {
        if (level->extent && is_size(k, level->extent)) {
            PUSH(cx, &space.vars, level->var);
            PUSH(cx, &space.extents, level->extent);
        }
    }
    Linear linear = linear_form(&space, index);
    Expr span = index_constant(cx, 1), all = boolean(cx, true);
    for (int is_symbolic = 0; is_symbolic < 2; is_symbolic++) {
        for (int i = 0; i < space.vars.count; i++) {
            EACH (part, linear.parts) {
                if (part->atom != space.vars.at[i] || is_int(part->scale) == is_symbolic || !is_size(k, part->scale))
                    continue;
                all = is_symbolic ? both(cx, all, less_equal(cx, simplify(k->an, span), part->scale)) : all;
                Expr own = mul(cx, space.extents.at[i], part->scale);
                span = is_symbolic ? own : add(cx, span, sub(cx, own, part->scale));
            }
        }
    }
    return all;
}

/* A condition on sizes that is worth reading the stage again under; NULL if there is none. */
static Expr wide_pitches(Kernel *k, Stmt source)
{
    Ctx *cx = k->cx;
    Accesses accesses = collect_accesses(cx, source, NULL, NULL);
    Expr all = boolean(cx, true);
    EACH (access, accesses)
        EACH (index, access->indices)
            all = access->is_write && !(*index)->is_data ? both(cx, all, pitches_span(k, access, *index)) : all;
    all = simplify(k->an, all);
    return is_int(all) ? NULL : all;
}

static Stmt plan_again_under(Planner *p, Expr condition)
{
    int mark = facts_mark(p->host->an);
    assume(p->host->an, condition);
    Stmt source = p->group.at[0]->source;
    /* Or it would be read again for ever. */
    Stmt launches = wide_pitches(p->host, source) ? NULL : plan_loop_body(p, source);
    forget_since(p->host->an, mark);
    return launches;
}

Stmt plan_fallback(Planner *p)
{
    Ctx *cx = p->cx;
    const Stage *stage = p->group.at[0];
    Expr suits = wide_pitches(p->host, stage->source);
    Stmt faster = suits ? plan_again_under(p, suits) : NULL;
    const Stage *search = faster ? NULL : as_search(p->host, stage);
    if (search) {
        suits = simplify(p->host->an, less_equal(cx, volume(cx, search->spatial), MAX_SEARCHED_ELEMENTS));
        faster = equals_int(suits, 0) ? NULL : plan_lone_reduction(p, "search", suits, flat_stage(p, search));
    }
    return !faster                ? plan_as_written(p)
           : equals_int(suits, 1) ? faster
                                  : if_else(cx, suits, faster, plan_as_written(p));
}
