/* What the families' predictions have in common. */
#pragma once

#include "passes/plan/planner.h"

#define LAUNCH_SECONDS 2.5e-6  /* what one more kernel adds to a stream */
#define LATENCY_SECONDS 0.6e-6 /* of a load from device memory */

/* The value to plan for, of arithmetic on sizes, in the calls for which `given` holds. It is at least 1. */
double likely_value(const Planner *p, Expr given, Expr size);
/* How many blocks one processor holds at once; 0 if it cannot hold one. `registers` counts a thread's 32-bit words. */
int resident_blocks(const Target *target, int threads, int registers, int64_t shared_bytes);
/* The most 32-bit registers that each thread of such a block can have. */
int register_limit(const Target *target, int threads);
/* To move so many bytes to or from device memory, while loads of `in_flight` bytes are under way on the whole chip. */
double memory_seconds(const Target *target, double bytes, double in_flight);
/* A kernel that computes for so long, and moves memory for so long, with its launch. */
double kernel_seconds(double busy, double traffic);

double latency_clocks(const Target *target);
double clock_seconds(const Target *target, double clocks);
/* What the last-level cache delivers to one processor, while all ask. */
double cache_bytes_per_clock(const Target *target);
/* A processor's warp schedulers, each of which has its share of the matrix units. */
int scheduler_count(const Target *target);
/* The clocks that a processor needs to issue so many instructions of warps. */
double issue_clocks(const Target *target, double instructions);
/* The clocks for which some work takes each of a processor's resources. */
typedef struct {
    double matrix, shared, issue, cache;
} Demands;

/* How long they take together, with so many warps on each scheduler. All but the longest overlap it, except for the
 * `exposed` share. */
double overlapped_clocks(Demands demands, double warps, double exposed);

/* About how many instructions a thread needs to compute the scalars or vectors from its registers. */
double vector_instructions(const Kernel *k, Exprs vectors);
