/* A run's one block of device memory: the plan's workspaces, then the copies of buffers that are not aligned. */
#pragma once

#include "runtime/bind.h"

enum { WORKSPACE_ALIGNMENT = 256 };

typedef struct {
    int64_t offset, bytes;
    bool is_param, is_prepared; /* the offset of the second kind is in the binding's prepared memory */
} WorkspacePlace;

/* Fills a place for each of the plan's workspaces, sets the offsets of the copies, and returns the size of it all. */
int64_t lay_out_workspace(Ctx *cx, Binding *binding, WorkspacePlace *places);
int64_t total_workspace_bytes(Ctx *cx, Binding *binding);
/* Of all that are lasting. */
int64_t lasting_bytes(Ctx *cx, const Binding *binding);
/* 0 while a parameter stands in for it. */
int64_t workspace_bytes(Ctx *cx, const Binding *binding, int workspace);

/* Fails unless the binding's own workspace, if it has one, can serve. */
void check_given_workspace(Ctx *cx, const Binding *binding, int64_t needed);
