#include "passes/schedule/dependence.h"

/* Which iteration writes each element. */
typedef struct {
    const Touch *write;
    Exprs element;
    Map inverse;
} Owners;

static Owners find_owners(Schedule *sch, const Touch *write, Place level)
{
    focus_on(sch, write->place);
    Space space = space_inside(sch, write, level);
    Exprs element = index_stand_ins(sch->cx, write->indices);
    return (Owners){write, element, invert_indices(&space, write->indices, element)};
}

static bool is_like_write(const Touch *touch, const Touch *write)
{
    Exprs guards = touch->guards;
    guards.count = guards.count < write->guards.count ? guards.count : write->guards.count;
    return same_exprs(touch->indices, write->indices) && same_exprs(guards, write->guards);
}

static bool has_owner(Schedule *sch, const Owners *owners, Expr writer, const Touch *touch, Expr owner)
{
    Expr found = map_get(&owners->inverse, writer);
    if (!found || (writer == owner && is_like_write(touch, owners->write)))
        return found != NULL;
    if (ends_in_vector(touch->indices))
        return false;
    Map element = pair_up(sch->cx, owners->element, touch->indices);
    found = substitute(sch->cx, found, &element);
    focus_on(sch, touch->place);
    if (prove_equal(sch->an, found, owner))
        return true;
    EACH (guard, touch->guards)
        assume(sch->an, *guard);
    return prove_equal(sch->an, found, owner);
}

bool is_owned(Schedule *sch, const Touch *write, Place level, Expr writer, const Touch *other, Expr owner)
{
    Owners owners = find_owners(sch, write, level);
    return has_owner(sch, &owners, writer, other, owner);
}

static Dependence dependence_through(Schedule *sch, Buffer buffer, Places nest, Buffers inner)
{
    Ctx *cx = sch->cx;
    Dependence dependence = {.touches = touches_inside(sch, buffer, nest.at[0]), .inner = inner};
    EACH (touch, dependence.touches)
        if (touch->is_write)
            dependence.write = touch;
    if (!dependence.write)
        return dependence;
    Owners owners = find_owners(sch, dependence.write, nest.at[0]->outer);
    EACH (loop, nest) {
        Expr var = (*loop)->stmt->loop.var;
        bool is_free = true;
        EACH (touch, dependence.touches)
            is_free = is_free && (equals_int((*loop)->extent, 1) || has_owner(sch, &owners, var, touch, var));
        if (!is_free)
            PUSH(cx, &dependence.carriers, *loop);
    }
    return dependence;
}

Dependences find_dependences(Schedule *sch, Places nest)
{
    Ctx *cx = sch->cx;
    Dependences found = {0};
    if (nest.count == 1 && equals_int(nest.at[0]->extent, 1))
        return found;
    Buffers written = footprint(cx, nest.at[0]->stmt).written, inner = allocated_in(cx, nest.at[0]->stmt);
    EACH (buffer, written)
        if (!has_buffer(inner, *buffer))
            PUSH(cx, &found, dependence_through(sch, *buffer, nest, inner));
    return found;
}

bool is_recomputed(Schedule *sch, const Dependence *dependence)
{
    const Touch *write = sole_write(dependence->touches);
    if (!write)
        return false;
    bool starts_afresh = write->traits.role == ROLE_MAP;
    EACH (touch, dependence->touches) {
        if (touch->is_write && share_a_buffer(footprint(sch->cx, touch->block->stmt).read, dependence->inner))
            return false;
        starts_afresh |= touch->is_write && touch->is_init;
    }
    EACH (loop, dependence->carriers)
        starts_afresh &= !reduces_along(write, *loop);
    EACH (touch, dependence->touches)
        starts_afresh =
            starts_afresh && (touch->is_write || is_by(touch, write->traits.block) || is_covered(sch, write, touch));
    return starts_afresh;
}

bool only_accumulates(const Dependence *dependence)
{
    const Touch *write = sole_write(dependence->touches);
    if (!write || !write->traits.commutes)
        return false;
    EACH (touch, dependence->touches)
        if (!is_by(touch, write->traits.block) && !(touch->is_write && touch->is_init))
            return false;
    EACH (loop, dependence->carriers)
        if (!reduces_along(write, *loop) || any_uses(write->indices, (*loop)->stmt->loop.var))
            return false;
    return true;
}

void refuse_dependence(Schedule *sch, const Dependence *dependence)
{
    Ctx *cx = sch->cx;
    const Touch *write = dependence->write;
    Place loop = dependence->carriers.at[0];
    const char *name = loop->stmt->loop.var->name, *buffer = write->buffer->name;
    if (reduces_along(write, loop) && write->traits.role != ROLE_OPAQUE)
        refuse(sch, "the loop '%s' carries the reduction of %s into '%s'%s", name, toucher_name(cx, write), buffer,
               !write->traits.commutes                          ? ", whose result depends on the order of its terms"
               : any_uses(write->indices, loop->stmt->loop.var) ? ", and also picks the element"
                                                                : "");
    const Touch *other = write;
    EACH (touch, dependence->touches)
        if (!touch->is_write)
            other = touch;
    refuse(sch,
           "the loop '%s' may carry a dependence: an element of '%s' that %s writes in one iteration may be %s by %s "
           "in another",
           name, buffer, toucher_name(cx, write), other->is_write ? "written" : "read", toucher_name(cx, other));
}
