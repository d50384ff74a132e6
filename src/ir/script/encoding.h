/* Sources and traces are UTF-8. */
#pragma once

#include "base/containers.h"

/* Fails on a file that is too large or is plainly no such text. `what` is its name in the message. */
void check_is_text(Ctx *cx, Bytes file, const char *what);
/* For names and strings, which go on into JSON. Comments may hold anything. */
void check_is_utf8(Ctx *cx, const char *text, Loc loc);
