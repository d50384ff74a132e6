/* Takes the loads out of a thread's work, so that they are as wide as can be and all under way before any is needed.
 * It is worked out once, over the stage's own iterators; substituting a position for those gives each instance. */
#pragma once

#include "passes/plan/builder.h"

/* `whole` in runs of `lanes` neighbours, which `runs` counts. */
typedef struct {
    Iter whole, runs;
    int lanes;
} Run;

/* The longest run, of a power of two up to `most`, that the kernel may trust to divide the extent. */
Run split_runs(Builder *b, Iter whole, int most);
/* The expressions at the run's first element, then all at its second, and so on. They are simplified under what the
 * builder's analyzer knows, to which the caller adds the ranges of `runs` and the other iterators meanwhile. */
Exprs run_lanes(Builder *b, Run run, Exprs scalars);

typedef struct {
    Expr load;      /* a scalar or a vector */
    Expr condition; /* it must not be made otherwise */
    Expr registers; /* a load of the same type */
} FetchedLoad;

typedef struct {
    VEC(FetchedLoad) loads;
    Exprs values; /* the scalars, over registers instead of global memory */
    Expr slot;    /* a variable: which of the sets of registers is meant */
} Fetch;

/* The scalars may be any micro-tile. Loads that several of them share are made once, and neighbours are joined. It
 * makes `slots` sets of registers. */
Fetch plan_fetch(Builder *b, Exprs scalars, int slots);
/* Makes the loads where `is_inside` holds, and clears the registers elsewhere. The values must not be evaluated there,
 * unless they only copy. */
Stmt issue_fetch(Ctx *cx, const Fetch *fetch, Expr is_inside);
/* The same for values that are used only where `is_inside` holds, after other fetches. */
Stmt issue_early_fetch(Builder *b, const Fetch *fetch, Expr is_inside);
/* When a fetch of the scalars would make each of these loads; NULL for one that occurs only within indices. */
Exprs load_conditions(Builder *b, Exprs scalars, Exprs loads);
/* Each output's value and index, in selects that only tell a fetch when their loads may be made, and then its guard. */
Exprs guarded_values(Ctx *cx, Outputs outputs);
/* The 32-bit registers of one slot, and the bytes of the widest load. */
int fetch_registers(const Fetch *fetch);
int widest_load(const Fetch *fetch);

/* What run_lanes makes of output_exprs, with the targets left in global memory and all else fetched. */
typedef struct {
    Fetch fetch;
    Stmt stores;
} FetchedOutputs;
/* `lanes` may be over data variables, such as a reduction's results, that differ between lanes. */
FetchedOutputs fetch_outputs(Builder *b, int output_count, Exprs lanes, int slots);
/* Those with one slot: the loads, and then the stores. */
Stmt store_outputs(Builder *b, int output_count, Exprs lanes);
