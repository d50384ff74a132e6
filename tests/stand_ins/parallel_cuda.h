/* A CUDA driver that threads may share. It checks little and takes no lock, since a lock would hide races. */
#pragma once

#include <stdint.h>

typedef struct {
    int device; /* of the current context */
    void *stream;
    unsigned blocks;
    uint64_t first_args[2]; /* of a tensor map, the tensor's address. Kernels must have two of 8 bytes or more. */
    int borrowed;           /* allocations that are yet to be freed */
} ThreadsLaunch;

/* The calling thread's latest. */
ThreadsLaunch latest_launch(void);
