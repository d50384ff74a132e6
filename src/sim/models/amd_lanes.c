/* AMD's fixed patterns for passing words between lanes. What inactive lanes give varies, so most need the whole wave.
 */
#include "sim/models/models.h"

enum { ROW = 16, BANK = 4, NO_SOURCE = -1, UNKNOWN_CONTROL = -2 };

static int within_row(int lane, int place)
{
    return place >= 0 && place < ROW ? lane - lane % ROW + place : NO_SOURCE;
}

static int quad_source(int lane, uint32_t selectors)
{
    return lane - lane % BANK + (int)(selectors >> lane % BANK * 2 & 3);
}

static int gfx9_dpp_source(int lane, uint32_t control)
{
    switch (control) {
    case 0x130: return lane + 1 < MAX_WARP_LANES ? lane + 1 : NO_SOURCE;
    case 0x134: return (lane + 1) % MAX_WARP_LANES;
    case 0x138: return lane ? lane - 1 : NO_SOURCE;
    case 0x13c: return (lane + MAX_WARP_LANES - 1) % MAX_WARP_LANES;
    case 0x142: return lane >= ROW ? lane - lane % ROW - 1 : NO_SOURCE;
    case 0x143: return lane >= 2 * ROW ? 2 * ROW - 1 : NO_SOURCE;
    default: return UNKNOWN_CONTROL;
    }
}

static int dpp_source(int lane, uint32_t control, bool is_rdna)
{
    int place = lane % ROW, amount = (int)(control % ROW);
    if (control <= 0xff)
        return quad_source(lane, control);
    if (control == 0x140 || control == 0x141) /* mirrors of a row, and of its halves */
        return lane ^ (control == 0x140 ? 15 : 7);
    switch (control - amount) {
    case 0x100: return amount ? within_row(lane, place + amount) : UNKNOWN_CONTROL;
    case 0x110: return amount ? within_row(lane, place - amount) : UNKNOWN_CONTROL;
    case 0x120: return amount ? within_row(lane, (place + ROW - amount) % ROW) : UNKNOWN_CONTROL;
    case 0x150: return is_rdna ? within_row(lane, amount) : UNKNOWN_CONTROL;
    case 0x160: return is_rdna ? lane ^ amount : UNKNOWN_CONTROL;
    default: return is_rdna ? UNKNOWN_CONTROL : gfx9_dpp_source(lane, control);
    }
}

static _Noreturn void refuse_control(Warp *warp, const Site *site, uint32_t control)
{
    Block *block = warp->lanes->block;
    stop(block, warp_actor(warp), site->line, "gives %s the control %#x, which the simulator does not know on %s",
         site->model.title, control, block->run->kernel->chip->name);
}

static void run_dpp(Warp *warp, const Site *site)
{
    enum { OLD, VALUE, CONTROL, ROW_MASK, BANK_MASK, GIVES_ZERO };
    const Thread *first = warp->lanes;
    bool is_rdna = first->block->run->kernel->chip->features & HAS_RDNA;
    EACH_LANE (lane, warp->here) {
        int source = dpp_source((int)lane, operand_word(first, CONTROL), is_rdna);
        if (source == UNKNOWN_CONTROL)
            refuse_control(warp, site, operand_word(first, CONTROL));
        bool is_enabled =
            operand_word(first, ROW_MASK) >> lane / ROW & operand_word(first, BANK_MASK) >> lane % ROW / BANK & 1;
        uint32_t value = operand_word(&warp->lanes[lane], OLD);
        if (is_enabled && source != NO_SOURCE)
            value = operand_word(&warp->lanes[source], VALUE);
        else if (is_enabled && operand_word(first, GIVES_ZERO))
            value = 0;
        set_result_word(&warp->lanes[lane], 0, value);
    }
}

/* (value, pattern): of a quad, or three masks that are applied to the lane's low five bits. */
static void run_swizzle(Warp *warp, const Site *site)
{
    uint32_t pattern = operand_word(warp->lanes, 1);
    if (pattern > 0x80ff)
        refuse_control(warp, site, pattern);
    EACH_LANE (lane, warp->here) {
        uint64_t masked = (lane & 32) | ((((lane & pattern) | pattern >> 5) ^ pattern >> 10) & 31);
        uint64_t source = pattern & 0x8000 ? (uint64_t)quad_source((int)lane, pattern) : masked;
        set_result_word(&warp->lanes[lane], 0, operand_word(&warp->lanes[source], 0));
    }
}

/* (old, value, 16 selectors of four bits, ...). The variant leads to the row that is read. */
static void run_permlane(Warp *warp, const Site *site)
{
    uint64_t selectors = operand_pointer(warp->lanes, 2);
    EACH_LANE (lane, warp->here) {
        int source = within_row((int)lane ^ site->model.variant, (int)(selectors >> lane % ROW * 4 & 15));
        set_result_word(&warp->lanes[lane], 0, operand_word(&warp->lanes[source], 1));
    }
}

/* (first, second, ...): the first's odd groups of lanes change places with the second's even ones. */
static void run_swap(Warp *warp, const Site *site)
{
    uint64_t group = site->model.variant;
    EACH_LANE (lane, warp->here) {
        Thread *thread = &warp->lanes[lane];
        int kept = (lane & group) != 0;
        set_result_word(thread, kept, operand_word(thread, kept));
        set_result_word(thread, !kept, operand_word(&warp->lanes[lane ^ group], kept));
    }
}

static void read_first_lane(Warp *warp, const Site *site)
{
    EACH_LANE (lane, warp->here)
        for (int word = 0; word < site->model.variant; word++)
            set_result_word(&warp->lanes[lane], word, operand_word(&warp->lanes[__builtin_ctzll(warp->here)], word));
}

static uint32_t named_lane(const Warp *warp, int lane)
{
    return operand_word(&warp->lanes[lane], 1) % lane_count(warp->lanes);
}

static uint64_t needs_named_lane(const Warp *warp, int lane)
{
    return (uint64_t)1 << named_lane(warp, lane);
}

static void read_lane(Warp *warp, const Site *site)
{
    uint32_t source = named_lane(warp, __builtin_ctzll(warp->here));
    EACH_LANE (lane, warp->here) {
        Thread *thread = &warp->lanes[lane];
        if (named_lane(warp, (int)lane) != source)
            stop(thread->block, thread->index, site->line, "gives readlane another lane than the wave's first does");
        set_result_word(thread, 0, operand_word(&warp->lanes[source], 0));
    }
}

#define WHOLE(name, function, kind) \
    {.title = (name), .variant = (kind), .needs = needs_whole_warp, .run_together = (function)}

const ModelRow amd_lane_models[] = {
    {"amdgcn.update.dpp.i32", HAS_AMD, WHOLE("a DPP move", run_dpp, 0)},
    {"amdgcn.update.dpp.f32", HAS_AMD, WHOLE("a DPP move", run_dpp, 0)},
    {"amdgcn.ds.swizzle", HAS_AMD, WHOLE("ds.swizzle", run_swizzle, 0)},
    {"amdgcn.permlane16.i32", HAS_RDNA, WHOLE("a permlane", run_permlane, 0)},
    {"amdgcn.permlanex16.i32", HAS_RDNA, WHOLE("a permlane", run_permlane, ROW)},
    {"amdgcn.permlane16.swap", HAS_MFMA_GFX950, WHOLE("a permlane", run_swap, ROW)},
    {"amdgcn.permlane32.swap", HAS_MFMA_GFX950, WHOLE("a permlane", run_swap, 2 * ROW)},
    {"amdgcn.readfirstlane.i32",
     HAS_AMD,
     {.title = "readfirstlane", .needs = needs_no_lane, .run_together = read_first_lane, .variant = 1}},
    {"amdgcn.readfirstlane.i64",
     HAS_AMD,
     {.title = "readfirstlane", .needs = needs_no_lane, .run_together = read_first_lane, .variant = 2}},
    {"amdgcn.readlane.i32", HAS_AMD, {.title = "readlane", .needs = needs_named_lane, .run_together = read_lane}},
    {"amdgcn.readlane.f32", HAS_AMD, {.title = "readlane", .needs = needs_named_lane, .run_together = read_lane}},
    {0},
};
