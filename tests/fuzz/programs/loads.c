/* Accesses that stay in bounds: by their form, by a guard, or because a new input is shaped to fit them. */
#include "program.h"

#include <string.h>

enum { MAX_TENSORS = 16, MAX_INPUT_ELEMENTS = 300000 };

static Iterator any_iterator(Program *p)
{
    if (!p->iterators.count)
        return (Iterator){"T.int32(0)", {"1", 1}};
    return p->iterators.at[p->iterators.count - 1 - roll(p->dice, p->iterators.count)];
}

static const char *gathered(Program *p)
{
    note_trait(p, TRAIT_GATHER, true);
    if (p->locals.count && is_quirky(p, 2))
        return converted(p, LAST(p->locals).text, LAST(p->locals).type, TYPE(I32));
    if (is_quirky(p, 4))
        return any_load(p, TYPE(I32), true);
    DType type = PICK(p->dice, DType, TYPE(I32), TYPE(I64), TYPE(U8), TYPE(I16));
    Extents shape = {0};
    Iterator iterator = any_iterator(p);
    PUSH(p->cx, &shape, iterator.extent);
    Tensor *indices = add_tensor(p, "I", type, shape);
    indices->is_param = true;
    return format_text(p->cx, "T.int64(%s[%s])", indices->name, iterator.name);
}

/* Any integer at all. */
static const char *loose_index(Program *p)
{
    const char *name = any_iterator(p).name;
    switch (roll(p->dice, 8)) {
    case 0: return format_text(p->cx, "%s - 1", name);
    case 1: return format_text(p->cx, "%s + %d", name, roll(p->dice, 5));
    case 2: return format_text(p->cx, "%s + %s - 1", name, any_iterator(p).name);
    case 3: return format_text(p->cx, "%s * 2", name);
    case 4: return format_text(p->cx, "%s // %d", name, PICK(p->dice, int, 2, 3, 4, 8));
    case 5: return index_expression(p, 2);
    default: return gathered(p);
    }
}

const char *any_index(Program *p, Extent extent, Text *guard)
{
    Ctx *cx = p->cx;
    int form = extent.value ? roll(p->dice, 8) : 0;
    if (form == 1)
        return one_in(p, 2) ? format_text(cx, "%s - 1", extent.text) : "0";
    const char *index = loose_index(p);
    if (form == 2)
        return format_text(cx, "T.min(T.max(%s, 0), %s - 1)", index, extent.text);
    if (form == 3 || form == 4)
        return format_text(cx, "(%s) %% (%s)", index, extent.text);
    text_printf(cx, guard, "%s0 <= %s and %s < %s", guard->count ? " and " : "", index, index, extent.text);
    return index;
}

/* The iterator of this extent that has been used least, or NULL. */
static const char *matching_iterator(Program *p, Extent extent, uint32_t *used)
{
    int found = -1;
    bool prefers_last = one_in(p, 4);
    for (int i = 0; i < p->iterators.count; i++) {
        bool is_better = found < 0 || (!(*used >> i & 1) && (prefers_last || *used >> found & 1));
        if (strcmp(p->iterators.at[i].extent.text, extent.text) == 0 && is_better)
            found = i;
    }
    if (found < 0)
        return NULL;
    *used |= 1U << found;
    return one_in(p, 16) ? format_text(p->cx, "%s - 1 - %s", extent.text, p->iterators.at[found].name)
                         : p->iterators.at[found].name;
}

static const char *element_text(Program *p, const Tensor *tensor, Text indices)
{
    return format_text(p->cx, "%s[%s]", tensor->name, indices.count ? indices.at : "()");
}

const char *load_from(Program *p, Tensor *tensor, DType type)
{
    Text indices = {0}, guard = {0};
    uint32_t used = 0;
    tensor->is_read = true;
    tensor->is_param |= tensor->is_partial;
    for (int d = 0; d < tensor->shape.count; d++) {
        const char *index = one_in(p, p->is_irregular && p->locals.count ? 3 : 8)
                                ? NULL
                                : matching_iterator(p, tensor->shape.at[d], &used);
        if (!index)
            index = any_index(p, tensor->shape.at[d], &guard);
        /* What a later iteration writes must hold something before. */
        tensor->is_param |= d < tensor->open_loops && strcmp(index, p->outer.at[d].name) != 0;
        text_printf(p->cx, &indices, "%s%s", d ? ", " : "", index);
    }
    const char *load = element_text(p, tensor, indices);
    tensor->is_param |= tensor->latest && strcmp(load, tensor->latest) != 0;
    if (guard.count) {
        note_trait(p, TRAIT_PADDING, true);
        const char *function = one_in(p, 4) ? "Select" : "if_then_else";
        const char *padding =
            one_in(p, 2) ? any_constant(p, tensor->type) : constant_text(p->cx, tensor->type, (Value){0});
        load = format_text(p->cx, "T.%s(%s, %s, %s)", function, guard.at, load, padding);
    }
    return converted(p, load, tensor->type, type);
}

typedef struct {
    Extents shape;
    Text indices;
} Access;

static void add_dimension(Program *p, Access *access, const char *index, const char *extent, int64_t value)
{
    PUSH(p->cx, &access->shape, (Extent){extent, value});
    text_printf(p->cx, &access->indices, "%s%s", access->indices.count ? ", " : "", index);
}

/* Gives how many iterators it has used: the one at `position`, and perhaps the next one. */
static int add_fitting_dimension(Program *p, Access *access, Iterators chosen, int position)
{
    const Iterator *i = &chosen.at[position], *next = i + 1;
    Ctx *cx = p->cx;
    Extent e = i->extent;
    int form = one_in(p, 4) ? 1 + roll(p->dice, position + 1 < chosen.count ? 5 : 3) : 0;
    int step = form ? PICK(p->dice, int, 1, 2, 3, 4, 8) : 0;
    switch (form) {
    case 0: add_dimension(p, access, i->name, e.text, e.value); break;
    case 1:
        add_dimension(p, access, format_text(cx, "%s + %d", i->name, roll(p->dice, step + 1)),
                      format_text(cx, "(%s + %d)", e.text, step), e.value + step);
        break;
    case 2:
    case 3:
        add_dimension(p, access, format_text(cx, "%s // %d", i->name, step),
                      format_text(cx, "((%s + %d) // %d)", e.text, step - 1, step), (e.value + step - 1) / step);
        if (form == 3)
            add_dimension(p, access, format_text(cx, "%s %% %d", i->name, step), format_text(cx, "%d", step), step);
        break;
    case 4:
        add_dimension(p, access, format_text(cx, "%s * %s + %s", i->name, next->extent.text, next->name),
                      format_text(cx, "(%s * %s)", e.text, next->extent.text), e.value * next->extent.value);
        return 2;
    default:
        add_dimension(p, access, format_text(cx, "%s * %d + %s", i->name, step, next->name),
                      format_text(cx, "(%s * %d + %s)", e.text, step, next->extent.text),
                      e.value * step + next->extent.value);
        return 2;
    }
    return 1;
}

static const char *load_new_input(Program *p, DType stored, DType type)
{
    Iterators chosen = {0};
    bool broadcasts = one_in(p, 3);
    EACH (iterator, p->iterators)
        if (!broadcasts || !one_in(p, 2))
            PUSH(p->cx, &chosen, *iterator);
    if (chosen.count > 1 && one_in(p, 3)) {
        Iterator *other = &chosen.at[roll(p->dice, chosen.count - 1)], last = LAST(chosen);
        LAST(chosen) = *other;
        *other = last;
    }
    Access access = {0};
    for (int i = 0; i < chosen.count;)
        i += add_fitting_dimension(p, &access, chosen, i);
    if (volume(access.shape) > MAX_INPUT_ELEMENTS)
        access = (Access){0};
    Tensor *input = add_tensor(p, "A", stored, access.shape);
    input->is_param = input->is_read = true;
    return one_in(p, 5) || (p->locals.count && is_quirky(p, 2))
               ? load_from(p, input, type)
               : converted(p, element_text(p, input, access.indices), stored, type);
}

static Tensor *latest_result(const Program *p)
{
    for (int i = p->tensors.count - 1; i >= 0; i--)
        if (p->tensors.at[i]->is_written)
            return p->tensors.at[i];
    return NULL;
}

const char *any_load(Program *p, DType type, bool keeps_type)
{
    Tensor *latest = latest_result(p);
    int source = roll(p->dice, 5);
    if (latest && source < (latest->is_read ? 1 : 3))
        return load_from(p, latest, type);
    if (p->tensors.count >= MAX_TENSORS || (p->tensors.count && source == 3))
        return load_from(p, p->tensors.at[p->tensors.count - 1 - roll(p->dice, p->tensors.count)], type);
    return load_new_input(p, !keeps_type && one_in(p, 4) ? any_type(p) : type, type);
}
