#include "api/entry.h"

#include "base/host.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    Ctx cx; /* first, so that the context leads to its entry */
    tirc_status failure;
    const char *file;
} Entry;

tirc_status enter(void (*work)(Ctx *cx, void *data), void *data, tirc_error *error)
{
    Entry entry = {.failure = TIRC_ERROR_USAGE};
    bool succeeded = protect(&entry.cx, work, data);
    if (!succeeded && error) {
        error->line = entry.cx.error_loc.line;
        error->column = entry.cx.error_loc.column;
        snprintf(error->file, sizeof error->file, "%s", entry.file ? entry.file : "");
        snprintf(error->cause, sizeof error->cause, "%s", entry.cx.error);
    }
    ctx_release(&entry.cx);
    return succeeded ? TIRC_OK : entry.failure;
}

void blame(Ctx *cx, tirc_status status)
{
    ((Entry *)cx)->failure = status;
}

void name_source(Ctx *cx, const char *file)
{
    ((Entry *)cx)->file = file;
}

void refuse_null(Ctx *cx, const char *parameter)
{
    blame(cx, TIRC_ERROR_USAGE);
    fail(cx, NO_LOC, "`%s` must not be NULL", parameter);
}

Bytes given_bytes(Ctx *cx, Bytes given, const char *parameter)
{
    if (!given.at && given.size)
        refuse_null(cx, parameter);
    return given.at ? given : (Bytes){"", 0};
}

static size_t tagged_size(const void *tagged)
{
    return *(const size_t *)tagged;
}

void read_tagged(Ctx *cx, void *ours, size_t our_size, const void *theirs, const char *what)
{
    enum { IMPLAUSIBLE_SIZE = 4096 };
    memset(ours, 0, our_size);
    if (!theirs)
        return;
    size_t size = tagged_size(theirs);
    if (size < sizeof size || size >= IMPLAUSIBLE_SIZE)
        fail(cx, NO_LOC, "struct_size must be sizeof(%s), but is %zu", what, size);
    for (size_t i = our_size; i < size; i++)
        if (((const char *)theirs)[i])
            fail(cx, NO_LOC, "%s sets a member that tirc %s does not know", what, tirc_version());
    memcpy(ours, theirs, size < our_size ? size : our_size);
}

void write_tagged(void *theirs, const void *ours, size_t our_size)
{
    size_t size = tagged_size(theirs) < our_size ? tagged_size(theirs) : our_size;
    if (size > sizeof size)
        memcpy((char *)theirs + sizeof size, (const char *)ours + sizeof size, size - sizeof size);
}

char *export_bytes(Ctx *cx, Bytes bytes)
{
    char *copy = heap_zeroed(cx, bytes.size + 1);
    return bytes.size ? memcpy(copy, bytes.at, bytes.size) : copy;
}

void tirc_free(void *memory)
{
    free(memory);
}

const char *tirc_version(void)
{
    return TIRC_VERSION;
}
