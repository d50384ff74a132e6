/* Judges reading and fusing without a device. */
#pragma once

#include "base/plan.h"
#include "passes/lower/harness.h"

/* Fails the test unless what `--emit tir` prints leaves the same bits as the source, when both are evaluated. */
void expect_same_meaning(const Trial *trial);
/* The fused stages, such as "map(B) reduction(C, D) opaque(E)", by what they write. */
Script describe_stages(const char *source);

typedef struct {
    Ctx cx;
    Script script;
    const Plan *plan;
} Planned;

/* Release `cx` afterwards. */
void plan_script(Planned *planned, const char *source);
