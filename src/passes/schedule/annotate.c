/* Annotations, which the lowering reads. */
#include "passes/schedule/tree.h"

#include <string.h>

enum { MAX_ANNOTATIONS = 256 };

static Attrs annotated(Schedule *sch, Attrs attrs, const char *key, const AttrValue *value)
{
    key = stored_attr_key(sch->cx, key);
    if (value && attrs.count >= MAX_ANNOTATIONS)
        refuse(sch, "there would be more than %d annotations in one place", MAX_ANNOTATIONS);
    if (value)
        return with_attr(sch->cx, attrs, key, *value);
    if (!find_attr(attrs, key))
        refuse(sch, "there is no annotation \"%.100s\" to remove", key);
    Attrs rest = {0};
    EACH (attr, attrs)
        if (strcmp(attr->key, key) != 0)
            PUSH(sch->cx, &rest, *attr);
    return rest;
}

static void annotate_place(Schedule *sch, Place place, const char *key, const AttrValue *value)
{
    struct StmtNode node = *place->stmt;
    node.attrs = annotated(sch, node.attrs, key, value);
    replace_stmt(sch, place->stmt, make_stmt(sch->cx, node));
}

void sch_annotate_block(Schedule *sch, Block block, const char *key, const AttrValue *value)
{
    if (block.id)
        annotate_place(sch, block_place(sch, block), key, value);
    else
        sch->draft.attrs = annotated(sch, sch->draft.attrs, key, value);
}

void sch_annotate_loop(Schedule *sch, Loop loop, const char *key, const AttrValue *value)
{
    annotate_place(sch, loop_place(sch, loop), key, value);
}

void sch_storage_align(Schedule *sch, Block block, int64_t index, int64_t axis, int64_t factor, int64_t offset)
{
    Ctx *cx = sch->cx;
    Buffer buffer = sch_nth_buffer(sch, block, true, index);
    int rank = buffer->shape.count;
    if (is_param(sch, buffer))
        refuse(sch, "'%s' is a parameter, whose strides the caller chooses", buffer->name);
    if (axis < -rank || axis >= rank)
        refuse(sch, "'%s' has %d dimensions, so it has no axis %lld", buffer->name, rank, (long long)axis);
    if (factor < 1 || factor > MAX_STRIDE_FACTOR)
        refuse(sch, "the factor must be from 1 to %d", MAX_STRIDE_FACTOR);
    int64_t fields[] = {index, axis < 0 ? axis + rank : axis, factor, offset % factor};

    const char *key = ATTR_STRIDE_HINTS;
    Place place = block_place(sch, block);
    const AttrValue *old = find_attr(place->stmt->attrs, key);
    AttrValue hints = {0};
    for (int i = 0; old && i < old->list.count; i++) {
        Integers other = integer_list(cx, &old->list.at[i], key);
        if (other.count != COUNT_OF(fields) || other.at[0] != fields[0] || other.at[1] != fields[1])
            PUSH(cx, &hints.list, old->list.at[i]);
    }
    PUSH(cx, &hints.list, integer_list_attr(cx, fields, COUNT_OF(fields)));
    annotate_place(sch, place, key, &hints);
}
