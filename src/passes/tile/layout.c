#include "passes/tile/layout.h"

static int digit_count(const Layout *layout)
{
    int count = 0;
    while (count < MAX_LAYOUT_DIGITS && layout->digits[count].extent)
        count++;
    return count;
}

int layout_count(const Layout *layout, Holder holder)
{
    int count = 1;
    for (int i = 0; i < digit_count(layout); i++)
        if (layout->digits[i].holder == holder)
            count *= layout->digits[i].extent;
    return count;
}

int layout_extent(const Layout *layout, int axis)
{
    int extent = 1;
    for (int i = 0; i < digit_count(layout); i++)
        if (layout->digits[i].axis == axis)
            extent += (layout->digits[i].extent - 1) * layout->digits[i].stride;
    return extent;
}

int layout_run(const Layout *layout, int axis)
{
    int run = 1;
    for (int i = 0; i < digit_count(layout); i++) {
        LayoutDigit digit = layout->digits[i];
        if (digit.holder != HELD_BY_REGISTER || digit.extent == 1)
            continue;
        if (digit.axis != axis || digit.stride != run)
            break;
        run *= digit.extent;
    }
    return run;
}

Expr layout_coordinate(Ctx *cx, const Layout *layout, int axis, Expr number, Expr lane)
{
    const Expr numbers[HOLDER_COUNT] = {number, lane};
    int64_t place[HOLDER_COUNT] = {1, 1};
    Expr coordinate = index_constant(cx, 0);
    for (int i = 0; i < digit_count(layout); i++) {
        LayoutDigit digit = layout->digits[i];
        Expr value = floormod(cx, floordiv(cx, numbers[digit.holder], place[digit.holder]), digit.extent);
        if (digit.axis == axis)
            coordinate = add(cx, coordinate, mul(cx, value, digit.stride));
        place[digit.holder] *= digit.extent;
    }
    return coordinate;
}

int layout_at(Ctx *cx, const Layout *layout, int axis, int number, int lane)
{
    return (int)layout_coordinate(cx, layout, axis, index_constant(cx, number), index_constant(cx, lane))->integer;
}

Layout layout_repeated(Ctx *cx, const Layout *layout, int axis, int times)
{
    Layout result = *layout;
    int count = digit_count(layout);
    if (count == MAX_LAYOUT_DIGITS)
        fail(cx, cx->here, "a layout has more than %d digits", MAX_LAYOUT_DIGITS);
    result.digits[count] = (LayoutDigit){HELD_BY_REGISTER, times, axis, layout_extent(layout, axis)};
    return result;
}
