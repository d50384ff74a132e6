#include "passes/lower/lower.h"

#include "ir/verify.h"
#include "passes/analysis/alignment.h"
#include "passes/lower/passes.h"
#include "passes/plan/planner.h"
#include "passes/tile/tile.h"

static Stmt simplify_body(Kernel *k, Stmt body)
{
    return simplify_stmt(k->an, body);
}

/* In between, the blocks are only half there, and no form describes them. */
static Stmt annotate_and_lower_blocks(Kernel *k, Stmt body)
{
    return lower_blocks(k, apply_annotations(k, body));
}

typedef struct {
    const char *name;
    Stmt (*run)(Kernel *k, Stmt body);
} Pass;

/* Down to what each thread does, one element at a time. */
static const Pass to_threads[] = {
    {"lower-blocks", annotate_and_lower_blocks},
    {"bind-threads", bind_threads},
    {"lower-block-copies", lower_block_copies},
    {"simplify", simplify_body},
    {"lower-thread-tiles", lower_thread_tiles},
    {"compact-buffers", compact_buffers},
    {"simplify", simplify_body},
    {"expand-vthreads", expand_vthreads},
    {"lower-rings", lower_rings},
    {"lower-reductions", lower_reductions},
    {"simplify", simplify_body},
    {"stage-fragments", stage_fragments},
    {"place-shared", place_shared},
    {"insert-barriers", insert_barriers},
    {"make-collectives-uniform", make_collectives_uniform},
    {"lower-fragments", lower_fragments},
    {"flatten-buffers", flatten_buffers},
    {"simplify", simplify_body},
    {NULL, NULL},
};

/* These run for each variant of a kernel. */
static const Pass to_instructions[] = {
    {"vectorize-loops", vectorize_loops},
    {"lower-async-copies", lower_async_copies},
    {"lower-dot-products", lower_dot_products},
    {"unroll-loops", unroll_loops},
    {"simplify", simplify_body},
    {NULL, NULL},
};

typedef struct {
    KernelRewriter base; /* its Kernel is what every launch starts from */
    const Func *func;
    Exprs counters; /* of the host loops around here */
    int launches, lowered;
} Lowerer;

static void verify_loops(Ctx *cx, void *func)
{
    verify(cx, func, FORM_LOOPS);
}

/* Verifies a kernel's body as a function of all that it sees. */
static void check_pass(Lowerer *self, Kernel *k, Stmt body, const Pass *pass)
{
    Ctx *cx = k->cx;
    Func func = {.name = k->name, .body = with_axis_loops(k, body), .loc = k->loc};
    EACH (var, k->sizes)
        PUSH(cx, &func.params, (Param){.var = *var});
    EACH (var, self->counters)
        PUSH(cx, &func.params, (Param){.var = *var});
    Buffers used = buffers_of(cx, body), own = allocated_in(cx, body);
    EACH (buffer, used)
        if ((*buffer)->scope == SCOPE_GLOBAL && !has_buffer(own, *buffer))
            PUSH(cx, &func.params, (Param){.buffer = *buffer});
    if (!protect(cx, verify_loops, &func))
        fail(cx, cx->error_loc, "internal error after %s: %s", pass->name, cx->error);
}

static const char *kernel_name(Lowerer *self)
{
    Ctx *cx = self->base.rw.cx;
    return entry_point_name(cx, self->func->name,
                            self->launches > 1 ? format_text(cx, "kernel_%d", self->lowered) : "kernel");
}

static Stmt run_passes(Lowerer *self, Kernel *k, const Pass *passes, Stmt body)
{
    for (const Pass *pass = passes; pass->run; pass++) {
        k->cx->here = k->loc;
        Stmt result = pass->run(k, body);
        if (result != body)
            check_pass(self, k, result, pass);
        body = result;
    }
    return body;
}

static Stmt finish_variant(Lowerer *self, Kernel *k, Stmt body)
{
    int mark = facts_mark(k->an);
    body = finish_kernel(k, run_passes(self, k, to_instructions, body));
    forget_since(k->an, mark);
    return body;
}

/* Where vectors are aligned only if some sizes are multiples of their width, the host picks between two kernels. */
static Stmt finish_variants(Lowerer *self, const Kernel *k, Stmt body)
{
    Ctx *cx = k->cx;
    Kernel general = *k, aligned = *k;
    Stmt otherwise = finish_variant(self, &general, body);
    if (general.wished_divisors.entries.count == 0)
        return otherwise;
    Expr is_aligned = wished_sizes(&general);
    Map multiples = {0};
    EACH (wish, general.wished_divisors.entries) {
        Expr size = wish->key, divisor = wish->value;
        map_put(cx, &multiples, size, mul(cx, floordiv(cx, size, divisor), divisor));
    }
    aligned.name = format_text(cx, "%s_aligned", k->name);
    body = simplify_body(&aligned, substitute_stmt(cx, body, &multiples));
    return if_else(cx, is_aligned, finish_variant(self, &aligned, body), otherwise);
}

typedef struct {
    Lowerer *lowerer;
    Kernel kernel;
    Stmt body;
} Attempt;

static void attempt_kernel(Ctx *cx, void *data)
{
    (void)cx;
    Attempt *attempt = data;
    Stmt body = run_passes(attempt->lowerer, &attempt->kernel, to_threads, attempt->body);
    attempt->body = finish_variants(attempt->lowerer, &attempt->kernel, body);
}

/* Double buffering only hides latency, so a chip that has no room for it does without. */
static Stmt lower_kernel(Lowerer *self, Stmt s)
{
    Kernel k = *self->base.kernel;
    k.name = kernel_name(self);
    k.loc = s->loc;
    self->lowered++;
    int mark = facts_mark(k.an);
    for (;; k.ignores_double_buffering = true) {
        Attempt attempt = {self, k, s->body};
        bool succeeded = protect(k.cx, attempt_kernel, &attempt);
        forget_since(k.an, mark);
        if (succeeded)
            return attempt.body;
        if (!attempt.kernel.lacks_shared_memory || attempt.kernel.double_buffered.count == 0)
            fail_again(k.cx);
    }
}

static Stmt lower_host(Rewriter *rw, Stmt s)
{
    Lowerer *self = (Lowerer *)rw;
    if (s->kind == STMT_KERNEL)
        return lower_kernel(self, s);
    if (s->kind == STMT_ALLOC) {
        Buffer flat = flat_buffer(self->base.kernel, s->alloc);
        return allocate(rw->cx, flat, rewrite_stmt(rw, s->body));
    }
    if (s->kind == STMT_FOR)
        PUSH(rw->cx, &self->counters, s->loop.var);
    s = descend(rw, s);
    self->counters.count -= s->kind == STMT_FOR;
    return s;
}

static Stmt lower_scheduled(Kernel *host, const Func *func, Stmt body)
{
    body = split_kernels(host, body);
    Lowerer self = {
        {{host->cx, .stmt = lower_host}, host}, func, .launches = find_stmts(host->cx, body, STMT_KERNEL).count};
    return rewrite_stmt(&self.base.rw, body);
}

static bool implies_threads(Stmt s)
{
    return s->kind == STMT_TILE || s->kind == STMT_REDUCE || s->kind == STMT_BARRIER || is_loop_of_kind(s, LOOP_RING) ||
           (s->kind == STMT_ALLOC && is_fragment_scope(s->alloc->scope));
}

bool needs_planning(Ctx *cx, const Func *func)
{
    return !is_scheduled(cx, func) && !is_nothing(func->body) && !find_stmt(cx, func->body, implies_threads);
}

Lowered lower(Ctx *cx, const Func *func, const Target *target, const Preferences *preferences)
{
    Kernel host = {cx, target, new_analyzer(cx, func), .alignments = NEW(cx, Map), .flat_buffers = NEW(cx, Map)};
    host.host_symbols = NEW(cx, HostSymbols);
    host.sizes = sizes_of(cx, func);
    Func *result = ctx_copy(cx, func, 1, sizeof *func);
    result->params.at = NEW_ARRAY(cx, Param, func->params.count);
    cx->here = func->loc;
    for (int i = 0; i < func->params.count; i++) {
        Param param = func->params.at[i];
        result->params.at[i] = param.var ? param : (Param){.buffer = flat_buffer(&host, param.buffer)};
        if (param.buffer)
            PUSH(cx, &host.params, result->params.at[i].buffer);
    }

    Stmt body = normalize(&host, func->body);
    Planner planner = {cx, target, func, &host, .preferences = preferences ? preferences : NEW(cx, Preferences)};
    result->body = needs_planning(cx, func) ? plan_function(&planner, body) : lower_scheduled(&host, func, body);
    result->symbols.capacity = 0;
    EACH (symbol, *host.host_symbols)
        PUSH(cx, &result->symbols, symbol->var);
    verify(cx, result, FORM_THREAD);
    Plan *plan = build_plan(&host, func, result);
    EACH (overlap, planner.overlaps)
        PUSH(cx, &plan->params.at[overlap->output].may_equal, overlap->input);
    // NOLINTNEXTLINE(clang-analyzer-core.StackAddressEscape): nothing that is returned points to `host`
    return (Lowered){result, find_stmts(cx, result->body, STMT_KERNEL), plan, planner.decisions, planner.fused};
}
