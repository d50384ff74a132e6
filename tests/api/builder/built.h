#pragma once

#include "api/client.h"

#include <tirc/builder.h>

#define INT(value) tirc_integer(value)
#define READ(buffer, ...) tirc_read(b, buffer, TIRC_LIST(__VA_ARGS__))
#define INFIX(left, symbol, right) tirc_infix(b, left, symbol, right)
#define APPLY(function, ...) tirc_apply(b, function, TIRC_LIST(__VA_ARGS__))

static const tirc_compile_options only_parse = {sizeof only_parse, .target = "sm_80", .lazy = true};
