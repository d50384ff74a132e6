#include "nest.h"

#include <ctype.h>
#include <string.h>

Mark mark_scope(const Program *p)
{
    return (Mark){p->depth, p->conditions, p->iterators.count, p->locals.count};
}

void return_to(Program *p, Mark mark)
{
    p->depth = mark.depth;
    p->conditions = mark.conditions;
    p->iterators.count = mark.iterators;
    p->locals.count = mark.locals;
}

static int64_t iterations(Extent extent)
{
    return extent.value ? extent.value : 1;
}

Extents any_space(Program *p, int least, int most, int64_t budget)
{
    EACH (iterator, p->iterators)
        budget /= iterations(iterator->extent);
    /* Stages over the same space are the ones that fuse. */
    Extents like = {0};
    int manner = roll(p->dice, 4);
    if (manner < 2)
        like = p->last_space;
    else if (manner == 2 && p->tensors.count)
        like = LAST(p->tensors)->shape;
    int count =
        like.count >= least && like.count <= most && like.count ? like.count : least + roll(p->dice, most - least + 1);
    Extents space = {0};
    for (int i = 0; i < count; i++) {
        Extent extent = i < like.count ? like.at[i] : p->extents.at[(i + roll(p->dice, 4)) % p->extents.count];
        EACH (other, p->extents)
            if (iterations(extent) > budget)
                extent = *other;
        if (iterations(extent) > budget)
            extent = budget > 2 ? (Extent){"3", 3} : (Extent){"1", 1};
        budget /= iterations(extent);
        PUSH(p->cx, &space, extent);
    }
    p->last_space = space;
    return space;
}

typedef struct {
    const char **values; /* of the iterators, in terms of the loops */
    Text predicate;
    bool may_bind;
    int block_axes, thread_axes; /* that are taken */
} Bindings;

/* What a loop from 0 runs over. Blocks stand outside threads, and those take the reduction of a block. */
static const char *any_range(Program *p, Extent extent, bool is_spatial, bool is_last, Bindings *bindings)
{
    enum { MOST_THREADS = 33 };
    int kind = bindings->may_bind ? roll(p->dice, 8) : 0;
    if (kind >= 5 && is_spatial && !bindings->thread_axes && bindings->block_axes < 3)
        return format_text(p->cx, "T.thread_binding(%s, thread=\"blockIdx.%c\")", extent.text,
                           'x' + bindings->block_axes++);
    if (kind >= 3 && extent.value < MOST_THREADS && bindings->thread_axes < 2)
        return format_text(p->cx, "T.thread_binding(%s, thread=\"threadIdx.%c\")", extent.text,
                           'x' + bindings->thread_axes++);
    bool is_constant = isdigit(*extent.text);
    const char *name = !is_constant || extent.value > MOST_THREADS ? "range"
                       : kind == 1                                 ? "T.unroll"
                       : kind && is_spatial && is_last             ? "T.vectorized"
                                                                   : "range";
    return format_text(p->cx, "%s(%s)", name, extent.text);
}

/* Gives how many extents it has covered: the one at `position`, and perhaps the next. */
static int open_loop(Program *p, Extents space, int position, bool is_spatial, Bindings *bindings)
{
    Ctx *cx = p->cx;
    const char *name = fresh_name(p, "i"), *extent = space.at[position].text, **value = &bindings->values[position];
    int form = one_in(p, p->has_schedule ? 16 : 6) ? 1 + roll(p->dice, 4) : 0;
    if (form == 1) {
        int factor = PICK(p->dice, int, 2, 3, 4, 8, 32);
        OPEN_SUITE(p, "for %s, %s_in in T.grid((%s + %d) // %d, %d):", name, name, extent, factor - 1, factor, factor);
        *value = format_text(cx, "%s * %d + %s_in", name, factor, name);
        text_printf(cx, &bindings->predicate, "%s%s < %s", bindings->predicate.count ? " and " : "", *value, extent);
    } else if (form == 2 && position + 1 < space.count) {
        const char *next = space.at[position + 1].text;
        OPEN_SUITE(p, "for %s in range(%s * %s):", name, extent, next);
        value[0] = format_text(cx, "%s // %s", name, next);
        value[1] = format_text(cx, "%s %% %s", name, next);
        return 2;
    } else if (form == 3) {
        int start = PICK(p->dice, int, 1, -2, 5), step = 1 + roll(p->dice, 2);
        OPEN_SUITE(p, "for %s in range(%d, %s * %d + %d, %d):", name, start, extent, step, start, step);
        *value = format_text(cx, "(%s - %d) // %d", name, start, step);
    } else {
        OPEN_SUITE(p, "for %s in %s:", name,
                   is_quirky(p, is_spatial ? 12 : 4)
                       ? short_range(p, space.at[position])
                       : any_range(p, space.at[position], is_spatial, position + 1 == space.count, bindings));
        PUSH(cx, &p->iterators, (Iterator){name, space.at[position]});
        *value = form == 4 && is_spatial ? format_text(cx, "%s - 1 - %s", extent, name) : name;
    }
    return 1;
}

/* Each repeat may shift an iterator, so that iterations of different loops meet at an element. */
static void maybe_take_detour(Program *p, Extents space, int opened, Bindings *bindings)
{
    const char *repeats = is_quirky(p, p->binds_loops ? 6 : 12) ? take_detour(p) : NULL;
    if (repeats && opened && !p->binds_loops && !bindings->predicate.count && one_in(p, 3))
        bindings->values[opened - 1] =
            format_text(p->cx, "(%s + %s) %% (%s)", bindings->values[opened - 1], repeats, space.at[opened - 1].text);
}

static void open_loops(Program *p, Extents space, const char *kinds, bool may_bind)
{
    open_span(p->dice);
    int around = p->iterators.count;
    Bindings bindings = {.values = NEW_ARRAY(p->cx, const char *, space.count), .may_bind = may_bind};
    for (int i = 0; i < space.count;) {
        maybe_take_detour(p, space, i, &bindings);
        i += open_loop(p, space, i, !kinds || kinds[i] == 'S', &bindings);
    }
    maybe_take_detour(p, space, space.count, &bindings);
    if (is_quirky(p, p->overwritten ? 2 : 10))
        text_printf(p->cx, &bindings.predicate, "%s%s", bindings.predicate.count ? " and " : "", any_guard(p));
    p->iterators.count = around;
    close_span(p->dice);
    if (kinds)
        OPEN_SUITE(p, "with T.sblock(\"%s\"):", fresh_name(p, "b"));
    else if (bindings.predicate.count)
        OPEN_SUITE(p, "if %s:", bindings.predicate.at);
    /* A block that uses the loops around its stage without these is opaque to most steps. */
    for (int i = 0; kinds && p->is_irregular && i < p->outer.count; i++)
        write_line(p, "%s = T.axis.S(%s, %s)", p->outer.at[i].name, p->outer.at[i].extent.text, p->outer.at[i].name);
    for (int i = 0; i < space.count; i++) {
        Iterator iterator = {bindings.values[i], space.at[i]};
        if (kinds || strchr(iterator.name, ' '))
            iterator.name = fresh_name(p, "v");
        if (kinds)
            write_line(p, "%s = T.axis.%c(%s, %s)", iterator.name, kinds[i], space.at[i].text, bindings.values[i]);
        else if (iterator.name != bindings.values[i])
            write_line(p, "%s = %s", iterator.name, bindings.values[i]);
        PUSH(p->cx, &p->iterators, iterator);
    }
    if (kinds && bindings.predicate.count)
        write_line(p, "T.where(%s)", bindings.predicate.at);
}

void open_nest(Program *p, Extents space, const char *kinds)
{
    open_loops(p, space, kinds, false);
}

void open_parallel_nest(Program *p, Extents space, const char *kinds)
{
    if (!p->binds_loops && is_quirky(p, 8))
        plan_overwrite(p, space, kinds);
    open_loops(p, space, kinds, p->binds_loops);
}
