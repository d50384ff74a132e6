/* The steps of lowering. lower.c has their order. */
#pragma once

#include "base/plan.h"
#include "passes/kernel.h"

/* These two take the whole function's body, and a Kernel that has no axes. */

/* Loops count from 0 in int64, and iterators and index bindings are replaced by their values. Blocks stay. */
Stmt normalize(Kernel *k, Stmt body);
/* Wraps each launch in a KERNEL, which allocates its shared and private buffers. Workspaces are allocated outermost. */
Stmt split_kernels(Kernel *k, Stmt body);

/* Translates annotations into tile ops, rings and the kernel's hints. */
Stmt apply_annotations(Kernel *k, Stmt body);
/* Removes blocks: predicates become guards, inits move before their loops, and reductions over threads become REDUCE.
 */
Stmt lower_blocks(Kernel *k, Stmt body);
/* Replaces all loops on an axis by its one variable, and guards what some threads must skip. */
Stmt bind_threads(Kernel *k, Stmt body);
/* Moves each allocation into the innermost loop that it is fresh in, and shrinks it to what that touches. */
Stmt compact_buffers(Kernel *k, Stmt body);
Stmt expand_vthreads(Kernel *k, Stmt body);
/* Gives each shared buffer an offset; those that are never live together share memory. */
Stmt place_shared(Kernel *k, Stmt body);
Stmt insert_barriers(Kernel *k, Stmt body);
/* Moves guards that differ between threads inside, off the barriers and shuffles. */
Stmt make_collectives_uniform(Kernel *k, Stmt body);
Stmt flatten_buffers(Kernel *k, Stmt body);
/* Also splits the vector accesses that the source spelt out into legal ones. */
Stmt vectorize_loops(Kernel *k, Stmt body);
Stmt unroll_loops(Kernel *k, Stmt body);
/* Takes the body inside its thread loops. */
Stmt narrow_indices(Kernel *k, Stmt body);

/* On a loop: up to how many statements the loops in it are unrolled. */
#define ATTR_UNROLL_STEPS "pragma_auto_unroll_max_step"
/* Marks a bound loop that spans every thread of its axis, whatever its extent. */
#define ATTR_ALL_THREADS "tirc.all_threads"

/* The body inside a loop for each axis. */
Stmt with_axis_loops(Kernel *k, Stmt body);
/* The finished KERNEL, inside host loops if its grid may be too large for one launch. */
Stmt finish_kernel(Kernel *k, Stmt body);
/* Reads the plan off the host's part of `lowered`, which is `func` in thread form. */
Plan *build_plan(Kernel *k, const Func *func, const Func *lowered);
/* `likely_bytes` has a guess at each workspace's size. */
void assign_slots(Ctx *cx, Plan *plan, const int64_t *likely_bytes);
