/* The steps that touch memory, and the watch for threads that depend on one another. */
#include "ir/eval/machine.h"

#include <string.h>

void run_index(Machine *m, const Step *step)
{
    (void)m;
    step->out->value.integer = offset_of(step);
}

static Number inexact_index(const Step *step)
{
    EACH (index, step->access->indices) {
        if (index->outer->error != 0)
            return *index->outer;
        if (index->inner->error != 0)
            return *index->inner;
    }
    return (Number){0};
}

static void check_bounds(const Machine *m, const Step *step, const char *verb)
{
    if (m->at.doubt.error != 0)
        return;
    Buffer buffer = step->storage->tensor.buffer;
    int64_t indices[MAX_RANK] = {0}, shape[MAX_RANK] = {0};
    for (int d = 0; d < buffer->shape.count; d++) {
        indices[d] = index_value(step->access->indices.at[d]);
        shape[d] = buffer->shape.at[d]->integer;
    }
    const char *element = element_name(m->cx, buffer, indices);
    fail(m->cx, step->access->loc, "%s is %s out of bounds: the shape is %s", element, verb,
         element_name(m->cx, buffer, shape) + strlen(buffer->name));
}

__attribute__((cold, noinline)) static void load_badly(const Machine *m, const Step *step)
{
    Number index = inexact_index(step);
    if (index.error == 0)
        check_bounds(m, step, "read");
    *step->out = is_unwritten(index) ? index : UNKNOWN;
}

__attribute__((cold, noinline)) static void store_badly(const Machine *m, const Step *step)
{
    Number index = inexact_index(step);
    if (is_unwritten(index))
        fail_unwritten(m, index, step->access->loc, "the place of this store");
    if (index.error != 0)
        fail(m->cx, step->access->loc, CANNOT_JUDGE "the place of this store depends on rounding");
    check_bounds(m, step, "written");
}

/* The thread loop in which another thread made the stamp, or -1. */
static int other_thread_level(const Machine *m, Stamp stamp)
{
    for (int level = 0; level < m->at.depth; level++)
        if (stamp >= m->at.levels[level].loop && stamp < m->at.levels[level].iteration)
            return level;
    return -1;
}

static int unreduced_level(const Machine *m, const Step *step, Stamp stamp)
{
    int level = other_thread_level(m, stamp);
    return level >= 0 && !(step->access->reduced_levels >> level & 1) ? level : -1;
}

static _Noreturn void fail_exchange(const Machine *m, const Step *step)
{
    fail(m->cx, step->access->loc,
         CANNOT_JUDGE "threads pass values through '%s' within one thread loop, which has no serial "
                      "meaning",
         step->storage->tensor.buffer->name);
}

/* Whether several threads wrote the cell in a loop that has ended. */
static bool has_past_rival(const Machine *m, const WideCell *wide)
{
    return wide->rival_stamp != NEVER && other_thread_level(m, wide->rival_stamp) < 0;
}

static void watch_read(const Machine *m, const Step *step, Cell *cell)
{
    const WideCell *wide = (const WideCell *)cell;
    if (step->storage->has_rivals && has_past_rival(m, wide) &&
        (wide->rivals_differ || wide->rival.integer != cell->number.value.integer))
        fail(m->cx, step->access->loc, CANNOT_JUDGE PER_THREAD_REASON, step->storage->tensor.buffer->name);
    if (cell->written >= m->at.own_since)
        return;
    if (unreduced_level(m, step, cell->written) >= 0)
        fail_exchange(m, step);
    if (other_thread_level(m, cell->read) < 0)
        cell->read = m->clock;
}

static void watch_write(const Machine *m, const Step *step, Cell *cell, Value value)
{
    int level = unreduced_level(m, step, cell->read);
    if (level >= 0 && cell->written < m->at.levels[level].loop && value.integer != cell->number.value.integer)
        fail_exchange(m, step);
    if (!step->storage->has_rivals)
        return;
    WideCell *wide = (WideCell *)cell;
    if (has_past_rival(m, wide)) {
        wide->rival_stamp = NEVER;
        wide->rivals_differ = false;
    }
    if (unreduced_level(m, step, cell->written) >= 0) {
        wide->rivals_differ |= wide->rival_stamp != NEVER && wide->rival.integer != cell->number.value.integer;
        wide->rival = cell->number.value;
        wide->rival_stamp = cell->written;
    }
}

static inline bool needs_watching(const Machine *m, const Step *step, const Cell *cell)
{
    return step->is_watched && (cell->written < m->at.own_since || step->storage->has_rivals);
}

/* NULL after a bad index. */
__attribute__((always_inline)) static inline Cell *read_cell(Machine *m, const Step *step)
{
    int64_t offset = offset_of(step);
    if (offset < 0)
        return NULL;
    Cell *cell = filled_cell(m->cx, step->storage, offset);
    if (needs_watching(m, step, cell))
        watch_read(m, step, cell);
    return cell;
}

void load_cell(Machine *m, const Step *step)
{
    const Cell *cell = read_cell(m, step);
    if (cell)
        *step->out = cell_number(step->storage, cell);
    else
        load_badly(m, step);
}

void load_partial_sum(Machine *m, const Step *step)
{
    const WideCell *wide = (const WideCell *)read_cell(m, step);
    step->out[1].value.real = 0;
    if (!wide) {
        load_badly(m, step);
        return;
    }
    step->out[0] = wide->cell.number;
    if (wide->tally.count != 0) {
        step->out[0].error +=
            step->format->unit * rounding_drift(step->format, wide->cell.number.value.real, &wide->tally);
        step->out[1].value.real = rounded_squares(&wide->tally);
    }
}

/* `value` is in terms of `element`, of the C type `Element`. */
#define TENSOR_LOAD(name, Element, value)                                                       \
    static void name(Machine *m, const Step *step)                                              \
    {                                                                                           \
        int64_t offset = offset_of(step);                                                       \
        if (offset < 0) {                                                                       \
            load_badly(m, step);                                                                \
            return;                                                                             \
        }                                                                                       \
        Element element;                                                                        \
        memcpy(&element, step->storage->tensor.data + offset * sizeof element, sizeof element); \
        *step->out = (Number){value, 0};                                                        \
    }

TENSOR_LOAD(load_byte, uint8_t, step->decoded[element])
TENSOR_LOAD(load_half_word, uint16_t, step->decoded[element])
TENSOR_LOAD(load_float, float, {.real = element})
TENSOR_LOAD(load_int, int32_t, {.integer = element})
TENSOR_LOAD(load_unsigned, uint32_t, {.integer = element})
TENSOR_LOAD(load_double_word, Value, element)

static void load_strided(Machine *m, const Step *step)
{
    int64_t offset = offset_of(step);
    if (offset < 0)
        load_badly(m, step);
    else
        *step->out = (Number){read_element(step->storage->tensor, offset), 0};
}

static const Value *decoding_table(Machine *m, DType type)
{
    if (!m->decoded[type.scalar]) {
        int count = 1 << (8 * element_bytes(type));
        Value *table = NEW_ARRAY(m->cx, Value, count);
        for (int bits = 0; bits < count; bits++)
            table[bits] = value_from_bits(type, (uint64_t)bits);
        m->decoded[type.scalar] = table;
    }
    return m->decoded[type.scalar];
}

Run *load_step(Machine *m, Step *step)
{
    const Storage *storage = step->storage;
    DType type = storage->format.type;
    if (storage->is_written || !storage->tensor.data)
        return load_cell;
    if (storage->tensor.strides)
        return load_strided;
    switch (element_bytes(type)) {
    case 8: return load_double_word;
    case 4: return is_float(type) ? load_float : is_signed(type) ? load_int : load_unsigned;
    default: step->decoded = decoding_table(m, type); return element_bytes(type) == 1 ? load_byte : load_half_word;
    }
}

static inline void store_cell(const Machine *m, const Step *step, Cell *cell, Number x)
{
    if (needs_watching(m, step, cell))
        watch_write(m, step, cell, x.value);
    cell->number = m->at.doubt.error == 0 ? x : m->at.doubt;
    cell->written = m->clock;
    if (step->storage->is_summed)
        ((WideCell *)cell)->tally.count = 0;
}

void run_store(Machine *m, const Step *step)
{
    int64_t offset = offset_of(step);
    if (offset < 0)
        store_badly(m, step);
    else
        store_cell(m, step, cell_at(m->cx, &step->storage->pages, offset), *step->in[1]);
}

/* In another order, a float8 sum that saturates loses other terms, a wider one at the end of its range may overflow,
 * and an infinity may meet an overflow of the other sign. An infinite factor that is taken out of the sum no longer
 * meets zeros or both signs. */
static bool depends_on_order(const Format *format, Number before, Number term, Number sum)
{
    enum { MANY_TERMS = 1 << 10 };
    double a = before.value.real, b = term.value.real, smaller = fmin(fabs(a), fabs(b));
    if (element_bytes(format->type) == 1 || isfinite(sum.value.real))
        return fabs(sum.value.real) + sum.error >= format->largest;
    if (isnan(sum.value.real))
        return isinf(a) || isinf(b);
    return isinf(sum.value.real) && a * b < 0 && smaller > format->largest / MANY_TERMS;
}

__attribute__((noinline)) static void accumulate_slowly(Machine *m, const Step *step, Cell *cell)
{
    Number before = cell_number(step->storage, cell), sum;
    apply_to_numbers(OP_ADD, step->format, false, (Number[]){before, *step->in[1]}, &sum);
    store_cell(m, step, cell, depends_on_order(step->format, before, *step->in[1], sum) ? UNKNOWN : sum);
}

void run_accumulate(Machine *m, const Step *step)
{
    Cell *cell = read_cell(m, step);
    if (!cell) {
        store_badly(m, step);
        return;
    }
    if (needs_watching(m, step, cell))
        watch_write(m, step, cell, (Value){.real = cell->number.value.real + step->in[1]->value.real});
    cell->written = m->clock;
    Tally *tally = &((WideCell *)cell)->tally;
    if (m->at.doubt.error == 0 && add_term(step->format, &cell->number, tally, *step->in[1]))
        tally->partial_squares += step->in[2]->value.real;
    else
        accumulate_slowly(m, step, cell);
}

void run_update(Machine *m, const Step *step)
{
    Cell *cell = read_cell(m, step);
    if (!cell) {
        store_badly(m, step);
        return;
    }
    *step->out = cell->number;
    step->addition->run(m, step->addition);
    store_cell(m, step, cell, *step->addition->out);
}

void run_allocate(Machine *m, const Step *step)
{
    clear_pages(m->cx, &step->storage->pages);
}
