/* Structural equality, up to the renaming of variables and buffers. Places in the source do not count. */
#pragma once

#include "ir/stmt.h"

/* The functions' own names do not count either. */
bool same_func(Ctx *cx, const Func *a, const Func *b);
