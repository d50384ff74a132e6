/* What the simulator has counted. */
#pragma once

#include <jansson.h>
#include <stdio.h>

/* The array from tirc_counts, as a table for each kernel. */
void print_counts(FILE *file, const json_t *kernels);
