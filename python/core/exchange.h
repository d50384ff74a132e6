/* What DLPack 1.x adds to the header of 0.6, which is the one that distributions carry. */
#pragma once

#include "core.h"

enum { KNOWN_MAJOR_VERSION = 1 };
/* Either flag means that a write would not reach the array. */
#define READ_ONLY_FLAG UINT64_C(1)
#define IS_COPIED_FLAG UINT64_C(2)

typedef struct VersionedTensor {
    uint32_t major, minor;
    void *owner;
    void (*release)(struct VersionedTensor *self);
    uint64_t flags;
    DLTensor tensor;
} VersionedTensor;

/* A type's `__dlpack_c_exchange_api__`. Its functions give 0, or -1 with an exception set. */
typedef struct ExchangeTable {
    uint32_t major, minor;
    const struct ExchangeTable *older;
    void *allocate;
    int (*export_array)(void *array, VersionedTensor **tensor);
    void *import_array, *view_array;
    int (*current_stream)(DLDeviceType type, int32_t device, void **stream);
} ExchangeTable;

static inline bool is_writable(const VersionedTensor *tensor)
{
    return !(tensor->flags & (READ_ONLY_FLAG | IS_COPIED_FLAG));
}

/* NULL with an exception if it is no capsule of DLPack. */
const DLTensor *capsule_tensor(PyObject *capsule, bool *writable);
/* NULL, with no exception, if the array's type has none of a known version. */
const ExchangeTable *exchange_table(PyObject *array);
