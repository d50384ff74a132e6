/* cp.async. A copy takes effect at the wait that covers it, which is as late as the chip may leave it. */
#include "sim/counts.h"
#include "sim/memory.h"
#include "sim/models/barriers.h"

enum { WORD_BYTES = 4, WIDEST_COPY = 16 };
enum { WHOLE, WITH_SOURCE_SIZE };

/* (destination, source[, source bytes]); what the source lacks is filled with zeros. */
static void start_copy(Thread *thread, const Site *site)
{
    Block *block = thread->block;
    uint32_t bytes = site->model.bytes;
    uint32_t source_bytes = site->model.variant == WITH_SOURCE_SIZE ? operand_word(thread, 4) : bytes;
    if (source_bytes > bytes)
        stop(block, thread->index, site->line, "gives a cp.async of %u bytes a source of %u", bytes, source_bytes);
    if (block->counts) {
        count_access(thread, &site->pointers[0], operand_pointer(thread, 0), bytes);
        count_access(thread, &site->pointers[1], operand_pointer(thread, 2), source_bytes);
    }
    const char *source = NULL;
    if (source_bytes) {
        source = load_some(thread, &site->pointers[1], operand_pointer(thread, 2), source_bytes);
        __builtin_prefetch(source, 0, 2);
    }
    uint64_t address = operand_pointer(thread, 0);
    start_async_write(thread, &site->pointers[0], address);

    uint32_t number = (uint32_t)(address - SHARED_BASE) / WORD_BYTES + 1;
    block->copies[number] =
        (Copy){.site = site, .source = source, .source_bytes = source_bytes, .group = thread->copy_groups};
    *(thread->oldest_copy ? &block->copies[thread->newest_copy].next : &thread->oldest_copy) = number;
    thread->newest_copy = number;
}

static void finish_oldest_copy(Thread *thread)
{
    Block *block = thread->block;
    const Copy *copy = &block->copies[thread->oldest_copy];
    uint32_t offset = (thread->oldest_copy - 1) * WORD_BYTES, bytes = copy->site->model.bytes;
    /* The source is read now too, so a write to it since the last barrier races. */
    if (copy->source_bytes)
        load_some(thread, &copy->site->pointers[1], (uint64_t)copy->source, copy->source_bytes);
    if (copy->source_bytes == WIDEST_COPY) {
        memcpy(block->shared + offset, copy->source, WIDEST_COPY);
    } else {
        memset(block->shared + offset, 0, bytes);
        if (copy->source_bytes)
            memcpy(block->shared + offset, copy->source, copy->source_bytes);
    }
    track_copy_end(block, thread->index, SHARED_BASE + offset, bytes);
    thread->oldest_copy = copy->next;
}

static void commit_group(Thread *thread, const Site *site)
{
    (void)site;
    thread->copy_groups++;
}

/* Copies that are in no group yet are not waited for. */
static void wait_for_groups(Thread *thread, uint32_t may_remain)
{
    while (thread->oldest_copy && thread->copy_groups - thread->block->copies[thread->oldest_copy].group > may_remain)
        finish_oldest_copy(thread);
}

static void wait_group(Thread *thread, const Site *site)
{
    (void)site;
    wait_for_groups(thread, operand_word(thread, 0));
}

static void wait_all(Thread *thread, const Site *site)
{
    commit_group(thread, site);
    wait_for_groups(thread, 0);
}

/* The mbarrier is signalled when the copies have landed, and only through it can another thread learn of them. */
static void arrive_after_copies(Thread *thread, const Site *site)
{
    while (thread->oldest_copy)
        finish_oldest_copy(thread);
    arrive(thread, site, mbarrier_at(thread, site->pointers, operand_pointer(thread, 0), false), 1, 0);
}

static const Access signals[] = {{MBARRIER_ACCESS}, {0}};

#define COPY(size, kind) \
    {.title = "a cp.async", .run = start_copy, .variant = (kind), .bytes = (size), .alignment = (size), .writes = true}

const ModelRow async_copy_models[] = {
    {"nvvm.cp.async.ca.shared.global.4", HAS_SM80, COPY(4, WHOLE)},
    {"nvvm.cp.async.ca.shared.global.8", HAS_SM80, COPY(8, WHOLE)},
    {"nvvm.cp.async.ca.shared.global.16", HAS_SM80, COPY(16, WHOLE)},
    {"nvvm.cp.async.cg.shared.global.16", HAS_SM80, COPY(16, WHOLE)},
    {"nvvm.cp.async.ca.shared.global.4.s", HAS_SM80, COPY(4, WITH_SOURCE_SIZE)},
    {"nvvm.cp.async.ca.shared.global.8.s", HAS_SM80, COPY(8, WITH_SOURCE_SIZE)},
    {"nvvm.cp.async.ca.shared.global.16.s", HAS_SM80, COPY(16, WITH_SOURCE_SIZE)},
    {"nvvm.cp.async.cg.shared.global.16.s", HAS_SM80, COPY(16, WITH_SOURCE_SIZE)},
    {"nvvm.cp.async.commit.group", HAS_SM80, {.run = commit_group}},
    {"nvvm.cp.async.wait.group", HAS_SM80, {.run = wait_group}},
    {"nvvm.cp.async.wait.all", HAS_SM80, {.run = wait_all}},
    {"nvvm.cp.async.mbarrier.arrive.noinc.shared",
     HAS_SM80,
     {.title = "an mbarrier", .run = arrive_after_copies, .pointers = signals, .needs_clocks = true}},
    {0},
};
