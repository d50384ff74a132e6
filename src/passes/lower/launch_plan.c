/* Reads the launch plan off a function in thread form. */
#include "passes/lower/passes.h"

#include "passes/lower/formulas.h"

#include <string.h>

typedef struct {
    Kernel *host;
    Plan *plan;
    Exprs symbols;
    Buffers params, workspaces; /* flat; NULL for a scalar */
} PlanReader;

static int add_symbol(PlanReader *self, Expr var, SymbolKind kind)
{
    PUSH(self->host->cx, &self->symbols, var);
    PUSH(self->host->cx, &self->plan->symbols, (PlanSymbol){var->name, var->type, .kind = kind});
    return self->symbols.count - 1;
}

static const Formula *to_formula(PlanReader *self, Expr e)
{
    return formula_of(self->host, self->symbols, e);
}

static const Formula **to_formulas(PlanReader *self, Exprs list)
{
    const Formula **formulas = NEW_ARRAY(self->host->cx, const Formula *, list.count);
    for (int i = 0; i < list.count; i++)
        formulas[i] = to_formula(self, list.at[i]);
    return formulas;
}

static const Formula *bytes_of(PlanReader *self, Buffer flat)
{
    return to_formula(self,
                      simplify(self->host->an, mul(self->host->cx, flat->shape.at[0], element_bytes(flat->type))));
}

static int position_of(Buffers list, Buffer buffer)
{
    for (int i = 0; i < list.count; i++)
        if (list.at[i] == buffer)
            return i;
    return -1;
}

typedef struct {
    Ctx *cx;
    PlanKernel *kernel;
} InstructionFinder;

static bool note_instruction(Expr e, void *data)
{
    InstructionFinder *finder = data;
    const char *name = e->op == OP_MACHINE ? e->name : e->op == OP_SHUFFLE_XOR ? "shuffle" : NULL;
    EACH (known, finder->kernel->instructions)
        name = name && strcmp(*known, name) != 0 ? name : NULL;
    if (name)
        PUSH(finder->cx, &finder->kernel->instructions, name);
    return e->reads_memory;
}

static PlanArg buffer_argument(const PlanReader *self, Buffer buffer)
{
    int param = position_of(self->params, buffer);
    return param >= 0 ? (PlanArg){ARG_PARAM, param} : (PlanArg){ARG_WORKSPACE, position_of(self->workspaces, buffer)};
}

static PlanArg map_argument(PlanReader *self, const KernelMap *map)
{
    Ctx *cx = self->host->cx;
    int bytes = element_bytes(map->buffer->type);
    PlanTensorMap planned = {.tensor = buffer_argument(self, map->buffer),
                             .offset = to_formula(self, mul(cx, map->offset, bytes)),
                             .rank = map->extents.count,
                             .element_bytes = bytes,
                             .swizzle_bytes = map->swizzle_bytes};
    for (int axis = 0; axis < planned.rank; axis++) {
        planned.box[axis] = (int)map->box.at[axis]->integer;
        planned.extents[axis] = to_formula(self, map->extents.at[axis]);
        if (axis > 0)
            planned.pitches[axis - 1] = to_formula(self, mul(cx, map->pitches.at[axis - 1], bytes));
    }
    PUSH(cx, &self->plan->tensor_maps, planned);
    return (PlanArg){ARG_TENSOR_MAP, self->plan->tensor_maps.count - 1};
}

/* An axis has an int32 variable, but an extent that is too large for it must be refused, and not wrapped. */
static Expr before_narrowing(Expr extent)
{
    return extent->op == OP_CAST && extent->args[0]->type.scalar == SCALAR_I64 ? extent->args[0] : extent;
}

static PlanStep launch_step(PlanReader *self, Stmt s)
{
    Ctx *cx = self->host->cx;
    PlanKernel kernel = {.name = s->kernel.name, .loc = s->loc};
    EACH (buffer, s->kernel.buffers)
        PUSH(cx, &kernel.args, buffer_argument(self, *buffer));
    EACH (var, s->kernel.scalars)
        PUSH(cx, &kernel.args, (PlanArg){ARG_SYMBOL, find_expr(self->symbols, *var)});
    EACH (map, s->kernel.maps)
        PUSH(cx, &kernel.args, map_argument(self, map));
    EACH (buffer, s->kernel.shared)
        PUSH(cx, &kernel.shared,
             (PlanShared){(*buffer)->name, to_formula(self, (*buffer)->offset), bytes_of(self, *buffer)});
    EACH (attr, s->attrs)
        if (attr->value.string)
            PUSH(cx, &kernel.notes, (PlanNote){attr->key, attr->value.string});
    visit_exprs(cx, s->body, note_instruction, &(InstructionFinder){cx, &kernel});
    PUSH(cx, &self->plan->kernels, kernel);

    PlanStep step = {PLAN_LAUNCH, .kernel = self->plan->kernels.count - 1,
                     .shared_bytes = to_formula(self, s->kernel.shared_bytes),
                     .is_preparation = find_attr(s->attrs, ATTR_LASTING)};
    for (int i = 0; i < 3; i++)
        step.grid[i] = step.block[i] = to_formula(self, index_constant(cx, 1));
    for (Stmt loop = s->body; is_bound_loop(loop); loop = loop->body)
        (is_block_axis(loop->loop.axis) ? step.grid : step.block)[loop->loop.axis % 3] =
            to_formula(self, before_narrowing(loop->loop.extent));
    return step;
}

/* It takes no memory in the calls that skip it. */
static PlanWorkspace workspace_of(PlanReader *self, Stmt alloc, Expr guard)
{
    Ctx *cx = self->host->cx;
    PlanWorkspace workspace = {alloc->alloc->name, .bytes = bytes_of(self, alloc->alloc),
                               .is_lasting = find_attr(alloc->attrs, ATTR_LASTING)};
    if (!equals_int(guard, 1))
        workspace.bytes = binary_formula(cx, FORMULA_MUL, to_formula(self, guard), workspace.bytes);
    const AttrValue *param = find_attr(alloc->attrs, ATTR_STANDS_FOR);
    if (param) {
        workspace.param = position_of(self->params, param->expr->buffer);
        workspace.is_param = to_formula(self, find_attr(alloc->attrs, ATTR_IS_PARAM)->expr);
        self->plan->params.at[workspace.param].is_read = true;
    }
    return workspace;
}

static void add_steps(PlanReader *self, Stmt s, Expr guard, PlanSteps *steps)
{
    Ctx *cx = self->host->cx;
    cx->here = s->loc;
    PlanStep step = {.kind = PLAN_LOOP};
    switch (s->kind) {
    case STMT_SEQ:
        EACH (child, s->seq)
            add_steps(self, *child, guard, steps);
        return;
    case STMT_IF:
        add_steps(self, s->body, both(cx, guard, s->branch.condition), steps);
        if (s->branch.otherwise)
            add_steps(self, s->branch.otherwise, both(cx, guard, unary(cx, OP_NOT, s->branch.condition)), steps);
        return;
    case STMT_ALLOC:
        PUSH(cx, &self->plan->workspaces, workspace_of(self, s, guard));
        PUSH(cx, &self->workspaces, s->alloc);
        add_steps(self, s->body, guard, steps);
        return;
    case STMT_FOR:
        step.trips = to_formula(self, s->loop.extent);
        /* The parts of a loop that was distributed share its variable. */
        step.counter = find_expr(self->symbols, s->loop.var);
        step.counter = step.counter < 0 ? add_symbol(self, s->loop.var, SYMBOL_COUNTER) : step.counter;
        add_steps(self, s->body, boolean(cx, true), &step.body);
        break;
    default: step = launch_step(self, s);
    }
    step.guard = equals_int(guard, 1) ? NULL : to_formula(self, guard);
    PUSH(cx, steps, step);
}

static PlanParam buffer_param(PlanReader *self, Buffer buffer, Buffer flat, Footprint used)
{
    Expr alignment = map_get(self->host->alignments, flat);
    self->host->cx->here = buffer->loc;
    return (PlanParam){
        .name = buffer->name,
        .type = buffer->type,
        .is_buffer = true,
        .rank = buffer->shape.count,
        .shape = to_formulas(self, buffer->shape),
        .strides = buffer->strides.count ? to_formulas(self, buffer->strides) : NULL,
        .alignment = alignment ? (int)alignment->integer : element_bytes(buffer->type),
        .is_read = has_buffer(used.read, flat),
        .is_written = has_buffer(used.written, flat),
        .loc = buffer->loc,
    };
}

static bool is_size_arithmetic(const Func *func, Expr e)
{
    if (e->op == OP_VAR || is_int(e))
        return is_int(e) || find_expr(func->symbols, e) >= 0;
    if (e->op == OP_FLOORDIV || e->op == OP_FLOORMOD)
        return is_int(e->args[1]) && e->args[1]->integer != 0 && is_size_arithmetic(func, e->args[0]);
    return (e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL || e->op == OP_MIN || e->op == OP_MAX) &&
           is_size_arithmetic(func, e->args[0]) && is_size_arithmetic(func, e->args[1]);
}

typedef struct {
    PlanReader *reader;
    const Func *func;
    Exprs seen;
} LimitFinder;

static bool note_limit(Expr e, void *data)
{
    LimitFinder *finder = data;
    Ctx *cx = finder->reader->host->cx;
    if ((e->op == OP_ADD || e->op == OP_SUB || e->op == OP_MUL) && is_signed(e->type) && element_bytes(e->type) < 8 &&
        find_expr(finder->seen, e) < 0 && is_size_arithmetic(finder->func, e)) {
        PUSH(cx, &finder->seen, e);
        PUSH(cx, &finder->reader->plan->limits, (PlanLimit){to_formula(finder->reader, e), e->type});
    }
    return e->var_mask != 0;
}

/* A size that is not constant is taken to be large. */
static void share_workspaces(PlanReader *self)
{
    Integers bytes = {0};
    EACH (workspace, self->workspaces) {
        Expr count = (*workspace)->shape.at[0];
        bool is_known = is_int(count) && count->integer < INT64_MAX / VECTOR_BYTES;
        PUSH(self->host->cx, &bytes, is_known ? count->integer * element_bytes((*workspace)->type) : INT64_MAX);
    }
    assign_slots(self->host->cx, self->plan, bytes.at);
}

Plan *build_plan(Kernel *k, const Func *func, const Func *lowered)
{
    Ctx *cx = k->cx;
    PlanReader self = {k, NEW(cx, Plan), .symbols = {0}};
    *self.plan = (Plan){.name = func->name, .target = k->target};
    EACH (symbol, k->sizes)
        add_symbol(&self, *symbol, SYMBOL_GIVEN);
    visit_exprs(cx, func->body, note_limit, &(LimitFinder){&self, func, {0}});
    Footprint used = footprint(cx, lowered->body);
    for (int i = 0; i < func->params.count; i++) {
        Param param = func->params.at[i];
        PUSH(cx, &self.params, lowered->params.at[i].buffer);
        if (param.buffer)
            PUSH(cx, &self.plan->params, buffer_param(&self, param.buffer, LAST(self.params), used));
        else
            PUSH(cx, &self.plan->params,
                 (PlanParam){param.var->name, param.var->type, .symbol = find_expr(self.symbols, param.var),
                             .loc = func->loc});
    }
    EACH (symbol, *k->host_symbols) {
        add_symbol(&self, symbol->var, symbol->kind);
        LAST(self.plan->symbols).param = symbol->param ? position_of(self.params, symbol->param) : 0;
    }
    add_steps(&self, lowered->body, boolean(cx, true), &self.plan->steps);
    share_workspaces(&self);
    return self.plan;
}
