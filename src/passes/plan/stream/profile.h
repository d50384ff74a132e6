/* What the choice of a row program's teams rests on: its work, the runs that its layout allows, and predicted times. */
#pragma once

#include "passes/plan/stream/teams.h"

enum { MAX_POINTS_OF_TRIP = 128, MAX_SHARING_ROWS = 4 };

typedef struct {
    Reuse reuse;
    int bytes;           /* held for each point */
    double instructions; /* for each point, in all sweeps */
} Keeper;

/* A candidate. The sizes that it depends on are those that the model expects. */
typedef struct {
    Teams teams; /* without its team and splits */
    int team;
    bool is_fitted;  /* the team follows the row's length */
    int64_t filling; /* the blocks that splitting aims for; 0 if rows are not split */
} Option;

typedef struct {
    Builder *builder; /* it is only asked what it could trust */
    LikelySpace space;
    const RowProgram *program;
    Wanted wanted;
    Expr main;
    Exprs accesses, large;
    bool is_across;
    double rows, columns;
    bool has_static_columns;
    double inner_steps, inner_step_bytes; /* of the main load, along the iterator that it is most contiguous in */
    double bytes, point_bytes;            /* all that is touched, and what a sweep loads for each point */
    double common_bytes;                  /* of those, what neighbouring rows share */
    int member_bytes;                     /* of the largest pass */
    Keeper keepers[KEEP_COSTLY + 1];
} Profile;

Profile profile_of(const Variant *variant, const RowProgram *program, Wanted wanted);
int64_t most_splits(const RowProgram *program, const Option *option);
double likely_splits(const Profile *profile, const Option *option);
int option_registers(const Profile *profile, const Teams *t);
double option_seconds(const Profile *profile, const Option *option);

/* Whether `main`, which may be NULL, is more nearly contiguous along the rows than along the columns. */
bool runs_across(LikelySpace space, const RowProgram *program, Expr main);
/* Teams of which only the runs are set: the longest that the main load's layout allows. */
Teams longest_runs(const Profile *profile);
