/* Whether every read keeps its value when the work of a block moves. */
#include "passes/schedule/touch.h"

Move begin_move(Schedule *sch, Place block, Buffers left_out)
{
    Footprint used = footprint(sch->cx, block->stmt);
    Move move = {traits_of(sch, block->stmt)->block, .written = used.written};
    EACH (buffer, used.written)
        add_buffer(sch->cx, &used.read, *buffer);
    EACH (buffer, used.read) {
        if (!has_buffer(left_out, *buffer)) {
            PUSH(sch->cx, &move.buffers, *buffer);
            PUSH(sch->cx, &move.before, touches_of(sch, *buffer));
        }
    }
    return move;
}

static bool conflicts(const Touch *touch, const Touch *other)
{
    return (touch->is_write || other->is_write) && !(touch->is_write && is_by(other, touch->traits.block));
}

/* Inside a common loop, only a finished element of the same iteration may pass from one to the other. */
static void check_meeting(Schedule *sch, Touches touches, const Touch *a, const Touch *b, bool needs_cover)
{
    Ctx *cx = sch->cx;
    const Touch *write = a->is_write ? a : b, *read = a->is_write ? b : a;
    if (write->is_init && !read->is_write && sole_write(touches))
        return;
    if (read->is_write || write != sole_write(touches) || is_by(read, write->traits.block))
        refuse(sch, "%s overwrites '%s' in a loop in which %s uses it", toucher_name(cx, write), write->buffer->name,
               toucher_name(cx, read));
    (needs_cover ? require_handed_over : require_finished)(sch, write, read);
}

/* The conflicting touches that come before this one. */
static Touches checked_predecessors(Schedule *sch, Touches touches, const Touch *touch, bool needs_cover)
{
    Touches earlier = {0};
    EACH (other, touches) {
        if (other == touch || !conflicts(touch, other))
            continue;
        if (shares_a_loop(touch, other))
            check_meeting(sch, touches, touch, other, needs_cover);
        if (other < touch)
            PUSH(sch->cx, &earlier, *other);
    }
    return earlier;
}

static void check_moved_buffer(Schedule *sch, const Move *move, Buffer buffer, Touches before, Blocks to)
{
    Ctx *cx = sch->cx;
    bool is_write = has_buffer(move->written, buffer), is_ever_written = false;
    const Touch *old = NULL;
    EACH (touch, before) {
        is_ever_written |= touch->is_write;
        if (!old && is_by(touch, move->from) && touch->is_write == is_write)
            old = touch;
    }
    if (!old || !is_ever_written)
        return;
    /* An element of a parameter has a value even before it is written. */
    Touches was = checked_predecessors(sch, before, old, is_param(sch, buffer));
    EACH (touch, before)
        if (touch > old && is_by(touch, move->from) && touch->is_write == is_write)
            checked_predecessors(sch, before, touch, is_param(sch, buffer));
    Touches after = touches_of(sch, buffer);
    EACH (touch, after) {
        if (!has_block(to, touch->traits.block) || touch->is_write != is_write)
            continue;
        Touches is = checked_predecessors(sch, after, touch, true);
        if (is.count == was.count)
            continue;
        // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the longer of the two is not empty
        Touch passed = is.count > was.count ? LAST(is) : LAST(was);
        refuse(sch, "%s would move past %s, which %s '%s'", toucher_name(cx, old), toucher_name(cx, &passed),
               passed.is_write ? "writes" : "reads", buffer->name);
    }
}

void check_move(Schedule *sch, const Move *move, Blocks to)
{
    for (int i = 0; i < move->buffers.count; i++)
        check_moved_buffer(sch, move, move->buffers.at[i], move->before.at[i], to);
}
