/* The context of one piece of work: its memory, its cleanups and its way out on failure. One thread at a time. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) ((int)(sizeof(array) / sizeof((array)[0])))
#define PRINTF_LIKE(format_at, arguments_at) __attribute__((format(printf, format_at, arguments_at)))

/* A place in the source, counted from 1. Line 0 is no place. */
typedef struct {
    int line, column;
} Loc;

#define NO_LOC ((Loc){0, 0})

typedef struct Chunk Chunk;
typedef struct Cleanup Cleanup;

/* A zeroed Ctx is ready for use. */
typedef struct Ctx {
    Chunk *chunks;
    Cleanup *cleanups;
    jmp_buf *on_failure;
    Loc here;                /* what is being worked on: new statements and type errors take it */
    struct ExprTable *exprs; /* the IR's interned expressions */
    struct RuleIndex *rules; /* the simplifier's parsed rules */
    uint32_t last_id;        /* numbers the nodes in order of creation */
    bool ran_out_of_memory;  /* even if the failure was caught */
    Loc error_loc;
    char error[1024];
} Ctx;

/* Runs the cleanups that are left and frees all memory. The error stays readable. */
void ctx_release(Ctx *cx);

/* Zeroed memory that lives until ctx_release. */
void *ctx_alloc(Ctx *cx, size_t count, size_t size) __attribute__((returns_nonnull));
void *ctx_copy(Ctx *cx, const void *items, size_t count, size_t size) __attribute__((returns_nonnull));
#define NEW(cx, Type) ((Type *)ctx_alloc(cx, 1, sizeof(Type)))
#define NEW_ARRAY(cx, Type, count) ((Type *)ctx_alloc(cx, (size_t)(count), sizeof(Type)))

/* Calls work(cx, data). If that fails, runs the cleanups that it registered and returns false. Calls may nest. */
bool protect(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data);

/* Leaves the innermost protect. Never call it across LLVM, driver, host or fiber frames. */
_Noreturn void fail(Ctx *cx, Loc loc, const char *format, ...) PRINTF_LIKE(3, 4);
/* Passes on the error of a protect that returned false. */
_Noreturn void fail_again(Ctx *cx);

/* Registers release(resource) for a failure or ctx_release, whichever comes first. */
Cleanup *defer(Ctx *cx, void (*release)(void *resource), void *resource);
void cleanup_now(Cleanup *cleanup);
/* The resource has a new owner. */
void cleanup_cancel(Cleanup *cleanup);
