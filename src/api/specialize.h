#pragma once

#include "ir/stmt.h"

#include <tirc/tirc.h>

/* Maps the symbols and scalar parameters that are named to their constants, which are made in `cx`. */
Map resolve_constants(Ctx *cx, const Func *func, const tirc_setting *constants, size_t count);
/* The function without those variables. */
const Func *specialize(Ctx *cx, const Func *func, const Map *constants);
/* Adds the names to the function's ATTR_CONSTANT_BUFFERS. */
const Func *with_constant_buffers(Ctx *cx, const Func *func, const char *const *names, size_t count);
