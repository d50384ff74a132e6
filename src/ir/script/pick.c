/* Picks one of a file's functions by its name. */
#include "ir/script/outline.h"

#include <string.h>

enum { MAX_LISTED_BYTES = 700 };

static bool path_ends_with(const char *path, const char *name)
{
    for (;; path++) {
        const char *rest = after_prefix(path, name);
        if (rest && (*rest == '\0' || *rest == ':'))
            return true;
        path = strchr(path, '.');
        if (!path)
            return false;
    }
}

static const char *list_paths(Ctx *cx, FoundFunctions functions)
{
    Text list = {0};
    int listed = 0;
    for (; listed < functions.count && list.count < MAX_LISTED_BYTES; listed++)
        text_printf(cx, &list, "%s%s", listed ? ", " : "", functions.at[listed].path);
    if (listed < functions.count)
        text_printf(cx, &list, " and %d more", functions.count - listed);
    return list.at;
}

const FoundFunction *pick_function(Ctx *cx, FoundFunctions functions, const char *name)
{
    if (functions.count == 0)
        fail(cx, NO_LOC, "the source has no function marked @T.prim_func");
    FoundFunctions matches = {0};
    EACH (function, functions) {
        if (name && same_text(function->path, name))
            return function;
        if (!name || path_ends_with(function->path, name))
            PUSH(cx, &matches, *function);
    }
    if (matches.count == 1)
        return matches.at;
    if (!name)
        fail(cx, NO_LOC, "the source has %d functions; pick one of %s", matches.count, list_paths(cx, matches));
    if (matches.count == 0)
        fail(cx, NO_LOC, "no function is named '%s'; the source has %s", name, list_paths(cx, functions));
    fail(cx, NO_LOC, "%d functions are named '%s'; pick one of %s", matches.count, name, list_paths(cx, matches));
}
