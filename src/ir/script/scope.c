/* What names stand for: those of the function, and the constants of the Python around it. */
#include "ir/script/elaborate.h"

/* A constant that is looked up takes as much stack as so many levels of an expression. */
enum { OUTER_BINDING_DEPTH = 20 };

static Expr new_symbol(Elaborator *el, const char *name, DType type)
{
    Expr var = new_var(el->cx, name, type);
    PUSH(el->cx, &el->symbols, var);
    map_put(el->cx, &el->unbound_symbols, var, var);
    return var;
}

void bind_name(Elaborator *el, const char *name, Item item)
{
    if (item.kind == ITEM_NEW_SYMBOL)
        item = expr_item(new_symbol(el, name, item.type));
    if (item.kind == ITEM_INLINE)
        item.kind = ITEM_EXPR;
    scoped_put(el->cx, &el->scope, name, ctx_copy(el->cx, &item, 1, sizeof(item)));
}

typedef struct {
    Elaborator *el;
    const OuterBinding *binding;
} OuterWork;

/* Such as `N += 1` or `SHAPE.append(2)`. */
static bool may_change_a_value(const Line *line)
{
    const Node *value = line->value;
    return line->kind == LINE_UPDATE ||
           (line->kind == LINE_EXPRESSION && value->kind == NODE_CALL && value->kids.at[0]->kind == NODE_ATTRIBUTE);
}

static void run_outer_assignment(Ctx *cx, void *data)
{
    const OuterWork *work = data;
    Lines lines = parse_simple_line(cx, work->el->names, *work->binding->assignment);
    EACH (line, lines) {
        if (may_change_a_value(*line))
            fail(cx, (*line)->loc, "this is not a plain assignment");
        (*line)->annotation = NULL;
        if ((*line)->kind == LINE_ASSIGN)
            elaborate_assignment(work->el, *line);
    }
}

/* The names that its line binds, evaluated outside the function. NULL if that takes more Python than tirc has. */
static const Map *eval_outer_line(Elaborator *el, const OuterBinding *binding)
{
    Elaborator *outer = ctx_copy(el->cx, el, 1, sizeof(*el));
    outer->scope = (ScopedMap){0};
    outer->outside = binding->from;
    outer->frame = NULL;
    outer->declares_symbols = false;
    outer->depth += OUTER_BINDING_DEPTH;
    Loc here = el->cx->here;
    bool succeeded = protect(el->cx, run_outer_assignment, &(OuterWork){outer, binding});
    if (!succeeded && el->cx->ran_out_of_memory)
        fail_again(el->cx);
    if (outer->depth > MAX_EVAL_DEPTH) {
        el->depth = outer->depth; /* so that the lines which wait for this one fail alike */
        fail(el->cx, here, "the constants that define this one are nested too deep");
    }
    el->cx->here = here;
    el->symbols = outer->symbols;
    el->unbound_symbols = outer->unbound_symbols;
    el->outer_lines = outer->outer_lines;
    return succeeded ? &outer->scope.current : NULL;
}

const Item *find_name(Elaborator *el, const char *name)
{
    const Item *item = map_get(&el->scope.current, name);
    const OuterBinding *binding = item ? NULL : find_outer_binding(el->outside, name);
    if (!binding)
        return item;
    if (is_certain(binding, el->outside)) {
        const Map *bound = map_get(&el->outer_lines, binding->assignment);
        bound = bound ? bound : eval_outer_line(el, binding);
        map_put(el->cx, &el->outer_lines, binding->assignment, bound);
        item = bound ? map_get(bound, name) : NULL;
    }
    if (!item && !el->declares_symbols)
        fail(el->cx, el->cx->here,
             "'%s' gets its value from Python code (line %d), and tirc does not run such metaprogramming; only plain "
             "constants can be defined outside a kernel",
             name, binding->from.line);
    return item;
}
