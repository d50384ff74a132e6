/* Timing several ways of doing the same work. docs/performance.md gives the method. */
#pragma once

#include "peer.h"

typedef struct Runner Runner;
struct Runner {
    /* Does the work once, on the set of inputs that has been out of use for longest. NULL in one that is left out. */
    tirc_status (*run)(const Runner *runner, tirc_error *error);
    void *inputs;
    const tirc_executable *executable; /* with the next, tirc's */
    tirc_call sizes;
    const Peer *peer; /* with the next, a library's */
    int way;
    double seconds; /* of one call; 0 until it is timed */
};

enum { MAX_RUNNERS = 3 };

Runner gemm_runner(Problem *problem, const tirc_executable *executable, tirc_call sizes);
/* It is left out if `peer` is NULL or takes no such GEMM. Otherwise call the peer's `end` when done with it. */
Runner fastest_way(Problem *problem, const Peer *peer);
/* Runs one of those two once. The first row of its result that is wrong, or -1. */
int check_gemm(const Runner *runner);

/* Sets their `seconds`. */
void time_in_turns(tirc_device *device, Runner *runners, int count);

/* The device's BLAS, or NULL. `text` gets its name and version, or why there is none. `library` may be NULL. */
const Peer *open_peer(tirc_device *device, const char *library, char *text, size_t size);
