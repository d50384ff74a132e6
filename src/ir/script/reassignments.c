/* Finds the names that are assigned again, before their first assignment decides between a binding and a variable. */
#include "ir/script/elaborate.h"

typedef struct {
    Elaborator *el;
    ScopedMap declarations; /* a name to the Node that declared it */
} Finder;

/* Whether the value is a new thing that takes the name over, like an iterator or a buffer. */
static bool declares(Elaborator *el, const Node *value)
{
    const char *name = value->kind == NODE_CALL ? builtin_name(el, value->kids.at[0]) : NULL;
    if (!name)
        return false;
    return value->kids.count == 1 || after_prefix(name, "axis.") ||
           has_word("Buffer match_buffer alloc_buffer sblock_alloc_buffer decl_buffer allocate kernel_buffer "
                    "tensor_map env_thread launch_thread iter_var bind meta_var",
                    name);
}

/* `value` is NULL for the target of a `for` or a `with`. */
static void note_target(Finder *finder, Node *target, const Node *value, bool is_annotated)
{
    bool is_paired = value && value->kind == NODE_TUPLE && value->kids.count == target->kids.count;
    for (int i = 0; target->kind == NODE_TUPLE && i < target->kids.count; i++)
        note_target(finder, target->kids.at[i], is_paired ? value->kids.at[i] : value, is_annotated);
    if (target->kind != NODE_NAME)
        return;
    bool is_scalar = value && !declares(finder->el, value);
    Node *declaration = map_get(&finder->declarations.current, target->text);
    target->reassigns = declaration && is_scalar && !is_annotated;
    if (target->reassigns)
        declaration->is_reassigned = true;
    else
        scoped_put(finder->el->cx, &finder->declarations, target->text, is_scalar ? target : NULL);
}

static void note_lines(Finder *finder, Lines lines)
{
    int outer_mark = finder->declarations.hidden.count;
    EACH (at, lines) {
        const Line *line = *at;
        bool assigns = line->kind == LINE_ASSIGN || line->kind == LINE_UPDATE;
        int mark = finder->declarations.hidden.count;
        EACH (target, line->targets)
            note_target(finder, *target, assigns ? line->value : NULL, line->annotation != NULL);
        note_lines(finder, line->body);
        note_lines(finder, line->otherwise);
        if (!assigns)
            scoped_unwind(finder->el->cx, &finder->declarations, mark);
    }
    scoped_unwind(finder->el->cx, &finder->declarations, outer_mark);
}

void find_reassignments(Elaborator *el, Lines lines)
{
    note_lines(&(Finder){.el = el}, lines);
}
