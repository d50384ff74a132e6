#include "base/ctx.h"

#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct Chunk {
    Chunk *next;
    size_t used, size;
    alignas(max_align_t) char bytes[];
};

struct Cleanup {
    Cleanup *next;
    void (*release)(void *resource);
    void *resource;
};

#ifndef CHUNK_BYTES /* with 0, a test can fail any one request */
#define CHUNK_BYTES (64UL * 1024)
#endif

static void run_cleanups(Ctx *cx, const Cleanup *until)
{
    while (cx->cleanups != until) {
        Cleanup *cleanup = cx->cleanups;
        cx->cleanups = cleanup->next;
        cleanup_now(cleanup);
    }
}

void ctx_release(Ctx *cx)
{
    run_cleanups(cx, NULL);
    while (cx->chunks) {
        Chunk *chunk = cx->chunks;
        cx->chunks = chunk->next;
        free(chunk);
    }
    cx->exprs = NULL;
    cx->rules = NULL;
}

static Chunk *add_chunk(Ctx *cx, size_t needed)
{
    bool is_large = needed > CHUNK_BYTES / 4;
    size_t size = is_large ? needed : CHUNK_BYTES;
    Chunk *chunk = calloc(1, sizeof(Chunk) + size);
    cx->ran_out_of_memory |= !chunk;
    if (!chunk)
        fail(cx, NO_LOC, "out of memory (%zu bytes were needed)", needed);
    chunk->size = size;
    /* A large chunk is full at once, so it goes behind the one that still has room. */
    Chunk **link = is_large && cx->chunks ? &cx->chunks->next : &cx->chunks;
    chunk->next = *link;
    *link = chunk;
    return chunk;
}

void *ctx_alloc(Ctx *cx, size_t count, size_t size)
{
    size_t bytes = 0;
    if (__builtin_mul_overflow(count, size, &bytes) || bytes > PTRDIFF_MAX / 2)
        fail(cx, NO_LOC, "out of memory (%zu items of %zu bytes were needed)", count, size);
    bytes = (bytes + alignof(max_align_t) - 1) & ~(alignof(max_align_t) - 1);
    Chunk *chunk = cx->chunks;
    if (!chunk || chunk->size - chunk->used < bytes)
        chunk = add_chunk(cx, bytes);
    void *memory = chunk->bytes + chunk->used;
    chunk->used += bytes;
    return memory;
}

void *ctx_copy(Ctx *cx, const void *items, size_t count, size_t size)
{
    void *copy = ctx_alloc(cx, count, size);
    if (count && size)
        memcpy(copy, items, count * size);
    return copy;
}

bool protect(Ctx *cx, void (*work)(Ctx *cx, void *data), void *data)
{
    jmp_buf here;
    jmp_buf *outer = cx->on_failure;
    const Cleanup *older = cx->cleanups;
    cx->on_failure = &here;
    if (setjmp(here)) {
        cx->on_failure = outer;
        run_cleanups(cx, older);
        return false;
    }
    work(cx, data);
    cx->on_failure = outer;
    return true;
}

void fail(Ctx *cx, Loc loc, const char *format, ...)
{
    char message[sizeof cx->error]; /* the arguments may quote the previous error */
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    memcpy(cx->error, message, strlen(message) + 1);
    cx->error_loc = loc;
    fail_again(cx);
}

void fail_again(Ctx *cx)
{
    longjmp(*cx->on_failure, 1);
}

static void allocate_cleanup(Ctx *cx, void *cleanup)
{
    *(Cleanup **)cleanup = NEW(cx, Cleanup);
}

Cleanup *defer(Ctx *cx, void (*release)(void *resource), void *resource)
{
    Cleanup *cleanup = NULL;
    if (!protect(cx, allocate_cleanup, (void *)&cleanup)) {
        release(resource);
        fail_again(cx);
    }
    *cleanup = (Cleanup){cx->cleanups, release, resource};
    cx->cleanups = cleanup;
    return cleanup;
}

void cleanup_now(Cleanup *cleanup)
{
    void (*release)(void *) = cleanup->release;
    cleanup->release = NULL;
    if (release)
        release(cleanup->resource);
}

void cleanup_cancel(Cleanup *cleanup)
{
    cleanup->release = NULL;
}
