/* Compiles a decoder layer once, runs a prompt through it and then one token at a time, and checks every token against
 * plain C. It takes a GPU if there is one, else the simulator, for which the model is tiny.
 *
 *     build/examples/llama_layer examples/llama/layer.py [TARGET] */
#include "host.h"

#include <math.h>
#include <stdint.h>

enum { HIDDEN = 128, INNER = 192, KV_HEADS = 2, GROUP = 2, DIM = 32, QUERY_SIZE = KV_HEADS * GROUP * DIM };
enum { CAPACITY = 320, PROMPT = 37, TOKENS = 40 };

typedef _Float16 Half;

/* In the order of the function's parameters, after `x` and `start`. */
static struct {
    Half norms[2][HIDDEN];
    float rope[CAPACITY][2][DIM];
    Half wq[QUERY_SIZE][HIDDEN], wk[KV_HEADS * DIM][HIDDEN], wv[KV_HEADS * DIM][HIDDEN], wo[HIDDEN][QUERY_SIZE];
    uint32_t w_in[2 * INNER][HIDDEN / 8];
    Half s_in[2 * INNER][HIDDEN / 32];
    uint32_t w_out[HIDDEN][INNER / 8];
    Half s_out[HIDDEN][INNER / 32];
    Half k_cache[CAPACITY][KV_HEADS][DIM], v_cache[CAPACITY][KV_HEADS][DIM]; /* hidden values must be finite */
} model;
static Half inputs[TOKENS][HIDDEN], outputs[TOKENS][HIDDEN];

static uint32_t random_word(void)
{
    static uint64_t state;
    state = state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(state >> 32);
}

static void fill_halves(void *memory, size_t bytes, double middle, double reach)
{
    for (size_t i = 0; i < bytes / sizeof(Half); i++)
        ((Half *)memory)[i] = (Half)(middle + reach * (random_word() / 2147483648.0 - 1));
}

static void fill_words(void *memory, size_t bytes)
{
    for (size_t i = 0; i < bytes / sizeof(uint32_t); i++)
        ((uint32_t *)memory)[i] = random_word();
}

static void make_model(void)
{
    fill_halves(inputs, sizeof inputs, 0, 1);
    fill_halves(model.norms, sizeof model.norms, 1, 0.2);
    fill_halves(model.wq, sizeof model.wq, 0, 0.2);
    fill_halves(model.wk, sizeof model.wk, 0, 0.2);
    fill_halves(model.wv, sizeof model.wv, 0, 0.2);
    fill_halves(model.wo, sizeof model.wo, 0, 0.2);
    fill_words(model.w_in, sizeof model.w_in);
    fill_words(model.w_out, sizeof model.w_out);
    fill_halves(model.s_in, sizeof model.s_in, 0.02, 0.01);
    fill_halves(model.s_out, sizeof model.s_out, 0.02, 0.01);
    for (int position = 0; position < CAPACITY; position++) {
        for (int d = 0; d < DIM; d++) {
            double angle = position * pow(10000, -2.0 * (d % (DIM / 2)) / DIM);
            model.rope[position][0][d] = (float)cos(angle);
            model.rope[position][1][d] = (float)(d < DIM / 2 ? -sin(angle) : sin(angle));
        }
    }
}

/* The layer on the device ------------------------------------------------------------------------------------------ */

static tirc_arg upload(tirc_device *device, const void *host, size_t bytes)
{
    return tirc_pointer(uploaded(device, host, bytes));
}

static void run_layer(tirc_device *device, const tirc_executable *layer)
{
#define UPLOAD(array) upload(device, array, sizeof(array))
    int32_t start = 0;
    tirc_arg args[] = {UPLOAD(inputs),        upload(device, &start, sizeof start),
                       UPLOAD(model.norms),   UPLOAD(model.rope),
                       UPLOAD(model.wq),      UPLOAD(model.wk),
                       UPLOAD(model.wv),      UPLOAD(model.wo),
                       UPLOAD(model.w_in),    UPLOAD(model.s_in),
                       UPLOAD(model.w_out),   UPLOAD(model.s_out),
                       UPLOAD(model.k_cache), UPLOAD(model.v_cache),
                       UPLOAD(outputs)};
    size_t count = sizeof args / sizeof *args;
    for (int tokens = PROMPT; start < TOKENS; start += tokens, tokens = 1) {
        size_t bytes = (size_t)tokens * sizeof inputs[0];
        check(tirc_upload(device, args[0].pointer, inputs[start], bytes, &error));
        check(tirc_upload(device, args[1].pointer, &start, sizeof start, &error));
        tirc_setting sizes[] = {{"tokens", tirc_int(tokens)}, {"capacity", tirc_int(CAPACITY)}};
        tirc_call call = {sizeof call, .args = args, .arg_count = count, .settings = sizes, .setting_count = 2};
        check(tirc_launch(layer, &call, &error));
        check(tirc_synchronize(device, call.stream, &error));
        check(tirc_download(device, outputs[start], args[count - 1].pointer, bytes, &error));
    }
    for (size_t i = 0; i < count; i++)
        tirc_deallocate(device, args[i].pointer);
}

/* The layer in C, a token at a time -------------------------------------------------------------------------------- */

static void normalize(const double *x, const Half *weights, double *normed)
{
    double squares = 0;
    for (int c = 0; c < HIDDEN; c++)
        squares += x[c] * x[c];
    for (int c = 0; c < HIDDEN; c++)
        normed[c] = x[c] / sqrt(squares / HIDDEN + 1e-5) * weights[c];
}

static double dot(const double *x, const Half *weights, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i] * weights[i];
    return sum;
}

static double dot_int4(const double *x, const uint32_t *codes, const Half *scales, int count)
{
    double sum = 0;
    for (int i = 0; i < count; i++)
        sum += x[i] * ((int)(codes[i / 8] >> i % 8 * 4 & 15) - 8) * scales[i / 32];
    return sum;
}

static double turned(const double *normed, Half (*head)[HIDDEN], int position, int d)
{
    return dot(normed, head[d], HIDDEN) * model.rope[position][0][d] +
           dot(normed, head[(d + DIM / 2) % DIM], HIDDEN) * model.rope[position][1][d];
}

static void attend(const double *normed, int position, int head, double *mix)
{
    double query[DIM], mass = 0;
    for (int d = 0; d < DIM; d++)
        query[d] = turned(normed, &model.wq[(size_t)head * DIM], position, d);
    for (int j = 0; j <= position; j++) {
        double weight = exp(dot(query, model.k_cache[j][head / GROUP], DIM) / sqrt(DIM));
        mass += weight;
        for (int d = 0; d < DIM; d++)
            mix[d] += weight * model.v_cache[j][head / GROUP][d];
    }
    for (int d = 0; d < DIM; d++)
        mix[d] /= mass;
}

static void reference(int position, double *x)
{
    double normed[HIDDEN], heads[QUERY_SIZE] = {0}, both[2 * INNER], gated[INNER];
    for (int c = 0; c < HIDDEN; c++)
        x[c] = inputs[position][c];
    normalize(x, model.norms[0], normed);
    for (int i = 0; i < KV_HEADS * DIM; i++) {
        model.k_cache[position][i / DIM][i % DIM] = (Half)turned(normed, &model.wk[i - i % DIM], position, i % DIM);
        model.v_cache[position][i / DIM][i % DIM] = (Half)dot(normed, model.wv[i], HIDDEN);
    }
    for (int head = 0; head < KV_HEADS * GROUP; head++)
        attend(normed, position, head, &heads[(size_t)head * DIM]);
    for (int c = 0; c < HIDDEN; c++)
        x[c] += dot(heads, model.wo[c], QUERY_SIZE);
    normalize(x, model.norms[1], normed);
    for (int i = 0; i < 2 * INNER; i++)
        both[i] = dot_int4(normed, model.w_in[i], model.s_in[i], HIDDEN);
    for (size_t i = 0; i < INNER; i++)
        gated[i] = both[2 * i] / (1 + exp(-both[2 * i])) * both[2 * i + 1];
    for (int c = 0; c < HIDDEN; c++)
        x[c] += dot_int4(gated, model.w_out[c], model.s_out[c], INNER);
}

static int count_wrong(void)
{
    int wrong = 0;
    for (int position = 0; position < TOKENS; position++) {
        double expected[HIDDEN];
        reference(position, expected);
        for (int c = 0; c < HIDDEN; c++)
            wrong += !(fabs(outputs[position][c] - expected[c]) <= 0.01); /* they are about 1, in float16 */
    }
    return wrong;
}

int main(int argc, char **argv)
{
    if (argc != 2 && argc != 3) {
        fputs("usage: llama_layer examples/llama/layer.py [TARGET]\n", stderr);
        return 2;
    }
    tirc_device *device = NULL;
    tirc_device_options simulator = {sizeof simulator, .kind = TIRC_DEVICE_SIM};
    check(tirc_device_open(argc == 3 ? &simulator : NULL, &device, &error));
    const tirc_device_info *info = tirc_device_describe(device);
    tirc_setting sizes[] = {{"hidden", tirc_int(HIDDEN)},
                            {"inner", tirc_int(INNER)},
                            {"kv_heads", tirc_int(KV_HEADS)},
                            {"group", tirc_int(GROUP)},
                            {"dim", tirc_int(DIM)}};
    tirc_compile_options options = {sizeof options, .file = argv[1], .target = argc == 3 ? argv[2] : info->target,
                                    .constants = sizes, .constant_count = sizeof sizes / sizeof *sizes};
    tirc_module *module = compile_file(&options);
    tirc_executable *layer = NULL;
    check(tirc_load(module, device, &layer, &error));

    make_model();
    run_layer(device, layer);
    int wrong = count_wrong();
    printf("a prompt of %d tokens and %d more, for %s on %s: %d of %d elements are wrong\n", PROMPT, TOKENS - PROMPT,
           options.target, info->description, wrong, TOKENS * HIDDEN);

    tirc_executable_free(layer);
    tirc_module_free(module);
    tirc_device_close(device);
    return wrong ? EXIT_FAILURE : EXIT_SUCCESS;
}
