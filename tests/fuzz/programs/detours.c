/* What makes a nest irregular: loops that are cut short or only repeat, and tests, names and buffers between loops. */
#include "nest.h"

#include <string.h>

void plan_overwrite(Program *p, Extents space, const char *kinds)
{
    Extents shape = {0};
    EACH (iterator, p->outer)
        PUSH(p->cx, &shape, iterator->extent);
    for (int i = 0; i < space.count; i++)
        if (!kinds || kinds[i] == 'S')
            PUSH(p->cx, &shape, space.at[i]);
    p->overwritten = add_tensor(p, "A", p->usual_type, shape);
    p->overwritten->is_param = true;
}

/* An integer that is often 0. */
static const char *any_length(Program *p)
{
    if (p->overwritten && !one_in(p, 3)) {
        note_trait(p, TRAIT_OWN_HEADER, true);
        return format_text(p->cx, "(%s & 3)", load_from(p, p->overwritten, TYPE(I32)));
    }
    switch (roll(p->dice, 5)) {
    case 0:
    case 1: return index_expression(p, 0);
    case 2: return add_setting(p, "n", TYPE(I32), (Value){.integer = roll(p->dice, 3)});
    case 3: return format_text(p->cx, "(%s & 3)", any_load(p, TYPE(I32), true));
    default: return index_expression(p, 1);
    }
}

const char *any_guard(Program *p)
{
    p->conditions++;
    if (one_in(p, 3))
        return any_condition(p, 1);
    const char *length = any_length(p);
    return format_text(p->cx, "%s %s", length, PICK(p->dice, const char *, "> 0", "< 2", "!= 1"));
}

const char *short_range(Program *p, Extent extent)
{
    note_trait(p, TRAIT_SHORT_LOOP, true);
    p->conditions++;
    const char *length = any_length(p);
    if (!one_in(p, 4))
        return format_text(p->cx, "range(T.min(%s + %d, %s))", length, roll(p->dice, 2), extent.text);
    const char *start = format_text(p->cx, "T.max(%s, 0)", length);
    if (strchr(start, '[')) { /* a schedule takes no start that reads a buffer */
        const char *name = fresh_name(p, "from");
        write_line(p, "%s = %s", name, start);
        start = name;
    }
    return format_text(p->cx, "range(%s, %s)", start, extent.text);
}

static const char *open_repeats(Program *p)
{
    const char *name = fresh_name(p, "t");
    bool varies = one_in(p, 2);
    note_trait(p, TRAIT_REPEATS, true);
    p->conditions += varies;
    OPEN_SUITE(p, "for %s in range(T.min(%s, 3)):", name, varies ? any_length(p) : "2");
    return name;
}

/* A value that the stage may use, by its name or in a buffer of this iteration's own. */
static void keep_value(Program *p, bool in_buffer)
{
    Local local = {fresh_name(p, "x"), p->usual_type};
    if (in_buffer) {
        write_line(p, "%s = T.alloc_buffer((1,), \"%s\", scope=\"local\")", local.text, scalar_name(local.type.scalar));
        local.text = format_text(p->cx, "%s[0]", local.text);
    }
    note_trait(p, TRAIT_SCRATCH, in_buffer);
    write_line(p, "%s = %s", local.text, any_term(p, local.type));
    PUSH(p->cx, &p->locals, local);
}

const char *take_detour(Program *p)
{
    open_span(p->dice);
    const char *repeats = NULL;
    int kind = roll(p->dice, 7);
    if (kind < 3)
        repeats = open_repeats(p);
    else if (kind == 3)
        OPEN_SUITE(p, "if %s:", any_guard(p));
    if (kind > 3 || (repeats && one_in(p, 4))) {
        if (repeats)
            PUSH(p->cx, &p->iterators, (Iterator){repeats, {"3", 3}});
        keep_value(p, kind != 4);
    }
    close_span(p->dice);
    return repeats;
}

void name_an_index(Program *p)
{
    Iterator *iterator = &p->iterators.at[p->outer.count + roll(p->dice, p->iterators.count - p->outer.count)];
    const char *name = fresh_name(p, "at");
    write_line(p, "%s = %s", name, iterator->name);
    iterator->name = name;
}
