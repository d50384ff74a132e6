/* Runs an opaque stage: a thread for each iteration of the independent loops, and the rest as it is written. The host
 * runs a dependent loop, or the statements of a sequence in turn, where that frees more of the loops inside. */
#include "passes/lower/passes.h"
#include "passes/plan/builder.h"
#include "passes/plan/graph/dependence.h"
#include "passes/plan/model.h"

#include <math.h>

enum {
    BLOCK_THREADS = 128,
    MAX_BLOCKS = 1 << 22,
    MAX_PRIVATE_BYTES = 4096,
    TYPICAL_TRIPS = 16, /* of a loop that depends on data */
};

#define STORE_SECONDS 1e-7 /* for one thread to load what a store needs, and make it */

/* One kernel, a loop on the host, or parts that the host launches in turn. */
typedef struct Launches {
    Iters parallel;
    Stmt point; /* what one thread does */
    Stmt host_loop;
    VEC(struct Launches) parts;
    Buffers workspaces;
    double seconds;
} Launches;

/* The statement inside it, if there is only one and it runs at most once in each iteration. */
static Stmt next_in_chain(Stmt s)
{
    return s->kind == STMT_WHILE || (s->kind == STMT_IF && s->branch.otherwise) ? NULL : s->body;
}

static double likely_trips(const Planner *p, Expr extent)
{
    return extent->is_data ? TYPICAL_TRIPS : likely_value(p, boolean(p->cx, true), extent);
}

static double serial_stores(const Planner *p, Stmt s)
{
    if (!s)
        return 0;
    double count = s->kind == STMT_STORE ? 1 : serial_stores(p, s->body);
    if (s->kind == STMT_SEQ)
        EACH (child, s->seq)
            count += serial_stores(p, *child);
    if (s->kind == STMT_IF)
        count += serial_stores(p, s->branch.otherwise);
    return count * (s->kind == STMT_FOR ? likely_trips(p, s->loop.extent) : s->kind == STMT_WHILE ? TYPICAL_TRIPS : 1);
}

/* Buffers ---------------------------------------------------------------------------------------------------------- */

/* Takes an allocation off the chain, with a part for each iteration of the `owners`, which are loops around it. */
static Stmt hoist_allocation(Planner *p, Stmt allocation, Iters owners, Buffers *workspaces)
{
    Ctx *cx = p->cx;
    Buffer buffer = allocation->alloc;
    if (buffer->shape.count == MAX_RANK)
        fail(cx, buffer->loc, "'%s' has too many dimensions for each thread to have its own", buffer->name);
    PUSH(cx, workspaces, expanded_buffer(cx, buffer, volume(cx, owners)));
    return select_copy(cx, allocation->body, buffer, LAST(*workspaces), linear_position(cx, owners));
}

typedef struct {
    Rewriter rw;
    Planner *planner;
    Launches *launch;
    Iters owners; /* the parallel loops around here */
    Map moved;    /* buffer -> the same in registers */
} Housing;

static bool fits_a_thread(Ctx *cx, Buffer buffer)
{
    Expr count = buffer_span(cx, buffer);
    return is_int(count) && count->integer > 0 && count->integer <= MAX_PRIVATE_BYTES / element_bytes(buffer->type);
}

/* Whether the buffer has an element for each owner as it is. */
static bool is_divided_among(Planner *p, Stmt allocation, Iters owners)
{
    Stmt body = allocation->body;
    EACH (iter, owners)
        body = for_loop(p->cx, LOOP_SERIAL, iter->var, iter->extent, body);
    LoopNest nest = examine_nest(p->host, body);
    EACH (iter, owners)
        if (!is_partitioned(&nest, allocation->alloc, iter->var))
            return false;
    return true;
}

static Stmt to_workspace(Planner *p, Stmt allocation, Iters owners, Buffers *workspaces)
{
    return hoist_allocation(p, allocation, is_divided_among(p, allocation, owners) ? (Iters){0} : owners, workspaces);
}

/* Removes the parallel loops, and decides where each buffer is kept. */
static Stmt house_buffers(Rewriter *rw, Stmt s)
{
    Housing *self = (Housing *)rw;
    Ctx *cx = rw->cx;
    if (s->kind == STMT_FOR && find_iter(self->launch->parallel, s->loop.var)) {
        PUSH(cx, &self->owners, (Iter){s->loop.var, s->loop.extent});
        return rewrite_stmt(rw, s->body);
    }
    if (s->kind != STMT_ALLOC)
        return rewrite_children(rw, s);
    if (self->owners.count < self->launch->parallel.count || !fits_a_thread(cx, s->alloc))
        return rewrite_stmt(rw, to_workspace(self->planner, s, self->owners, &self->launch->workspaces));
    map_put(cx, &self->moved, s->alloc, buffer_in_scope(cx, s->alloc, SCOPE_LOCAL));
    return rewrite_children(rw, s);
}

/* Choosing --------------------------------------------------------------------------------------------------------- */

static bool host_knows(Planner *p, Expr e)
{
    Exprs vars = {0};
    collect_vars(p->cx, e, &vars);
    EACH (var, vars)
        if (!find_iter(p->host_loops, *var) && !is_size(p->host, *var))
            return false;
    return is_host_arithmetic(e);
}

/* Neighbouring threads should reach neighbouring elements. */
static Iters contiguous_last(Ctx *cx, Iters iters, const LoopNest *nest)
{
    int best = iters.count - 1, most = 0;
    for (int i = 0; i < iters.count; i++) {
        int votes = 0;
        EACH (access, nest->accesses)
            votes += access->indices.count && uses_var(LAST(access->indices), iters.at[i].var);
        best = votes >= most ? i : best;
        most = votes > most ? votes : most;
    }
    Iters sorted = {0};
    for (int i = 0; i < iters.count; i++)
        if (i != best)
            PUSH(cx, &sorted, iters.at[i]);
    if (best >= 0)
        PUSH(cx, &sorted, iters.at[best]);
    return sorted;
}

static Launches as_one_kernel(Planner *p, Stmt s)
{
    Ctx *cx = p->cx;
    LoopNest nest = examine_nest(p->host, s);
    Launches launch = {0};
    double threads = 1;
    for (Stmt link = s; link; link = next_in_chain(link)) {
        if (link->kind != STMT_FOR || !host_knows(p, link->loop.extent) || !is_independent(&nest, link))
            continue;
        /* A workspace's size cannot follow a host loop. */
        if (!is_size(p->host, link->loop.extent) && allocated_in(cx, link).count)
            continue;
        PUSH(cx, &launch.parallel, (Iter){link->loop.var, link->loop.extent});
        threads *= likely_trips(p, link->loop.extent);
    }
    Housing housing = {{cx, .stmt = house_buffers}, p, .launch = &launch};
    launch.point = rewrite_stmt(&housing.rw, s);
    launch.point = replace_buffers(cx, launch.point, &housing.moved);
    launch.parallel = contiguous_last(cx, launch.parallel, &nest);
    const Hardware *chip = &p->target->hardware;
    double waves = fmax(threads / chip->processors / chip->resident_threads, 1);
    launch.seconds = LAUNCH_SECONDS + serial_stores(p, launch.point) * STORE_SECONDS * waves;
    return launch;
}

static Launches choose_launches(Planner *p, Stmt s);

static void add_part(Planner *p, Launches *launches, Stmt s)
{
    PUSH(p->cx, &launches->parts, choose_launches(p, s));
    launches->seconds += LAST(launches->parts).seconds;
}

static void enter_host_loop(Planner *p, Stmt loop)
{
    assume_inside(p->host->an, loop);
    PUSH(p->cx, &p->host_loops, (Iter){loop->loop.var, loop->loop.extent});
}

static void leave_host_loop(Planner *p, int mark)
{
    p->host_loops.count--;
    forget_since(p->host->an, mark);
}

/* The other families may well do the body faster than is reckoned here. */
static void add_host_loop(Planner *p, Launches *launches, Stmt s, Stmt loop)
{
    int mark = facts_mark(p->host->an);
    enter_host_loop(p, loop);
    launches->host_loop = with_body(p->cx, loop, with_link(p->cx, s, loop, loop->body));
    double round = choose_launches(p, launches->host_loop->body).seconds;
    leave_host_loop(p, mark);
    launches->seconds = round * likely_trips(p, loop->loop.extent);
}

/* Takes the statement apart at the first link that is not a parallel loop. It takes no time if that cannot be done. */
static Launches as_several_kernels(Planner *p, Stmt s, Iters parallel)
{
    Ctx *cx = p->cx;
    Launches launches = {0};
    Iters owners = {0};
    Buffers written = footprint(cx, s).written;
    for (Stmt link = s; link && launches.seconds == 0; link = next_in_chain(link)) {
        if (link->kind == STMT_FOR && find_iter(parallel, link->loop.var)) {
            PUSH(cx, &owners, (Iter){link->loop.var, link->loop.extent});
        } else if (link->kind == STMT_FOR && host_knows(p, link->loop.extent)) {
            add_host_loop(p, &launches, s, link);
        } else if (link->kind == STMT_ALLOC) {
            add_part(p, &launches, with_link(cx, s, link, to_workspace(p, link, owners, &launches.workspaces)));
        } else if (link->kind == STMT_SEQ) {
            EACH (child, link->seq)
                add_part(p, &launches, with_link(cx, s, link, *child));
        } else if (link->kind != STMT_BLOCK &&
                   !(link->kind == STMT_IF && !expr_reads_any(link->branch.condition, written)) &&
                   !(link->kind == STMT_LET && !expr_reads_any(link->let.value, written))) {
            break;
        }
    }
    return launches;
}

static Launches choose_launches(Planner *p, Stmt s)
{
    Launches one = as_one_kernel(p, s);
    if (one.seconds < 3 * LAUNCH_SECONDS)
        return one;
    Launches several = as_several_kernels(p, s, one.parallel);
    return several.seconds > 0 && several.seconds < 0.75 * one.seconds ? several : one;
}

/* Kernels ---------------------------------------------------------------------------------------------------------- */

static void explain_kernel(Builder *b, const Launches *launch)
{
    Ctx *cx = b->k.cx;
    add_note(b, "why not", "no faster family takes it, since %s", b->planner->group.at[0]->obstacle);
    Text names = {0};
    EACH (iter, launch->parallel)
        text_printf(cx, &names, names.count ? ", %s" : "%s", iter->var->name);
    add_note(b, "parallel over", "%s", names.count ? names.at : "nothing, so it runs on one thread");
}

/* Each thread takes one point, or several if there are more than a grid holds. */
static Stmt spread_over_threads(Builder *b, Iters points, Stmt point)
{
    Kernel *k = &b->k;
    Ctx *cx = k->cx;
    Expr count = index_constant(cx, 1);
    EACH (iter, points)
        count = mul(cx, count, maximum(cx, iter->extent, 0));
    count = simplify(b->planner->host->an, count);
    int64_t threads =
        is_int(count) && count->integer < BLOCK_THREADS ? count->integer + !count->integer : BLOCK_THREADS;
    Expr needed = ceil_quotient(cx, count, threads), round = new_index(cx, "round");
    Expr block = launch_along(b, AXIS_BLOCK_X, minimum(cx, needed, MAX_BLOCKS));
    Expr thread = launch_along(b, AXIS_THREAD_X, index_constant(cx, threads));
    Expr position = add(cx, mul(cx, add(cx, mul(cx, round, MAX_BLOCKS), block), threads), thread);
    Map place = {0};
    place_iters(cx, points, position, &place);
    point = guarded(cx, less(cx, position, count), substitute_stmt(cx, point, &place));
    return for_loop(cx, LOOP_SERIAL, round, ceil_quotient(cx, needed, MAX_BLOCKS), point);
}

static Stmt build_kernel(Planner *p, const Launches *launch)
{
    Builder *b = start_kernel(p, "fallback", boolean(p->cx, true), TRUST_POINTERS);
    Kernel *k = &b->k;
    explain_kernel(b, launch);
    Stmt body = spread_over_threads(b, launch->parallel, lower_blocks(k, launch->point));
    return close_kernel(b, vectorize_loops(k, simplify_stmt(k->an, flatten_buffers(k, body))));
}

static Stmt build_host_loop(Planner *p, Stmt loop)
{
    int mark = facts_mark(p->host->an);
    enter_host_loop(p, loop);
    Stmt body = plan_loop_body(p, loop->body);
    leave_host_loop(p, mark);
    return with_body(p->cx, loop, body);
}

static Stmt build_launches(Planner *p, const Launches *launches)
{
    EACH (workspace, launches->workspaces)
        PUSH(p->cx, &p->graph.scratch, *workspace);
    if (launches->point)
        return build_kernel(p, launches);
    if (launches->host_loop)
        return build_host_loop(p, launches->host_loop);
    Stmts parts = {0};
    EACH (part, launches->parts)
        PUSH(p->cx, &parts, build_launches(p, part));
    return seq(p->cx, parts);
}

Stmt plan_as_written(Planner *p)
{
    Launches launches = choose_launches(p, p->group.at[0]->source);
    return build_launches(p, &launches);
}
