#include "passes/plan/fetch.h"

#include "base/integer.h"
#include "passes/analysis/alignment.h"
#include "passes/lower/pack.h"
#include "passes/plan/graph/inverse.h"
#include "passes/plan/graph/stage.h"

#include <stdlib.h>

Run split_runs(Builder *b, Iter whole, int most)
{
    Ctx *cx = b->k.cx;
    int lanes = most > 1 ? trusted_divisor(&b->k, whole.extent, most) : 1;
    if (lanes == 1)
        return (Run){whole, whole, 1};
    return (Run){whole, new_iter(cx, whole.var->name, simplify(b->k.an, floordiv(cx, whole.extent, lanes))), lanes};
}

Exprs run_lanes(Builder *b, Run run, Exprs scalars)
{
    Ctx *cx = b->k.cx;
    Exprs result = {0};
    for (int lane = 0; lane < run.lanes; lane++) {
        Expr position = add(cx, mul(cx, run.runs.var, run.lanes), lane);
        EACH (scalar, scalars)
            PUSH(cx, &result, simplify(b->k.an, replace_var(cx, *scalar, run.whole.var, position)));
    }
    return result;
}

/* A scalar load, as base + step. */
typedef struct {
    Expr load, condition, base;
    int64_t step;
    int group; /* the position of the first with this buffer and base */
} Wanted;

typedef struct {
    Rewriter rw;
    Builder *builder;
    VEC(Wanted *) wanted;
    Map wanted_of;   /* load -> Wanted */
    Map seen;        /* expression -> the condition that it was last visited under */
    Map replacement; /* expression -> the same over registers */
} Fetcher;

/* Whether only a guard or a select keeps a point's loads from other points' targets. A load that is made in spite of it
 * would race with their stores. */
static bool is_contested(Planner *p, Buffer flat)
{
    EACH (stage, p->group) {
        EACH (output, (*stage)->outputs) {
            if (flat_buffer(p->host, output->target->buffer) != flat)
                continue;
            Exprs reads = stage_reads(p->cx, *stage);
            EACH (read, reads)
                if (reads_beside(*read, output->target))
                    return true;
            if (may_share_target(p->host, *stage, output))
                return true;
        }
    }
    return false;
}

static void want_load(Fetcher *self, Expr e, Expr condition)
{
    Kernel *k = &self->builder->k;
    Ctx *cx = k->cx;
    if (!equals_int(condition, 1) && !e->args[0]->is_data && is_always_defined(k, e) &&
        !is_contested(self->builder->planner, e->buffer))
        condition = boolean(cx, true);
    Wanted *wanted = map_get(&self->wanted_of, e);
    if (wanted) {
        bool is_new = wanted->condition != condition && !equals_int(wanted->condition, 1);
        if (is_new)
            wanted->condition = equals_int(condition, 1) ? condition : either(cx, wanted->condition, condition);
        return;
    }
    Sum sum = as_sum(cx, e->args[0]);
    wanted =
        ctx_copy(cx, &(Wanted){e, condition, .step = sum.constant, .group = self->wanted.count}, 1, sizeof *wanted);
    sum.constant = 0;
    wanted->base = sum_expr(cx, sum);
    EACH (other, self->wanted)
        if ((*other)->base == wanted->base && (*other)->load->buffer == e->buffer)
            wanted->group = (*other)->group;
    map_put(cx, &self->wanted_of, e, wanted);
    PUSH(cx, &self->wanted, wanted);
}

/* A load within an index stays where it is. */
static void find_loads(Fetcher *self, Expr e, Expr condition)
{
    Ctx *cx = self->rw.cx;
    Expr seen_under = e->reads_memory ? map_get(&self->seen, e) : NULL;
    if (!e->reads_memory || seen_under == condition || (seen_under && equals_int(seen_under, 1)))
        return;
    map_put(cx, &self->seen, e, condition);
    if (e->op == OP_LOAD && e->buffer->scope == SCOPE_GLOBAL) {
        want_load(self, e, condition);
        return;
    }
    for (int i = 0; i < e->count; i++) {
        bool on_false = i == 2 || e->op == OP_OR;
        Expr under = condition;
        if (is_lazy_operand(e, i))
            under = both(cx, condition, on_false ? unary(cx, OP_NOT, e->args[0]) : e->args[0]);
        find_loads(self, e->args[i], under);
    }
}

Exprs load_conditions(Builder *b, Exprs scalars, Exprs loads)
{
    Ctx *cx = b->k.cx;
    Fetcher self = {{.cx = cx}, .builder = b};
    EACH (scalar, scalars)
        find_loads(&self, *scalar, boolean(cx, true));
    Exprs conditions = {0};
    EACH (one, loads) {
        const Wanted *wanted = map_get(&self.wanted_of, *one);
        PUSH(cx, &conditions, wanted ? wanted->condition : NULL);
    }
    return conditions;
}

static int compare_wanted(const void *first, const void *second)
{
    const Wanted *a = *(Wanted *const *)first, *b = *(Wanted *const *)second;
    if (a->group != b->group)
        return a->group - b->group;
    return a->step != b->step ? (a->step > b->step) - (a->step < b->step) : (a->load->id > b->load->id ? 1 : -1);
}

static int joinable(Kernel *k, Wanted *const *wanted, int count)
{
    int length = 1;
    while (length < count && wanted[length]->group == wanted[0]->group &&
           wanted[length]->step == wanted[0]->step + length && wanted[length]->condition == wanted[0]->condition)
        length++;
    return access_lanes(k, wanted[0]->load->buffer, wanted[0]->load->args[0], length);
}

/* A load that is not made leaves zeros, which is what most padding asks for. */
static bool pads_with_zeros(const Fetcher *self, Expr e)
{
    const Wanted *wanted = e->op == OP_SELECT ? map_get(&self->wanted_of, e->args[1]) : NULL;
    return wanted && wanted->condition == e->args[0] && e->args[2] == constant(self->rw.cx, e->type, 0);
}

static Expr replace_loads(Rewriter *rw, Expr e)
{
    Fetcher *self = (Fetcher *)rw;
    Expr known = e->reads_memory ? map_get(&self->replacement, e) : e;
    if (!known) {
        known = pads_with_zeros(self, e) ? replace_loads(rw, e->args[1]) : rewrite_operands(rw, e);
        map_put(rw->cx, &self->replacement, e, known);
    }
    return known;
}

Fetch plan_fetch(Builder *b, Exprs scalars, int slots)
{
    Ctx *cx = b->k.cx;
    Fetcher self = {{cx, .expr = replace_loads}, .builder = b};
    EACH (scalar, scalars)
        find_loads(&self, *scalar, boolean(cx, true));
    if (self.wanted.count)
        qsort((void *)self.wanted.at, (size_t)self.wanted.count, sizeof(Wanted *), compare_wanted);

    Fetch fetch = {.slot = new_index(cx, "slot")};
    for (int at = 0, lanes = 0; at < self.wanted.count; at += lanes) {
        const Wanted *first = self.wanted.at[at];
        Buffer buffer = first->load->buffer;
        lanes = joinable(&b->k, self.wanted.at + at, self.wanted.count - at);
        Buffer registers = new_registers(b, buffer->name, buffer->type, (int64_t)slots * lanes);
        Expr start = slots > 1 ? mul(cx, fetch.slot, lanes) : index_constant(cx, 0);
        PUSH(cx, &fetch.loads,
             (FetchedLoad){vector_at(cx, buffer, first->load->args[0], lanes), first->condition,
                           vector_at(cx, registers, start, lanes)});
        for (int lane = 0; lane < lanes; lane++)
            map_put(cx, &self.replacement, self.wanted.at[at + lane]->load,
                    vector_at(cx, registers, add(cx, start, lane), 1));
    }
    fetch.values = rewrite_exprs(&self.rw, copy_exprs(cx, scalars));
    return fetch;
}

Stmt issue_fetch(Ctx *cx, const Fetch *fetch, Expr is_inside)
{
    Stmts loads = {0}, clears = {0};
    EACH (one, fetch->loads) {
        PUSH(cx, &loads, assign_element(cx, one->registers, zero_unless(cx, one->condition, one->load)));
        PUSH(cx, &clears, assign_element(cx, one->registers, constant(cx, one->load->type, 0)));
    }
    return loads.count ? if_else(cx, is_inside, seq(cx, loads), seq(cx, clears)) : nothing(cx);
}

/* If the other arm left constants, LLVM would move the first arithmetic on a load into the load's own arm, where it
 * would wait for the load before the next is made. */
Stmt issue_early_fetch(Builder *b, const Fetch *fetch, Expr is_inside)
{
    Ctx *cx = b->k.cx;
    Stmts fills = {0};
    EACH (one, fetch->loads) {
        DType type = with_lanes(one->load->type, 1);
        Expr thread = cast(cx, unsigned_type(element_bytes(type)), b->k.index[AXIS_THREAD_X]);
        Expr filler = is_float(type) ? reinterpret(cx, type, thread) : cast(cx, type, thread);
        PUSH(cx, &fills, assign_element(cx, one->registers, broadcast(cx, filler, one->load->type.lanes)));
    }
    return if_else(cx, is_inside, issue_fetch(cx, fetch, boolean(cx, true)), seq(cx, fills));
}

int fetch_registers(const Fetch *fetch)
{
    int words = 0;
    EACH (one, fetch->loads)
        words += (int)ceil_div(type_bytes(one->load->type), WORD_BYTES);
    return words;
}

int widest_load(const Fetch *fetch)
{
    int bytes = 0;
    EACH (one, fetch->loads)
        bytes = (int)max_i64(bytes, type_bytes(one->load->type));
    return bytes;
}

/* Stores values that read no global memory to `targets`, which are loads of one buffer, in the widest pieces. */
static Stmt store_lanes(Builder *b, Exprs targets, Exprs values)
{
    Exprs offsets = operands_at(b->k.cx, targets, 0);
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): there is a lane at least
    return pack_store(&b->k, targets.at[0]->buffer, offsets, pack_lanes(&b->k, values));
}

/* `every` steps from one lane's output to the next's. */
static Stmt store_output(Builder *b, const Output *first, int every, int lanes)
{
    Ctx *cx = b->k.cx;
    Exprs targets = {0}, values = {0}, guards = {0};
    Stmts one_by_one = {0};
    for (const Output *output = first; targets.count < lanes; output += every) {
        PUSH(cx, &targets, output->target);
        PUSH(cx, &values, output->value);
        PUSH(cx, &guards, output->guard);
        PUSH(cx, &one_by_one, guarded(cx, output->guard, assign_element(cx, output->target, output->value)));
    }
    if (are_same(guards))
        return guarded(cx, first->guard, store_lanes(b, targets, values));
    if (first->guard->is_data)
        return seq(cx, one_by_one);
    return if_else(cx, all_of(&b->k, guards), store_lanes(b, targets, values), seq(cx, one_by_one));
}

enum { GUARDED_VALUE, GUARDED_INDEX, GUARDED_GUARD, GUARDED_EXPRS };

Exprs guarded_values(Ctx *cx, Outputs outputs)
{
    Exprs scalars = {0};
    EACH (output, outputs) {
        PUSH(cx, &scalars, zero_unless(cx, output->guard, output->value));
        PUSH(cx, &scalars, zero_unless(cx, output->guard, output->target->args[0]));
        PUSH(cx, &scalars, output->guard);
    }
    return scalars;
}

/* What the fetch has made of one of the guarded values, without the select that was put around the `original`. */
static Expr unwrapped(Exprs scalars, const Fetch *fetch, int position, Expr original)
{
    Expr fetched = fetch->values.at[position];
    // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): each output has its scalars
    return scalars.at[position] != original && fetched->op == OP_SELECT ? fetched->args[1] : fetched;
}

FetchedOutputs fetch_outputs(Builder *b, int output_count, Exprs lanes, int slots)
{
    Ctx *cx = b->k.cx;
    Outputs outputs = outputs_from(cx, lanes);
    Exprs scalars = guarded_values(cx, outputs);
    FetchedOutputs result = {.fetch = plan_fetch(b, scalars, slots)};
    for (int i = 0; i < outputs.count; i++) {
        Output *output = &outputs.at[i];
        int first = i * GUARDED_EXPRS;
        Expr index = unwrapped(scalars, &result.fetch, first + GUARDED_INDEX, output->target->args[0]);
        *output = (Output){load(cx, output->target->buffer, EXPRS(cx, index)),
                           unwrapped(scalars, &result.fetch, first + GUARDED_VALUE, output->value),
                           result.fetch.values.at[first + GUARDED_GUARD]};
    }
    Stmts stores = {0};
    for (int i = 0; i < output_count; i++)
        PUSH(cx, &stores, store_output(b, &outputs.at[i], output_count, outputs.count / output_count));
    result.stores = seq(cx, stores);
    return result;
}

Stmt store_outputs(Builder *b, int output_count, Exprs lanes)
{
    Ctx *cx = b->k.cx;
    FetchedOutputs outputs = fetch_outputs(b, output_count, lanes, 1);
    return SEQ(cx, issue_fetch(cx, &outputs.fetch, boolean(cx, true)), outputs.stores);
}
