/* Blocks of one launch cannot wait for one another. */
#pragma once

#include "passes/kernel.h"

/* The nests to launch in turn, if grid loops stand side by side in this one and pass values; else empty. */
Stmts separate_grids(Ctx *cx, Stmt nest);
/* Refuses a binding, condition or extent that is read anew by each of `readers`, if the statement may change it. */
void check_header_is_stable(Ctx *cx, Stmt s, const char *readers);
/* Does so wherever several blocks, or the guards of a bound loop, repeat a header. */
void check_repeated_headers(Ctx *cx, Stmt launch);
bool has_several_blocks(Ctx *cx, Stmt s);
