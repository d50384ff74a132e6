#include "passes/plan/stream/reuse.h"

#include "base/integer.h"
#include "passes/plan/fetch.h"
#include "passes/plan/hazards.h"
#include "passes/plan/stream/cost.h"

enum { MAX_HELD = 8 };

typedef struct {
    Ctx *cx;
    Kernel *kernel;
    Reuse reuse;
    Keeping keeping;
    int sweep;
    Exprs rows, columns, results;
    Exprs sums;    /* those results that are float sums */
    Exprs earlier; /* the variables of the points' values that earlier sweeps hold */
} Reuser;

/* The first outermost part that follows from the results and can be computed ahead. */
static Expr find_row_value(const Reuser *self, Expr e, bool is_lazy)
{
    if (e->op == OP_VAR || !uses_any_var(e, self->results))
        return NULL;
    if (!uses_any_var(e, self->columns) && (!is_lazy || is_always_defined(self->kernel, e)))
        return e;
    Expr found = NULL;
    for (int i = 0; i < e->count && !found; i++)
        found = find_row_value(self, e->args[i], is_lazy || is_lazy_operand(e, i));
    return found;
}

/* It takes the value's place from sweep `first_use` on. */
static Held hold(Reuser *self, Expr value, const char *name, int first_use)
{
    Ctx *cx = self->cx;
    Held held = {new_data_var(cx, name, value->type), value, self->sweep, self->sweep};
    for (int i = first_use; i < self->reuse.sweep_count; i++)
        EACH (e, self->reuse.sweeps[i])
            *e = replace_expr(cx, *e, value, held.var);
    return held;
}

typedef struct {
    Rewriter rw;
    const Reuser *reuser;
} Inverter;

static bool is_short_float(DType type)
{
    return is_float(type) && element_bytes(type) <= 2;
}

/* The last bits of a reordered sum are open anyway, and a quotient that is at once rounded to 16 bits or fewer hardly
 * shows them, so one reciprocal serves the row. A tiny divisor is scaled, since its reciprocal would overflow. */
static Expr invert_divisors(Rewriter *rw, Expr e)
{
    Ctx *cx = rw->cx;
    const Reuser *self = ((Inverter *)rw)->reuser;
    if (!uses_any_var(e, self->results))
        return e;
    e = rewrite_operands(rw, e);
    Expr quotient = e->op == OP_CAST ? e->args[0] : e;
    if (!is_short_float(e->type) || quotient->op != OP_DIV || element_bytes(quotient->type) > 4 ||
        (quotient != e && is_short_float(quotient->type)) || !uses_any_var(quotient->args[0], self->columns) ||
        uses_any_var(quotient->args[1], self->columns) || !uses_any_var(quotient->args[1], self->sums))
        return e;
    Expr divisor = cast(cx, TYPE(F32), quotient->args[1]), one = real_constant(cx, TYPE(F32), 1);
    Expr is_tiny = less(cx, unary(cx, OP_ABS, divisor), real_constant(cx, TYPE(F32), 0x1p-100));
    Expr scale = if_then_else(cx, is_tiny, real_constant(cx, TYPE(F32), 0x1p64), one);
    Expr inverse = binary(cx, OP_DIV, one, mul(cx, divisor, scale));
    return cast(cx, e->type, mul(cx, mul(cx, cast(cx, TYPE(F32), quotient->args[0]), scale), inverse));
}

static void hold_row_values(Reuser *self, bool has_outputs)
{
    Exprs exprs = self->reuse.sweeps[self->sweep];
    Inverter inverter = {{self->cx, .expr = invert_divisors}, self};
    EACH (e, exprs)
        *e = rewrite_expr(&inverter.rw, *e);
    for (int i = 0; i < exprs.count; i++) {
        bool is_guarded = has_outputs && i % OUTPUT_EXPRS == OUTPUT_VALUE &&
                          !equals_int(exprs.at[i - OUTPUT_VALUE + OUTPUT_GUARD], 1);
        for (Expr value; (value = find_row_value(self, exprs.at[i], is_guarded));)
            PUSH(self->cx, &self->reuse.per_row, hold(self, value, "row_value", self->sweep));
    }
}

typedef struct {
    Expr part;
    bool found;
} PartSearch;

static bool find_part(Expr e, void *data)
{
    PartSearch *search = data;
    search->found |= e == search->part;
    return !search->found && e->depth > search->part->depth;
}

static bool note_costly(Expr e, void *data)
{
    *(bool *)data |= is_costly(e);
    return e->is_data;
}

static bool is_needed_later(const Reuser *self, Expr e)
{
    PartSearch search = {e, false};
    for (int i = self->sweep + 1; i < self->reuse.sweep_count; i++)
        EACH (later, self->reuse.sweeps[i])
            visit_expr(*later, find_part, &search);
    return search.found;
}

static bool is_worth_holding(const Reuser *self, Expr e)
{
    bool is_slow = e->reads_memory;
    if (self->keeping == KEEP_COSTLY)
        visit_expr(e, note_costly, &is_slow);
    bool varies = uses_any_var(e, self->earlier) ||
                  (uses_any_var(e, self->columns) && (self->rows.count == 0 || uses_any_var(e, self->rows)));
    bool widens = e->op == OP_CAST && element_bytes(e->type) >= element_bytes(e->args[0]->type);
    return is_slow && varies && !widens && e->type.scalar != SCALAR_BOOL && is_needed_later(self, e);
}

static Expr find_point_value(const Reuser *self, Expr e)
{
    if (!e->is_data || e->op == OP_VAR || is_worth_holding(self, e))
        return e->is_data && e->op != OP_VAR ? e : NULL;
    Expr found = NULL;
    for (int i = 0; i < e->count && !found && !is_lazy_operand(e, i) && e->op != OP_LOAD; i++)
        found = find_point_value(self, e->args[i]);
    return found;
}

/* A load in an arm of a select may be safe to make anyway. */
static Expr next_point_value(const Reuser *self, Builder *b)
{
    Exprs work = self->reuse.sweeps[self->sweep];
    EACH (e, work) {
        Expr found = find_point_value(self, *e);
        if (found)
            return found;
    }
    Exprs loads = global_loads(self->cx, work), conditions = load_conditions(b, work, loads);
    for (int i = 0; i < loads.count; i++)
        if (conditions.at[i] && equals_int(conditions.at[i], 1) && is_worth_holding(self, loads.at[i]))
            return loads.at[i];
    return NULL;
}

static void hold_point_values(Reuser *self, Builder *b)
{
    Helds *all = &self->reuse.per_point;
    int first = all->count;
    for (Expr value; all->count < MAX_HELD && (value = next_point_value(self, b));)
        PUSH(self->cx, all, hold(self, value, "kept", self->sweep + 1));
    for (int i = first; i < all->count; i++)
        PUSH(self->cx, &self->earlier, all->at[i].var);
}

/* A target is stored to, so it must not become a variable, though the same load in a value may. */
static void set_targets(Ctx *cx, const RowProgram *program, Reuse *reuse, bool are_hidden)
{
    ptrdiff_t at = OUTPUT_TARGET;
    EACH (output, program->point_outputs) {
        reuse->sweeps[program->passes.count].at[at] = are_hidden ? boolean(cx, true) : output->target;
        at += OUTPUT_EXPRS;
    }
}

Reuse plan_reuse(Builder *b, const RowProgram *program, Keeping keeping)
{
    Ctx *cx = b->k.cx;
    Reuser self = {cx, &b->k, .keeping = keeping, .columns = vars_of(cx, program->columns)};
    self.rows = equals_int(volume(cx, program->rows), 1) ? (Exprs){0} : vars_of(cx, program->rows);
    self.reuse = (Reuse){sweep_count(program), .sweeps = NEW_ARRAY(cx, Exprs, sweep_count(program))};
    for (int i = 0; i < sweep_count(program); i++)
        self.reuse.sweeps[i] = sweep_exprs(cx, program, i);
    set_targets(cx, program, &self.reuse, true);
    for (self.sweep = 1; self.sweep < sweep_count(program); self.sweep++) {
        const RowPass *pass = &program->passes.at[self.sweep - 1];
        for (int i = 0; i < pass->results.count; i++) {
            PUSH(cx, &self.results, pass->results.at[i]);
            if (pass->reducer.results.at[i]->op == OP_ADD && is_float(pass->results.at[i]->type))
                PUSH(cx, &self.sums, pass->results.at[i]);
        }
        hold_row_values(&self, self.sweep == program->passes.count);
    }
    int mark = facts_mark(b->k.an);
    assume_iters(cx, b->k.an, joined_iters(cx, program->rows, program->columns));
    for (self.sweep = 0; keeping != KEEP_NOTHING && self.sweep + 1 < sweep_count(program); self.sweep++)
        hold_point_values(&self, b);
    forget_since(b->k.an, mark);

    set_targets(cx, program, &self.reuse, false);
    for (int i = 0; i < sweep_count(program); i++) {
        Exprs work = sweep_work(cx, &self.reuse, i);
        EACH (held, self.reuse.per_point)
            held->last_sweep = any_uses(work, held->var) ? i : held->last_sweep;
    }
    return self.reuse;
}

int held_bytes(const Reuse *reuse)
{
    int most = 0;
    for (int sweep = 0; sweep < reuse->sweep_count; sweep++) {
        int bytes = 0;
        EACH (held, reuse->per_point)
            bytes += held->sweep <= sweep && sweep < held->last_sweep ? element_bytes(held->var->type) : 0;
        most = (int)max_i64(most, bytes);
    }
    return most;
}

Exprs sweep_work(Ctx *cx, const Reuse *reuse, int sweep)
{
    Exprs work = {0};
    EACH (held, reuse->per_point)
        if (held->sweep == sweep)
            PUSH(cx, &work, held->value);
    EACH (e, reuse->sweeps[sweep])
        PUSH(cx, &work, *e);
    return work;
}
