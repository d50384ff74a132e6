#include "passes/plan/lasting.h"

#include <string.h>

static Buffer named_buffer(Planner *p, const char *name)
{
    EACH (param, p->func->params)
        if (param->buffer && strcmp(param->buffer->name, name) == 0)
            return param->buffer;
    fail(p->cx, p->func->loc, "%.60s is marked as constant, but %s has no buffer parameter of that name", name,
         p->func->name);
}

Buffers find_constant_buffers(Planner *p, Stmt body)
{
    Ctx *cx = p->cx;
    const AttrValue *names = find_attr(p->func->attrs, ATTR_CONSTANT_BUFFERS);
    Buffers found = {0};
    if (!names)
        return found;
    bool is_list = !names->expr && !names->string;
    EACH (name, names->list)
        is_list &= name->string != NULL;
    if (!is_list)
        fail(cx, p->func->loc, "\"%s\" must be a list of names, such as [\"W\"]", ATTR_CONSTANT_BUFFERS);
    Buffers written = footprint(cx, body).written;
    EACH (name, names->list) {
        Buffer buffer = named_buffer(p, name->string);
        if (has_buffer(written, buffer))
            fail(cx, buffer->loc, "%s is marked as constant, but the function writes it", buffer->name);
        add_buffer(cx, &found, flat_buffer(p->host, buffer));
    }
    return found;
}

bool is_lasting(const Planner *p, const Stage *copy)
{
    Ctx *cx = p->cx;
    Exprs exprs = output_exprs(cx, copy->outputs), loads = {0};
    EACH (iter, copy->spatial)
        PUSH(cx, &exprs, iter->extent);
    collect_loads(cx, copy->outputs.at[0].value, &loads);
    EACH (load, loads) {
        if (!has_buffer(p->constants, (*load)->buffer))
            return false;
        PUSH(cx, &exprs, (*load)->buffer->shape.at[0]);
    }
    EACH (e, exprs)
        if (uses_any_var(*e, p->host->sizes) || uses_any_var(*e, vars_of(cx, p->host_loops)))
            return false;
    return loads.count > 0;
}

bool copy_alike(Ctx *cx, const Stage *a, const Stage *b)
{
    Map renamed = {0};
    const Output *first = a->outputs.at, *second = b->outputs.at;
    return pair_iters(cx, a->spatial, b->spatial, &renamed) &&
           substitute(cx, first->value, &renamed) == second->value &&
           substitute(cx, first->target->args[0], &renamed) == second->target->args[0];
}

static Buffer filled_buffer(const Stage *copy)
{
    return copy->outputs.at[0].target->buffer;
}

static Stmt marked_lasting(Ctx *cx, struct StmtNode node)
{
    node.attrs = with_attr(cx, node.attrs, ATTR_LASTING, (AttrValue){.expr = boolean(cx, true)});
    return make_stmt(cx, node);
}

static Stmt mark_lasting_kernels(Rewriter *rw, Stmt s)
{
    return s->kind == STMT_KERNEL ? marked_lasting(rw->cx, *s) : rewrite_children(rw, s);
}

Stmt with_lasting_copy(Planner *p, const char *role, const Stage *copy, Stmt users)
{
    Ctx *cx = p->cx;
    EACH (earlier, p->lasting) {
        if (!copy_alike(cx, copy, earlier->stage))
            continue;
        Map same = {0};
        map_put(cx, &same, filled_buffer(copy), filled_buffer(earlier->stage));
        return replace_buffers(cx, users, &same);
    }
    Rewriter marker = {cx, .stmt = mark_lasting_kernels};
    Stmt kernels = rewrite_stmt(&marker, plan_map(p, role, boolean(cx, true), copy));
    PUSH(cx, &p->lasting, (LastingCopy){copy, kernels});
    return users;
}

Stmt after_lasting_copies(Planner *p, Stmt launches)
{
    Ctx *cx = p->cx;
    EACH (copy, p->lasting)
        launches = marked_lasting(cx, *allocate(cx, filled_buffer(copy->stage), SEQ(cx, copy->kernels, launches)));
    return launches;
}
