#include "stand_ins/cublas.h"

#include <string.h>

/* The fields of a layout, of an operation and of a preference. */
enum { TYPE, ROWS, COLUMNS, LD };
enum { COMPUTE_TYPE, SCALE_TYPE, OP_A, OP_B };
enum { MAX_WORKSPACE };

typedef struct {
    uint64_t algorithm[8];
    size_t workspace_bytes;
    int status;
    float waves;
    int reserved[4];
} Heuristic;

/* The best is not the first, and one that is offered does not run. */
static const uint64_t algorithm_milliseconds[] = {7, 0, 4, 5};

static int64_t *fields(const void *object)
{
    return live_object(object, BLAS_OBJECT)->fields;
}

static int create(void **out, int64_t first, int64_t second, int64_t third, int64_t fourth)
{
    create_blas_handle(out);
    memcpy(fields(*out), (int64_t[]){first, second, third, fourth}, sizeof(int64_t[4]));
    return 0;
}

#define DESTRUCTOR(name)                    \
    int name(void *object)                  \
    {                                       \
        return destroy_blas_object(object); \
    }
DESTRUCTOR(cublasLtDestroy)
DESTRUCTOR(cublasLtMatrixLayoutDestroy)
DESTRUCTOR(cublasLtMatmulDescDestroy)
DESTRUCTOR(cublasLtMatmulPreferenceDestroy)

int cublasLtCreate(void **handle)
{
    return create_blas_handle(handle);
}

int cublasLtMatmulPreferenceCreate(void **preference)
{
    return create(preference, 0, 0, 0, 0);
}

int cublasLtMatrixLayoutCreate(void **layout, int type, uint64_t rows, uint64_t columns, int64_t ld)
{
    return create(layout, type, (int64_t)rows, (int64_t)columns, ld);
}

int cublasLtMatmulDescCreate(void **operation, int compute_type, int scale_type)
{
    return create(operation, compute_type, scale_type, 0, 0);
}

int cublasLtMatmulDescSetAttribute(void *operation, int attribute, const void *value, size_t size)
{
    require((attribute == 3 || attribute == 4) && size == sizeof(int32_t), "attribute %d", attribute);
    fields(operation)[attribute == 3 ? OP_A : OP_B] = *(const int32_t *)value;
    return 0;
}

int cublasLtMatmulPreferenceSetAttribute(void *preference, int attribute, const void *value, size_t size)
{
    require(attribute == 1 && size == sizeof(uint64_t), "preference %d", attribute);
    fields(preference)[MAX_WORKSPACE] = *(const int64_t *)value;
    return 0;
}

int cublasLtMatmulAlgoGetHeuristic(void *handle, void *operation, void *a, void *b, void *c, void *d, void *preference,
                                   int wanted, Heuristic *results, int *count)
{
    const void *objects[] = {handle, operation, a, b, c, d};
    for (size_t i = 0; i < sizeof(objects) / sizeof(objects[0]); i++)
        fields(objects[i]);
    for (*count = 0; *count < wanted && *count < 4; ++*count)
        results[*count] = (Heuristic){.algorithm = {algorithm_milliseconds[*count]},
                                      .workspace_bytes = (size_t)fields(preference)[MAX_WORKSPACE]};
    return 0;
}

int cublasLtMatmul(void *handle, void *operation, const void *alpha, const void *a, void *a_layout, const void *b,
                   void *b_layout, const void *beta, const void *c, void *c_layout, void *d, void *d_layout,
                   const uint64_t *algorithm, void *workspace, size_t workspace_bytes, void *stream)
{
    fields(handle);
    device_bytes(workspace, workspace_bytes);
    const int64_t *op = fields(operation), *left = fields(a_layout), *right = fields(b_layout), *out = fields(d_layout);
    require(c == d && c_layout == d_layout && !stream, "the stand-in works in place, on the default stream");
    require(host_type(op[SCALE_TYPE]) == (host_type(out[TYPE]) == HOST_I32 ? HOST_I32 : HOST_F32),
            "the scale type is not the accumulator's");
    int64_t m = out[ROWS], n = out[COLUMNS], k = left[op[OP_A] ? ROWS : COLUMNS];
    require(left[op[OP_A] ? COLUMNS : ROWS] == m && right[op[OP_B] ? COLUMNS : ROWS] == k &&
                right[op[OP_B] ? ROWS : COLUMNS] == n,
            "the layouts do not agree");
    HostType input = input_type(left[TYPE], right[TYPE], op[COMPUTE_TYPE]);
    if (*algorithm == 0 || (input == HOST_E4M3 && (!op[OP_A] || op[OP_B])))
        return NOT_SUPPORTED;
    host_gemm("peer",
              (HostGemm){input, host_type(out[TYPE]), op[OP_A], op[OP_B], m, n, k, left[LD], right[LD], out[LD], a, b,
                         alpha, beta, d},
              (double)*algorithm);
    return 0;
}
