/* The instruction table checks itself: each layout holds every element of its operand equally often. */
#include "passes/tile/instructions.h"

#include "support/test.h"

static void expect_even_cover(Ctx *cx, const Layout *layout, int lanes, int rows, int columns)
{
    ck_assert_int_eq(layout_count(layout, HELD_BY_LANE), lanes);
    ck_assert_int_eq(layout_extent(layout, 0), rows);
    ck_assert_int_eq(layout_extent(layout, 1), columns);
    int registers = layout_count(layout, HELD_BY_REGISTER);
    int *holders = NEW_ARRAY(cx, int, rows *columns);
    for (int i = 0; i < lanes * registers; i++)
        holders[layout_at(cx, layout, 0, i / lanes, i % lanes) * columns +
                layout_at(cx, layout, 1, i / lanes, i % lanes)]++;
    for (int i = 0; i < rows * columns; i++)
        ck_assert_int_eq(holders[i], lanes * registers / (rows * columns));
}

TEST(layouts_cover_their_operands)
{
    Ctx cx = {0};
    for (int i = 0; i < instruction_count(); i++) {
        const MatrixInstruction *row = instruction_at(i);
        if (!row->layouts[OPERAND_C])
            continue;
        expect_even_cover(&cx, row->layouts[OPERAND_A], row->lanes, row->shape.m, row->shape.k);
        expect_even_cover(&cx, row->layouts[OPERAND_B], row->lanes, row->shape.n, row->shape.k);
        expect_even_cover(&cx, row->layouts[OPERAND_C], row->lanes, row->shape.m, row->shape.n);
        Layout wider = layout_repeated(&cx, row->layouts[OPERAND_C], ALONG_N, 3);
        expect_even_cover(&cx, &wider, row->lanes, row->shape.m, 3 * row->shape.n);
    }
    ctx_release(&cx);
}

TEST(every_row_is_chosen_on_some_chip)
{
    for (int i = 0; i < instruction_count(); i++) {
        const MatrixInstruction *row = instruction_at(i);
        bool is_chosen = false;
        for (int t = 0; t < target_count(); t++)
            is_chosen |= choose_instruction(target_at(t), row->lanes, row->shape) == row;
        ck_assert_msg(is_chosen, "row %d, %s", i, row->intrinsic);
    }
}
