/* How the threads of a row program's kernels share out the work. A team of threads takes a few neighbouring rows, and
 * each of its threads takes runs of neighbouring columns, `slots` of them on each trip. */
#pragma once

#include "passes/plan/stream/reuse.h"
#include "passes/plan/stream/variants.h"

typedef enum {
    HOME_NONE,      /* each sweep reads the row again */
    HOME_REGISTERS, /* there is one trip */
    HOME_SHARED,
} Home;

typedef struct {
    const char *settings;
    bool is_across; /* memory is contiguous along the rows, so neighbouring threads are in different teams */
    bool takes_all; /* a team is one thread, and all of its columns are one run */
    Expr edged;     /* NULL, or a load: runs start where it is aligned, and single columns are left on either side */
    int row_lanes, column_lanes;
    int threads, slots;
    Expr team;         /* a power of two; arithmetic on sizes */
    Expr splits;       /* the blocks that share a row; NULL if a row is not split */
    bool may_be_whole; /* in calls with one split, the kernel stores the outputs itself */
    int cluster;       /* if above 1, so many blocks of a cluster share a row, in one kernel and without `splits` */
    int registers;     /* about as many as a thread needs */
    Home home;
    Keeping keeping;
} Teams;

typedef enum {
    WANT_ANY,
    WANT_WHOLE_ROWS,
    WANT_WHOLE_BLOCKS, /* for each of many long rows */
    WANT_SPLIT_ROWS,
    WANT_SPLIT_IF_FEW, /* for one sweep over rows of symbolic sizes */
    WANT_FITTED,       /* whole rows, in teams that follow a symbolic length whatever the layout */
    WANT_REGISTERS,    /* for rows of symbolic length, as many as fit */
} Wanted;

/* NULL only if registers are wanted and nothing suits. */
const Teams *choose_teams(const Variant *variant, const RowProgram *program, Wanted wanted);
/* When there are too few rows to fill the chip, and they are long enough for a second kernel to pay. */
Expr has_few_long_rows(LikelySpace space, const RowProgram *program);
/* The most columns that one trip covers. */
int64_t trip_columns(const Teams *teams);
