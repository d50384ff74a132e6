/* Any file is refused, or gives an array that is saved and read back unchanged. */
#include "fuzz.h"

#include "fatal.h"
#include "npy.h"

#include <string.h>

/* In place of the command's own, these free their memory and survive a refusal. */
static Ctx *context;

void refuse(const char *subject, const char *format, ...)
{
    fail(context, NO_LOC, "%s: %s", subject ? subject : "tirc", format);
}

void *allocate(size_t count, size_t size)
{
    return ctx_alloc(context, count, size);
}

typedef struct {
    Bytes file;
    DLDataType wanted;
    NpyArray array;
} Job;

static void decode(Ctx *cx, void *data)
{
    Job *job = data;
    Contents file = {ctx_alloc(cx, job->file.size + 1, 1), job->file.size};
    memcpy(file.at, job->file.at, file.size);
    job->array = decode_npy("input", file, job->wanted);
}

static Contents encoded(const NpyArray *array)
{
    return encode_npy(array->data, array->dtype, &array->layout);
}

static void save_and_read_again(Ctx *cx, void *data)
{
    const Job *job = data;
    if (!job->array.layout.bytes) /* its other extents may overflow in row-major order */
        return;
    Contents first = encoded(&job->array);
    Job again = {{first.at, first.size}, .wanted = job->wanted};
    decode(cx, &again);
    Contents second = encoded(&again.array);
    require(first.size == second.size && memcmp(first.at, second.at, first.size) == 0, "an array survives saving", "");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { CODE_E5M2 = 12 };
    static const DLDataType types[] = {{kDLFloat, 32, 1}, {kDLBfloat, 16, 1}, {CODE_E5M2, 8, 1}};
    Ctx cx = {0};
    context = &cx;
    for (int i = 0; i < COUNT_OF(types); i++) {
        Job job = {{(const char *)data, size}, .wanted = types[i]};
        if (survives(&cx, decode, &job))
            require(protect(&cx, save_and_read_again, &job), "a saved array is read", cx.error);
    }
    ctx_release(&cx);
    context = NULL;
    return 0;
}
