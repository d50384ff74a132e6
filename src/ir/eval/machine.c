#include "ir/eval/machine.h"

#include "ir/walk.h"

bool keeps_tally(const Machine *m, DType type)
{
    return is_float(type) && !m->is_exact;
}

Expr added_term(const Machine *m, Stmt s)
{
    Ctx *cx = m->cx;
    Expr value = s->store.value;
    Expr element = load(cx, s->store.buffer, s->store.indices);
    switch (value->op) {
    case OP_ADD: return value->args[0] == element ? value->args[1] : value->args[1] == element ? value->args[0] : NULL;
    case OP_SUB: return value->args[0] == element && keeps_tally(m, value->type) ? mul(cx, value->args[1], -1) : NULL;
    case OP_FMA:
        return value->args[2] == element && keeps_tally(m, value->type) ? mul(cx, value->args[0], value->args[1])
                                                                        : NULL;
    default: return NULL;
    }
}

typedef struct {
    Rewriter rw;
    const Machine *m;
    Storage *storage;
    Exprs threads;
} StoreSurvey;

static Stmt survey_stores(Rewriter *rw, Stmt s)
{
    StoreSurvey *self = (StoreSurvey *)rw;
    Storage *storage = self->storage;
    if (s->kind == STMT_STORE && s->store.buffer == storage->tensor.buffer) {
        storage->is_written = true;
        storage->is_summed |= keeps_tally(self->m, storage->format.type) && added_term(self->m, s);
        EACH (thread, self->threads)
            storage->has_rivals |= is_private(s->store.buffer) && find_expr(s->store.indices, *thread) < 0;
    }
    if (is_thread_loop(s))
        PUSH(rw->cx, &self->threads, s->loop.var);
    rewrite_children(rw, s);
    self->threads.count -= is_thread_loop(s);
    return s;
}

Storage *add_storage(Machine *m, Buffer buffer, Stmt writer)
{
    Storage *storage = NEW(m->cx, Storage), *previous = map_get(&m->latest, buffer);
    *storage = (Storage){.tensor = previous ? previous->tensor : (Tensor){.buffer = buffer},
                         .number = m->storages.count,
                         .format = m->formats[buffer->type.scalar],
                         .previous = previous && previous->is_written ? previous : NULL};
    StoreSurvey survey = {{m->cx, .stmt = survey_stores}, m, .storage = storage};
    rewrite_stmt(&survey.rw, writer);
    storage->pages.cell_size = storage->is_summed || storage->has_rivals ? sizeof(WideCell) : sizeof(Cell);
    PUSH(m->cx, &m->storages, storage);
    map_put(m->cx, &m->latest, buffer, storage);
    return storage;
}

Machine *new_machine(Ctx *cx, const Func *func, Call call, bool is_exact)
{
    Loc loc = NO_LOC;
    const char *reason = why_no_serial_meaning(cx, func, &loc);
    if (reason)
        fail(cx, loc, CANNOT_JUDGE "%s", reason);
    Machine *m = NEW(cx, Machine);
    *m = (Machine){cx, make_plain(cx, func, call), is_exact, .clock = FIRST_STAMP};
    m->plain.body = serialize_threads(cx, m->plain.body);
    if (!is_exact && !is_scheduled(cx, func))
        m->plain.body = allow_rounded_weights(m, m->plain.body);
    for (int scalar = SCALAR_BOOL; scalar < SCALAR_COUNT; scalar++)
        m->formats[scalar] = format_of((DType){(Scalar)scalar, 1});
    for (int i = 0; i < func->params.count; i++) {
        Buffer buffer = m->plain.params.at[i];
        if (buffer)
            add_storage(m, buffer, NULL)->tensor = (Tensor){buffer, call.buffers[i], m->plain.strides.at[i]};
    }
    return m;
}

void run_whole(Machine *m)
{
    EACH (param, m->plain.params)
        if (*param)
            add_storage(m, *param, m->plain.body);
    run_steps(m, compile_steps(m, m->plain.body, (Exprs){0}, NULL));
}

void fail_unwritten(const Machine *m, Number x, Loc loc, const char *use)
{
    Buffer source = m->storages.at[x.value.integer]->tensor.buffer;
    fail(m->cx, loc.line ? loc : source->loc, "%s depends on an element of '%s' that was never written", use,
         source->name);
}

Number output_number(const Machine *m, const Storage *storage, const Cell *cell, int64_t offset)
{
    if (is_unwritten(cell->number)) {
        int64_t indices[MAX_RANK] = {0};
        split_offset(storage->tensor.buffer, offset, indices);
        fail_unwritten(m, cell->number, NO_LOC, element_name(m->cx, storage->tensor.buffer, indices));
    }
    return cell_number(storage, cell);
}

void evaluate_func(Ctx *cx, const Func *func, Call call)
{
    Machine *m = new_machine(cx, func, call, true);
    run_whole(m);
    EACH (param, m->plain.params) {
        const Storage *storage = *param ? map_get(&m->latest, *param) : NULL;
        for (int64_t i = 0; storage && i < cell_count(&storage->pages); i++) {
            int64_t offset = 0;
            const Cell *cell = nth_cell(&storage->pages, i, &offset);
            if (cell->written >= FIRST_STAMP)
                write_element(storage->tensor, offset, output_number(m, storage, cell, offset).value);
        }
    }
}
