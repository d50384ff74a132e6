/* What every public function does: one protected call, whose failure becomes a status and a tirc_error. */
#pragma once

#include "base/containers.h"

#include <tirc/tirc.h>

/* Runs `work` in a context of its own, which is then released. Its failures are TIRC_ERROR_USAGE until it says
 * otherwise with blame(). */
tirc_status enter(void (*work)(Ctx *cx, void *data), void *data, tirc_error *error);

/* These two take the context that enter() made. They set the status and the file of failures from here on.
 * The name is read after the call's cleanups have run, so it cannot belong to a handle that a failure frees. */
void blame(Ctx *cx, tirc_status status);
void name_source(Ctx *cx, const char *file);

/* The member of a public function's request that holds its parameter of the same name must not be NULL. */
#define REQUIRE(cx, request, parameter) ((request)->parameter ? (void)0 : refuse_null(cx, #parameter))
_Noreturn void refuse_null(Ctx *cx, const char *parameter);
/* NULL may stand for no bytes. */
Bytes given_bytes(Ctx *cx, Bytes given, const char *parameter);

/* Copies a size-tagged struct, or NULL, from a caller that may know fewer or more of its members. */
void read_tagged(Ctx *cx, void *ours, size_t our_size, const void *theirs, const char *what);
/* Fills as much as the caller knows of. */
void write_tagged(void *theirs, const void *ours, size_t our_size);

/* A copy with a NUL after it, for the caller to own. */
char *export_bytes(Ctx *cx, Bytes bytes);
