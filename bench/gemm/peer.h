/* A vendor's BLAS, loaded at run time. One is open at a time, and it works on the default stream. */
#pragma once

#include "problem.h"

#include <dlfcn.h>

typedef struct {
    const char *name;
    const char *libraries[6]; /* newest first, up to a NULL */
    /* Writes the version, or else why it cannot be used. */
    bool (*open)(void *library, tirc_device *device, char *text, size_t size);
    void (*close)(void);
    /* Gets ready for one GEMM, and returns how many ways to compute it there are to try. */
    int (*begin)(const Gemm *gemm);
    void (*end)(void);
    /* Returns the library's status: 0 for success. */
    int (*run)(int way, const Gemm *gemm, Operands operands);
    const char *(*way_name)(int way);
} Peer;

extern const Peer cublas_peer, rocblas_peer;

/* BLAS is column-major, where the same memory reads as the transposes: it computes C' = B' A', with B first. */
static inline int b_pitch(const Gemm *gemm)
{
    return gemm->is_b_transposed ? gemm->k : gemm->n;
}

static inline int a_pitch(const Gemm *gemm)
{
    return gemm->is_a_transposed ? gemm->m : gemm->k;
}

/* alpha is 1 and beta is 0, in the accumulator's type. */
static inline const void *gemm_scalar(const Gemm *gemm, int value)
{
    static const int32_t integers[] = {0, 1};
    static const float floats[] = {0, 1};
    return gemm->input == INT8 ? (const void *)&integers[value] : &floats[value];
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): a declarator
#define DECLARE_BLAS_CALL(symbol, parameters) static int(*symbol) parameters;

/* For use in a Peer's open. */
#define BIND_BLAS_CALL(symbol, parameters)                  \
    (symbol) = (__typeof__(symbol))dlsym(library, #symbol); \
    if (!(symbol)) {                                        \
        snprintf(text, size, "the library lacks " #symbol); \
        return false;                                       \
    }
