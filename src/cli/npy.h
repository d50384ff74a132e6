/* NumPy's .npy files. Failures stop the command. */
#pragma once

#include "files.h"

#include <tirc/tirc.h>

typedef struct {
    Contents file;
    const char *data; /* within the file, in the host's byte order */
    DLDataType dtype;
    tirc_layout layout;
} NpyArray;

/* `file` is from read_file, and goes to the array. If NumPy lacks the type that is `wanted`, raw or unsigned elements
 * of its size count as that type. */
NpyArray decode_npy(const char *path, Contents file, DLDataType wanted);
Contents encode_npy(const void *data, DLDataType dtype, const tirc_layout *layout);

/* Between two layouts of one shape. */
void copy_elements(void *to, const tirc_layout *to_layout, const void *from, const tirc_layout *from_layout,
                   size_t element_bytes);
