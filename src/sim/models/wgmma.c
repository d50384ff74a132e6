/* Each warp computes its 16 rows at once. The clocks and the tickets keep the instruction in flight until its wait. */
#include "sim/models/wgmma.h"

#include "base/integer.h"
#include "sim/clocks.h"
#include "sim/memory.h"
#include "sim/models/matrix.h"

enum { ROWS = 16, K_BYTES = 32, CHUNK_BYTES = 16, CORE_ROWS = 8, SLAB_COLUMNS = 32, LANES = 32 };

typedef struct {
    uint64_t start, leading, stride;
    uint32_t swizzle_bytes;
} Descriptor;

static Descriptor read_descriptor(Warp *warp, const Site *site, int word)
{
    uint64_t bits = operand_pointer(warp->lanes, word);
    for (const Thread *lane = warp->lanes; lane < warp->lanes + LANES; lane++)
        if (operand_pointer(lane, word) != bits)
            stop(lane->block, lane->index, site->line, "gives a wgmma another descriptor than lane 0 does");
    if (bits >> 49 & 7)
        stop(warp->lanes->block, warp_actor(warp), site->line,
             "gives a wgmma a descriptor with a base offset, which the simulator does not model");
    warp->wgmma.digest = (warp->wgmma.digest + bits + 1) * 0x9e3779b97f4a7c15;
    static const uint32_t spans[] = {0, 128, 64, 32};
    return (Descriptor){(bits & 0x3fff) << 4, (bits >> 16 & 0x3fff) << 4, (bits >> 32 & 0x3fff) << 4,
                        spans[bits >> 62]};
}

/* `row` runs across the contiguous axis, and `byte` along it. For a transposed matrix, that axis is M or N. */
static uint64_t chunk_address(Descriptor at, bool is_transposed, uint64_t row, uint64_t byte)
{
    uint64_t span = at.swizzle_bytes ? at.swizzle_bytes : CHUNK_BYTES;
    bool are_swapped = is_transposed && !at.swizzle_bytes;
    uint64_t down = are_swapped ? at.leading : at.stride, along = are_swapped ? at.stride : at.leading;
    uint64_t address = at.start + row / CORE_ROWS * down + row % CORE_ROWS * span + (byte & (span - 1));
    return swizzled(address + (byte >> __builtin_ctzll(span)) * along, at.swizzle_bytes);
}

/* Reads some bytes of a row, in as few accesses as the swizzle leaves it in aligned pieces. */
static void read_row(Warp *warp, const Site *site, Descriptor at, bool is_transposed, int row, int first, int bytes,
                     uint8_t *to)
{
    const Groups *groups = &warp->wgmma.groups;
    uint64_t sizes = at.start | at.leading | at.stride | (uint64_t)(first | bytes) |
                     (at.swizzle_bytes ? at.swizzle_bytes : CHUNK_BYTES);
    uint64_t piece = sizes & -sizes;
    for (uint64_t done = 0; done < (uint64_t)bytes; done += piece) {
        uint64_t address = chunk_address(at, is_transposed, row, first + done), twist = address & (piece - 1);
        const char *from = engine_memory(warp->lanes, warp_actor(warp), site->pointers, address - twist, piece,
                                         (EngineTime){groups->slot, groups->committed});
        for (uint64_t chunk = 0; chunk < piece; chunk += CHUNK_BYTES)
            memcpy(to + done + chunk, from + (chunk ^ twist), CHUNK_BYTES);
    }
}

/* Puts `count` rows of A, or columns of B, end to end. */
static void read_factor(Warp *warp, const Site *site, Descriptor at, bool is_transposed, int first, int count,
                        Matrix *to)
{
    enum { HALF_BYTES = 2, K = K_BYTES / HALF_BYTES };
    if (!is_transposed) {
        at.leading = at.swizzle_bytes ? 0 : at.leading; /* a row then lies within one span */
        for (int i = 0; i < count; i++)
            read_row(warp, site, at, false, first + i, 0, K_BYTES, &to->bytes[(ptrdiff_t)i * K_BYTES]);
        return;
    }
    uint16_t rows[K][SLAB_COLUMNS] = {0};
    for (int k = 0; k < K; k++)
        read_row(warp, site, at, true, k, first * HALF_BYTES, count * HALF_BYTES, (uint8_t *)rows[k]);
    for (int i = 0; i < count; i++)
        for (int k = 0; k < K; k++)
            to->halves[i * K + k] = rows[k][i];
}

/* Gives the warp's rows of A as columns. */
static void read_a(Warp *warp, const Site *site, int k, Matrix *columns)
{
    const Wgmma *form = site->model.form;
    Matrix narrow, rows;
    if (form->has_a_in_registers) {
        for (int lane = 0; lane < LANES; lane++)
            for (int word = 0; word < 4; word++)
                narrow.words[(lane / 4 + word % 2 * 8) * 8 + word / 2 * 4 + lane % 4] =
                    operand_word(&warp->lanes[lane], WGMMA_A + word);
    } else {
        int first = (int)(warp - warp->lanes->block->warps) % WARPGROUP_WARPS * ROWS;
        read_factor(warp, site, read_descriptor(warp, site, WGMMA_A), form->a.is_transposed, first, ROWS, &narrow);
    }
    widen_matrix(&rows, &narrow, form->a.type, ROWS * k);
    float sign = form->a.is_negated == form->b.is_negated ? 1 : -1;
    for (int row = 0; row < ROWS; row++)
        for (int step = 0; step < k; step++)
            columns->floats[step * ROWS + row] = sign * rows.floats[row * k + step];
}

typedef float Floats4 __attribute__((vector_size(16), aligned(1), may_alias));
typedef int32_t Ints4 __attribute__((vector_size(16), aligned(1), may_alias));
typedef uint32_t Words4 __attribute__((vector_size(16), aligned(1), may_alias));

/* Of each eight columns, a lane has two neighbours in one row, and the two that are eight rows below. */
static void add_columns(Warp *warp, const Wgmma *form, const Matrix *product, int first, int count)
{
    for (int lane = 0; lane < LANES; lane++) {
        const Thread *thread = &warp->lanes[lane];
        Floats4 *sums = (Floats4 *)global_memory(operand_pointer(thread, WGMMA_SUMS)) + first / 8;
        bool keeps = operand_word(thread, WGMMA_KEEPS_SUMS);
        for (int column = 0; column < count; column += 8, sums++) {
            const float *at = &product->floats[(column + lane % 4 * 2) * ROWS + lane / 4];
            Floats4 more = {at[0], at[ROWS], at[8], at[ROWS + 8]}, old = {0};
            if (keeps)
                old = *sums;
            if (form->has_integers)
                *sums = (Floats4)((Words4)old + (Words4) __builtin_convertvector(more, Ints4));
            else
                *sums = old + more;
        }
    }
}

static void run_wgmma(Warp *warp, const Site *site)
{
    const Wgmma *form = site->model.form;
    bool is_chained = operand_word(warp->lanes, WGMMA_TICKET) && !form->has_a_in_registers;
    if (!warp->wgmma.is_fenced && !is_chained)
        stop(warp->lanes->block, warp_actor(warp), site->line,
             "gives a wgmma registers with no wgmma.fence before it, since its start or its last wait");
    Groups *groups = &warp->wgmma.groups;
    if (!groups->slot)
        groups->slot = new_engine(warp->lanes, warp_actor(warp), site);
    warp->wgmma.last = site;
    int k = K_BYTES / element_bytes((DType){form->a.type, 1});
    Matrix a, narrow, b, product;
    read_a(warp, site, k, &a);
    Descriptor at = read_descriptor(warp, site, WGMMA_B);
    for (int first = 0; first < form->n; first += SLAB_COLUMNS) {
        int columns = (int)min_i64(SLAB_COLUMNS, form->n - first);
        read_factor(warp, site, at, form->b.is_transposed, first, columns, &narrow);
        widen_matrix(&b, &narrow, form->b.type, columns * k);
        multiply_matrices(&product, &b, &a, columns, ROWS, k);
        add_columns(warp, form, &product, first, columns);
    }
    EACH_LANE (lane, warp->here)
        set_result_word(&warp->lanes[lane], 0, groups->committed + 1);
    count(warp->lanes->block, site->counter, COUNT_MATRIX_INSTRUCTIONS, 1);
}

Model wgmma_model(const Wgmma *form)
{
    static const Access reads[] = {{.space = SPACE_SHARED,
                                    .bytes = CHUNK_BYTES,
                                    .alignment = CHUNK_BYTES,
                                    .proxy = PROXY_ASYNC,
                                    .title = "a wgmma"},
                                   {0}};
    return (Model){.title = "a wgmma",
                   .form = form,
                   .needs = needs_whole_warp,
                   .run_together = run_wgmma,
                   .pointers = reads,
                   .needs_clocks = true};
}

void sim_use_ticket(Thread *thread, const Site *site, uint32_t ticket)
{
    if (ticket > thread->warp->wgmma.completed)
        stop(thread->block, thread->index, site->line, "uses an accumulator of a wgmma that is still in flight");
}

static void fence(Warp *warp, const Site *site)
{
    (void)site;
    warp->wgmma.is_fenced = true;
}

static void commit_group(Warp *warp, const Site *site)
{
    (void)site;
    warp->wgmma.groups.committed++;
}

static void wait_group(Warp *warp, const Site *site)
{
    (void)site;
    const Groups *groups = &warp->wgmma.groups;
    warp->wgmma.is_fenced = false;
    warp->wgmma.completed =
        (uint32_t)max_i64(warp->wgmma.completed, (int64_t)groups->committed - operand_word(warp->lanes, 0));
    if (groups->slot)
        learn_together(warp, groups->slot, warp->wgmma.completed);
}

#define ROW(function)                                                                          \
    {                                                                                          \
        "nvvm.wgmma." #function ".sync.aligned", HAS_WGMMA,                                    \
        {                                                                                      \
            .title = "wgmma." #function, .needs = needs_whole_warp, .run_together = (function) \
        }                                                                                      \
    }

const ModelRow wgmma_models[] = {ROW(fence), ROW(commit_group), ROW(wait_group), {0}};
