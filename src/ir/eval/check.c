/* Judges a device's results: all of them, or a sample. */
#include "base/integer.h"
#include "ir/eval/random.h"
#include "ir/eval/ranges.h"
#include "ir/eval/stages.h"
#include "ir/walk.h"

#include <string.h>

/* Work is counted in loop iterations, so that the same sample is taken on every machine. */
enum {
    WHOLE_WORK = 40 << 20,
    WHOLE_CELLS = 4 << 20,
    SAMPLE_WORK = 30 << 20,
    SAMPLE_CELLS = 8 << 20,
    PROBE_WORK = 64,
};

typedef struct {
    Storage *storage; /* the latest */
    int param;
    Tensor results;
} Output;

typedef struct Reference {
    Machine *m;
    VEC(Output) whole, outputs; /* those that are known whole, and those that are sampled */
    uint64_t random;
    Verdict verdict;
} Checker;

static double estimated_work(const Machine *m, Stmt s)
{
    double work = s->body ? estimated_work(m, s->body) : 0;
    for (int i = 0; s->kind == STMT_SEQ && i < s->seq.count; i++)
        work += estimated_work(m, s->seq.at[i]);
    if (s->kind == STMT_IF && s->branch.otherwise)
        work += estimated_work(m, s->branch.otherwise);
    if (s->kind == STMT_FOR && !s->loop.extent->is_data)
        work = (work + 1) * (double)interval_of(&m->plain.ranges, s->loop.extent).high;
    return work;
}

static bool is_small(const Machine *m)
{
    double work = estimated_work(m, m->plain.body), cells = 0;
    Buffers written = footprint(m->cx, m->plain.body).written;
    EACH (buffer, written)
        cells += (*buffer)->scope == SCOPE_GLOBAL ? (double)element_count(*buffer) : 0;
    return work <= WHOLE_WORK && fmin(work, cells) <= WHOLE_CELLS;
}

static const char *value_text(Ctx *cx, DType type, Value value)
{
    if (is_float(type))
        return format_text(cx, "%.*g", type.scalar == SCALAR_F64 ? 17 : 9, value.real);
    return is_signed(type) ? format_text(cx, "%lld", (long long)value.integer)
                           : format_text(cx, "%llu", (unsigned long long)value.integer);
}

static const char *describe(Ctx *cx, Buffer buffer, int64_t offset, Number expected, Value actual, bool is_written)
{
    int64_t indices[MAX_RANK] = {0};
    split_offset(buffer, offset, indices);
    const char *allowed = format_text(cx, "within %.3g", expected.error);
    if (!is_written)
        allowed = "as before, since the function does not write it";
    else if (expected.error == 0)
        allowed = "exactly";
    else if (is_float(buffer->type) && isinf(expected.value.real))
        allowed = format_text(cx, "or at least %.9g in magnitude", expected.error);
    const char *element = element_name(cx, buffer, indices), *found = value_text(cx, buffer->type, actual);
    return format_text(cx, "%s is %s, but should be %s %s", element, found,
                       value_text(cx, buffer->type, expected.value), allowed);
}

static bool was_written(const Storage *storage, int64_t offset)
{
    for (; storage; storage = storage->previous) {
        const Cell *cell = find_cell(&storage->pages, offset);
        if (cell && cell->written >= FIRST_STAMP)
            return true;
    }
    return false;
}

typedef struct {
    int64_t written, judged; /* of the elements that the function writes */
    double largest_error;    /* that is allowed in one of those */
} Coverage;

static void judge(Checker *self, Output output, int64_t offset, Coverage *coverage)
{
    const Storage *storage = output.storage;
    bool is_written = was_written(storage, offset);
    Number expected = is_written ? output_number(self->m, storage, find_cell(&storage->pages, offset), offset)
                                 : (Number){read_element(storage->tensor, offset), 0};
    coverage->written += is_written;
    if (is_unknown(expected))
        return;
    coverage->judged += is_written;
    if (!is_float(storage->format.type) || isfinite(expected.value.real))
        coverage->largest_error = fmax(coverage->largest_error, expected.error);
    Value actual = read_element(output.results, offset);
    double ratio = error_ratio(storage->format.type, expected, actual);
    Verdict *verdict = &self->verdict;
    verdict->checked++;
    verdict->worst_ratio = fmax(verdict->worst_ratio, ratio);
    if (ratio > 1 && verdict->wrong++ == 0)
        verdict->first_wrong = describe(self->m->cx, storage->tensor.buffer, offset, expected, actual, is_written);
}

/* Gives the largest error that was allowed. */
static double judge_output(Checker *self, Output output, bool is_sample)
{
    Buffer buffer = output.results.buffer;
    Coverage coverage = {0};
    const Pages *pages = &output.storage->pages;
    for (int64_t i = 0, count = is_sample ? cell_count(pages) : element_count(buffer); i < count; i++) {
        int64_t offset = i;
        if (!is_sample || nth_cell(pages, i, &offset)->written != NEVER)
            judge(self, output, offset, &coverage);
    }
    self->verdict.total += element_count(buffer);
    if (coverage.written && !coverage.judged)
        fail(self->m->cx, buffer->loc,
             CANNOT_JUDGE "on these inputs, rounding or overflow could give the elements of '%s' any value",
             buffer->name);
    return coverage.largest_error;
}

/* Each of the two may be off, and more so than any element of the sample. */
static void compare_output(Checker *self, Output output, char *accepted_data, double sampled_error)
{
    enum { MARGIN = 4, RUN = 1024 };
    Tensor accepted = {output.results.buffer, accepted_data, output.results.strides};
    const Format *format = &output.storage->format;
    int64_t count = element_count(accepted.buffer), size = element_bytes(format->type);
    for (int64_t offset = 0; offset < count && !self->verdict.wrong; offset++) {
        if (offset % RUN == 0 && !accepted.strides &&
            memcmp(accepted.data + offset * size, output.results.data + offset * size,
                   (size_t)(min_i64(RUN, count - offset) * size)) == 0) {
            offset += RUN - 1;
            continue;
        }
        Number expected = {read_element(accepted, offset), MARGIN * sampled_error};
        if (is_float(format->type))
            expected.error = isinf(expected.value.real)
                                 ? format->largest / 2
                                 : expected.error + MARGIN * format->unit * fabs(expected.value.real);
        Value actual = read_element(output.results, offset);
        if (error_ratio(format->type, expected, actual) > 1) {
            self->verdict.wrong++;
            self->verdict.first_wrong = describe(self->m->cx, accepted.buffer, offset, expected, actual, true);
        }
    }
}

static bool can_afford_more(const Machine *m)
{
    int64_t cells = 0;
    EACH (storage, m->storages)
        cells += (*storage)->produce ? cell_count(&(*storage)->pages) : 0;
    return m->work < SAMPLE_WORK && cells < SAMPLE_CELLS;
}

static void probe(Checker *self, Storage *storage, int64_t offset)
{
    self->m->work += PROBE_WORK;
    filled_cell(self->m->cx, storage, offset);
}

/* Its neighbors in memory cost little more. */
static void probe_page(Checker *self, Storage *storage, int64_t offset)
{
    int64_t first = offset - offset % PAGE_CELLS;
    int64_t end = min_i64(first + PAGE_CELLS, element_count(storage->tensor.buffer));
    probe(self, storage, offset);
    for (int64_t next = first; next < end && self->m->work < SAMPLE_WORK; next++)
        probe(self, storage, next);
}

/* Each index is at an end half of the time. */
static int64_t random_edge(Checker *self, Buffer buffer)
{
    int64_t offset = 0;
    EACH (size, buffer->shape) {
        int64_t extent = (*size)->integer;
        uint64_t bits = next_random(&self->random);
        offset = offset * extent + (bits & 1 ? (int64_t)((bits >> 1) % (uint64_t)extent) : bits & 2 ? extent - 1 : 0);
    }
    return offset;
}

/* Probes would miss a stage that writes a small part of a large output, so its tasks are also chosen directly. */
static void run_task_of_each_stage(Checker *self, Storage *latest, uint64_t task)
{
    for (Storage *storage = latest; storage; storage = storage->previous) {
        run_task(storage->producer, task);
        for (int64_t i = cell_count(&storage->pages) - 1, offset = 0; i >= 0; i--) {
            if (nth_cell(&storage->pages, i, &offset)->written >= FIRST_STAMP) {
                probe(self, latest, offset);
                break;
            }
        }
    }
}

static void take_sample(Checker *self)
{
    EACH (output, self->outputs) {
        probe(self, output->storage, element_count(output->results.buffer) - 1);
        probe(self, output->storage, 0);
        run_task_of_each_stage(self, output->storage, 0);
    }
    /* One random task is worth more than the budget, but not much more. */
    for (bool goes_on = self->outputs.count && self->m->work < (int64_t)SAMPLE_WORK * 4; goes_on;
         goes_on = can_afford_more(self->m)) {
        EACH (output, self->outputs) {
            run_task_of_each_stage(self, output->storage, next_random(&self->random));
            if (can_afford_more(self->m))
                probe_page(self, output->storage, random_edge(self, output->results.buffer));
        }
    }
}

const Reference *make_reference(Ctx *cx, const Func *func, Call before)
{
    Checker *self = NEW(cx, Checker);
    Machine *m = self->m = new_machine(cx, func, before, false);
    bool is_sample = !is_small(m) && split_into_stages(m);
    if (!is_sample)
        run_whole(m);
    Buffers written = footprint(cx, func->body).written;
    for (int i = 0; i < func->params.count; i++) {
        Buffer buffer = m->plain.params.at[i];
        if (!buffer || !element_count(buffer) || !has_buffer(written, func->params.at[i].buffer))
            continue;
        Output output = {map_get(&m->latest, buffer), i, {buffer, NULL, m->plain.strides.at[i]}};
        if (is_sample && output.storage->is_written)
            PUSH(cx, &self->outputs, output);
        else
            PUSH(cx, &self->whole, output);
    }
    take_sample(self);
    return self;
}

static Output with_results(Output output, void *const *results)
{
    output.results.data = results[output.param];
    return output;
}

Verdict judge_results(const Reference *reference, void *const *results, void *const *accepted)
{
    Checker self = *reference;
    EACH (output, self.whole)
        judge_output(&self, with_results(*output, results), false);
    EACH (output, self.outputs) {
        double largest_error = judge_output(&self, with_results(*output, results), true);
        if (accepted)
            compare_output(&self, with_results(*output, results), accepted[output->param], largest_error);
    }
    return self.verdict;
}

Verdict check_results(Ctx *cx, const Func *func, Call before, void *const *results)
{
    return judge_results(make_reference(cx, func, before), results, NULL);
}
