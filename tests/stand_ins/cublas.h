/* What the stand-ins for cuBLAS and cuBLASLt share. */
#pragma once

#include "stand_ins/machine.h"

enum { NOT_SUPPORTED = 15 };

void stand_in_start_runtime(void);

static inline int create_blas_handle(void **handle)
{
    stand_in_start_runtime();
    *handle = create_object(BLAS_OBJECT);
    return 0;
}

static inline int destroy_blas_object(void *object)
{
    destroy_object(object, BLAS_OBJECT);
    return 0;
}

static inline HostType host_type(int64_t type)
{
    static const int64_t numbers[] = {[HOST_F16] = 2, [HOST_BF16] = 14, [HOST_F32] = 0,
                                      [HOST_I8] = 3,  [HOST_I32] = 10,  [HOST_E4M3] = 28};
    for (HostType each = HOST_F16; each <= HOST_E4M3; each++)
        if (numbers[each] == type)
            return each;
    violation("the unknown type %ld", type);
}

static inline HostType input_type(int64_t a_type, int64_t b_type, int64_t compute_type)
{
    require(a_type == b_type && compute_type == (host_type(a_type) == HOST_I8 ? 72 : 68), "mixed types");
    return host_type(a_type);
}
