#include "passes/plan/tiles/shared_tile.h"

#include "base/integer.h"

enum {
    SWIZZLE_PERIOD_BYTES = 8 * LINE_BYTES,
    MATRIX_ROWS = 8,  /* of one of ldmatrix's matrices */
    MAX_MATRICES = 4, /* that it loads at once */
    WMMA_SIDE = 16,
};

SharedTile lay_out_tile(DType type, const int extents[2], int contiguous, int slots, bool is_swizzled)
{
    int bytes = element_bytes(type), rows = extents[1 - contiguous], row = extents[contiguous];
    SharedTile tile = {NULL, type, {extents[0], extents[1]}, contiguous, slots, .is_swizzled = is_swizzled};
    if (is_swizzled) {
        tile.panel = tile.pitch = (int)gcd_i64(row, LINE_BYTES / bytes);
        tile.panel_stride = rows * tile.pitch;
    } else if (WMMA_SIDE * bytes < WIDEST_ALIGNMENT) {
        /* Side by side in a row, every other fragment would be misaligned. */
        tile.panel = tile.pitch = WMMA_SIDE;
        tile.panel_stride = rows * tile.pitch + WIDEST_ALIGNMENT / bytes;
    } else {
        tile.panel = row;
        tile.pitch = row + VECTOR_BYTES / bytes;
        tile.panel_stride = rows * tile.pitch;
    }
    tile.slot_stride = (int)round_up((int64_t)row / tile.panel * tile.panel_stride, LINE_BYTES / bytes);
    return tile;
}

int64_t tile_bytes(const SharedTile *tile)
{
    return (int64_t)tile->slots * tile->slot_stride * element_bytes(tile->type);
}

void place_tile(Builder *b, SharedTile *tile, const char *name)
{
    int alignment = (int)gcd_i64(SWIZZLE_PERIOD_BYTES, (int64_t)tile->slot_stride * element_bytes(tile->type));
    tile->buffer = new_shared(b, name, tile->type, (int64_t)tile->slots * tile->slot_stride, alignment);
}

static Expr exclusive_or(Builder *b, Expr x, Expr y)
{
    x = simplify(b->k.an, x);
    y = simplify(b->k.an, y);
    return equals_int(y, 0) ? x : binary(b->k.cx, OP_BIT_XOR, x, y);
}

static Expr swizzled(Builder *b, const SharedTile *tile, Expr row, Expr column)
{
    Ctx *cx = b->k.cx;
    int chunk = VECTOR_BYTES / element_bytes(tile->type), chunks = (int)ceil_div(tile->panel, chunk);
    int rows_in_line = LINE_BYTES / VECTOR_BYTES / chunks;
    Expr line = floordiv(cx, row, rows_in_line), part = floormod(cx, row, rows_in_line);
    Expr which = exclusive_or(b, floordiv(cx, column, chunk), floormod(cx, line, chunks));
    Expr in_line = add(cx, mul(cx, part, chunks), which);
    if (tile->twisted > 1) {
        Expr turn = floormod(cx, floordiv(cx, row, tile->twist), tile->twisted);
        in_line = exclusive_or(b, in_line, mul(cx, turn, LINE_BYTES / VECTOR_BYTES / tile->twisted));
    }
    return add(cx, add(cx, mul(cx, line, (int64_t)rows_in_line * tile->pitch), mul(cx, in_line, chunk)),
               floormod(cx, column, chunk));
}

Expr tile_element(Builder *b, const SharedTile *tile, Expr slot, const Expr position[2], int lanes)
{
    Ctx *cx = b->k.cx;
    Expr row = simplify(b->k.an, position[1 - tile->contiguous]), along = simplify(b->k.an, position[tile->contiguous]);
    bool has_panels = tile->panel < tile->extents[tile->contiguous];
    Expr column = has_panels ? floormod(cx, along, tile->panel) : along;
    Expr offset = tile->is_swizzled ? swizzled(b, tile, row, column) : add(cx, mul(cx, row, tile->pitch), column);
    if (has_panels)
        offset = add(cx, offset, mul(cx, floordiv(cx, along, tile->panel), tile->panel_stride));
    return vector_at(cx, tile->buffer, simplify(b->k.an, add(cx, mul(cx, slot, tile->slot_stride), offset)), lanes);
}

typedef struct {
    Builder *builder;
    const SharedTile *tile;
    Layout layout; /* of all the pieces */
    Buffer registers;
    Expr slot, first[2], lane;
} FragmentLoad;

static void locate_register(const FragmentLoad *load, Expr number, Expr lane, Expr position[2])
{
    Ctx *cx = load->builder->k.cx;
    for (int axis = 0; axis < 2; axis++)
        position[axis] = add(cx, load->first[axis], layout_coordinate(cx, &load->layout, axis, number, lane));
}

/* Each word of the registers is one 8x8 matrix, whose rows' addresses come from eight lanes. */
static Stmt load_words(const FragmentLoad *load, int first_word, int words)
{
    Builder *b = load->builder;
    Ctx *cx = b->k.cx;
    const SharedTile *tile = load->tile;
    int each = WORD_BYTES / element_bytes(tile->type);
    Expr word = add(cx, floormod(cx, floordiv(cx, load->lane, MATRIX_ROWS), words), first_word), position[2];
    locate_register(load, mul(cx, word, each), index_constant(cx, 0), position);
    position[1 - tile->contiguous] = add(cx, position[1 - tile->contiguous], floormod(cx, load->lane, MATRIX_ROWS));
    const char *name = format_text(cx, "llvm.nvvm.ldmatrix.sync.aligned.m8n8.x%d%s.b16.p3", words,
                                   tile->contiguous == ALONG_K ? "" : ".trans");
    Expr to = vector_from(cx, load->registers, (int64_t)first_word * each, words * each);
    Expr address = element_address(cx, tile_element(b, tile, load->slot, position, 1));
    return assign_element(cx, to, machine(cx, to->type, name, EXPRS(cx, address)));
}

Stmt load_fragments(Builder *b, const MatrixUnit *unit, MatrixOperand operand, Fragments to, const SharedTile *from,
                    Expr slot, const Expr first[2], Expr lane)
{
    Ctx *cx = b->k.cx;
    int each = unit->registers[operand], count = to.pieces * each, bytes = element_bytes(from->type);
    Stmts loads = {0};
    for (int piece = 0; unit->is_opaque && piece < to.pieces; piece++) {
        const Expr corner[2] = {add(cx, first[ALONG_OUTER], (int64_t)piece * unit->extents[operand]), first[ALONG_K]};
        WmmaMatrix matrix = {tile_element(b, from, slot, corner, 1), index_constant(cx, from->pitch),
                             .contiguous_axis = from->contiguous};
        Expr registers = vector_from(cx, to.registers, (int64_t)piece * each, each);
        PUSH(cx, &loads, wmma_transfer(cx, unit->instruction, operand, true, registers, &matrix));
    }
    if (unit->is_opaque)
        return seq(cx, loads);

    FragmentLoad load = {b,
                         from,
                         layout_repeated(cx, &unit->layouts[operand], ALONG_OUTER, to.pieces),
                         to.registers,
                         slot,
                         {first[0], first[1]},
                         lane};
    int words = (int)gcd_i64(count * bytes / WORD_BYTES, MAX_MATRICES);
    for (int word = 0; unit->uses_ldmatrix && word < count * bytes / WORD_BYTES; word += words)
        PUSH(cx, &loads, load_words(&load, word, words));
    int run = (int)min_i64(layout_run(&unit->layouts[operand], from->contiguous), VECTOR_BYTES / bytes);
    for (int number = 0; !unit->uses_ldmatrix && number < count; number += run) {
        Expr position[2];
        locate_register(&load, index_constant(cx, number), lane, position);
        PUSH(
            cx, &loads,
            assign_element(cx, vector_from(cx, to.registers, number, run), tile_element(b, from, slot, position, run)));
    }
    return seq(cx, loads);
}
