/* Each returns the exit status, unless it stops the command itself. */
#pragma once

#include "options.h"

int run_command(const Options *options);
int bench_command(const Options *options);
int tune_command(const Options *options);
int explain_command(const Options *options);
