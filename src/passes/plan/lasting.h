/* Copies of constant parameters. They come before all other kernels, so that the runtime can make them once. */
#pragma once

#include "passes/plan/planner.h"

/* The flat parameters that the function marks with ATTR_CONSTANT_BUFFERS. Fails if one is none, or is written. */
Buffers find_constant_buffers(Planner *p, Stmt body);
/* Whether the map over flat buffers stores the same in every call, and in every round of the host's loops. */
bool is_lasting(const Planner *p, const Stage *copy);
/* Whether the two maps store the same values in the same places of their buffers. */
bool copy_alike(Ctx *cx, const Stage *a, const Stage *b);
/* Gives `users`, which read what the map stores, perhaps from an earlier copy that is alike. */
Stmt with_lasting_copy(Planner *p, const char *role, const Stage *copy, Stmt users);
Stmt after_lasting_copies(Planner *p, Stmt launches);
