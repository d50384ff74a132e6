/* Stages that write to a buffer that already holds something, or fill one in parts. */
#include "nest.h"

#include <string.h>

/* An iterator whose extent is the same, or NULL. */
static const char *fitting_iterator(Program *p, Extent extent)
{
    EACH (iterator, p->iterators)
        if (strcmp(iterator->extent.text, extent.text) == 0 && !one_in(p, 3))
            return iterator->name;
    return NULL;
}

/* An element, and the test that it exists if it needs one. */
typedef struct {
    Tensor *tensor;
    const char *element, *guard;
} Target;

static Target any_target(Program *p, Tensor *tensor, bool is_scatter)
{
    Text indices = {0}, guard = {0};
    for (int d = 0; d < tensor->shape.count; d++) {
        Extent extent = tensor->shape.at[d];
        const char *own = is_scatter ? fitting_iterator(p, extent) : p->iterators.at[p->outer.count + d].name;
        text_printf(p->cx, &indices, "%s%s", d ? ", " : "", own ? own : any_index(p, extent, &guard));
    }
    tensor->is_param |= tensor->open_loops > 0 || tensor->is_partial;
    return (Target){tensor, format_text(p->cx, "%s[%s]", tensor->name, indices.count ? indices.at : "()"), guard.at};
}

/* The element a little earlier along one axis. */
static const char *earlier_element(Program *p, const Tensor *tensor)
{
    int along = p->outer.count + roll(p->dice, tensor->shape.count), distance = 1 + roll(p->dice, 2);
    Text indices = {0};
    for (int d = p->outer.count; d < p->iterators.count; d++)
        text_printf(p->cx, &indices, d == along ? "T.max(%s - %d, 0), " : "%s, ", p->iterators.at[d].name, distance);
    return format_text(p->cx, "%s[%s]", tensor->name, indices.at);
}

static void write_to_target(Program *p, Target target, bool is_scatter)
{
    Tensor *tensor = target.tensor;
    int manner = roll(p->dice, 4);
    note_trait(p, TRAIT_CARRIED, manner == 3 && tensor->shape.count);
    if (manner == 2)
        write_line(p, "%s = %s", target.element, any_term(p, tensor->type));
    else if (manner == 3 && !is_scatter && tensor->shape.count)
        write_update(p, tensor->type, target.element, earlier_element(p, tensor));
    else
        write_update(p, tensor->type, target.element,
                     manner == 3 ? load_from(p, tensor, tensor->type) : target.element);
    tensor->is_written = true;
    tensor->is_read = false; /* or its last values would go unseen */
}

/* The target's own guard stands around all the branches, or in each. */
static void write_branches(Program *p, Target target, bool is_scatter)
{
    int depth = p->depth, branches = PICK(p->dice, int, 0, 0, 0, 1, 2, 3);
    bool guards_each = target.guard && branches && one_in(p, 2);
    if (target.guard && !guards_each)
        OPEN_SUITE(p, "if %s:", target.guard);
    if (!branches)
        write_to_target(p, target, is_scatter);
    for (int i = 0; i < branches; i++) {
        const char *test = any_condition(p, 1);
        if (guards_each)
            test = format_text(p->cx, "%s and %s", test, target.guard);
        OPEN_SUITE(p, "%s %s:", i ? "elif" : "if", test);
        write_to_target(p, target, is_scatter);
        p->depth--;
    }
    p->depth = depth;
}

Tensor *any_tensor(Program *p)
{
    return p->tensors.at[p->tensors.count - 1 - roll(p->dice, p->tensors.count)];
}

void write_in_place(Program *p)
{
    if (!p->tensors.count)
        any_load(p, any_type(p), true);
    Tensor *tensor = any_tensor(p);
    bool is_scatter = one_in(p, 2) || tensor->shape.count > 3 || volume(tensor->shape) > ITERATIONS || p->outer.count;
    note_trait(p, TRAIT_IN_PLACE, tensor->is_read && p->tensors.count > 1);
    note_trait(p, TRAIT_SCATTER, is_scatter && tensor->shape.count);
    open_nest(p, is_scatter ? any_space(p, 1, 3, ITERATIONS / 4) : tensor->shape, uses_block(p) ? "SSS" : NULL);
    write_branches(p, any_target(p, tensor, is_scatter), is_scatter);
    while (one_in(p, 4))
        write_branches(p, any_target(p, one_in(p, 2) ? tensor : any_tensor(p), true), true);
}

/* Its parts lie end to end or interleaved along one axis, and the last may be missing or overlap the one before. */
void write_parts(Program *p)
{
    Ctx *cx = p->cx;
    Extents space = any_space(p, 1, 3, ITERATIONS / 4);
    int along = roll(p->dice, space.count), parts = 2 + roll(p->dice, 2),
        flaw = one_in(p, 4) ? 1 + roll(p->dice, 2) : 0;
    bool interleaves = one_in(p, 3), shares_loops = one_in(p, 3), is_flat = one_in(p, 4);
    Extent part = space.at[along], flat = {"1", 1};
    Extents shape = {ctx_copy(cx, space.at, (size_t)space.count, sizeof(Extent)), space.count, 0};
    shape.at[along] = (Extent){format_text(cx, "(%s * %d)", part.text, parts), part.value * parts};
    EACH (extent, shape)
        flat = (Extent){format_text(cx, "(%s * %s)", flat.text, extent->text), flat.value * extent->value};
    Tensor whole = {fresh_name(p, "R"), any_type(p),
                    is_flat ? (Extents){ctx_copy(cx, &flat, 1, sizeof flat), 1, 0} : shape,
                    .is_param = flaw || p->conditions || p->outer.count, .is_written = true};
    Mark mark = mark_scope(p);
    for (int number = 0; number < parts - (flaw == 1); number++) {
        if (!shares_loops || !number) {
            return_to(p, mark);
            open_nest(p, space, uses_block(p) ? "SSS" : NULL);
        }
        const char *indices = "";
        for (int d = 0; d < space.count; d++) {
            const char *index = p->iterators.at[mark.iterators + d].name;
            bool overlaps = flaw == 2 && number == parts - 1;
            if (d == along)
                index = interleaves ? format_text(cx, "%s * %d + %d", index, parts, overlaps ? 0 : number)
                                    : format_text(cx, "%s + %s * %d - %s // 2", index, part.text, number,
                                                  overlaps ? part.text : "0");
            indices = !d        ? index
                      : is_flat ? format_text(cx, "(%s) * %s + %s", indices, shape.at[d].text, index)
                                : format_text(cx, "%s, %s", indices, index);
        }
        whole.is_param |= p->conditions > 0;
        write_line(p, "%s[%s] = %s", whole.name, indices, any_term(p, whole.type));
    }
    PUSH(cx, &p->tensors, (Tensor *)ctx_copy(cx, &whole, 1, sizeof whole));
}
