#include "passes/analysis/alignment.h"

#include "base/integer.h"

static Expr without_cast(Expr e)
{
    return e->op == OP_CAST && is_signed(e->args[0]->type) ? e->args[0] : e;
}

/* The last factor of the product that is a size, or one that is already wished for. Unless wishes are trusted, they
 * come true by substitution, so it must be a variable. */
static Expr size_factor(Kernel *k, Expr product)
{
    Exprs factors = {0};
    flatten_chain(k->cx, OP_MUL, product, &factors);
    Expr found = NULL;
    EACH (factor, factors) {
        Expr size = without_cast(*factor);
        bool suits = is_size(k, size) && !is_int(size) && (size->op == OP_VAR || k->trust == TRUST_WISHES);
        if (suits && is_signed(size->type) && !(found && map_get(&k->wished_divisors, found)))
            found = size;
    }
    return found;
}

static void wish_for(Kernel *k, Expr size, int64_t divisor)
{
    Expr known = map_get(&k->wished_divisors, size);
    Expr wanted = constant(k->cx, size->type, max_i64(divisor, known ? known->integer : 1));
    map_put(k->cx, &k->wished_divisors, size, wanted);
    if (k->trust == TRUST_WISHES)
        assume(k->an, equal(k->cx, floormod(k->cx, size, wanted), 0));
}

/* Notes the sizes that would make `e` a multiple of the width if they were. False if there are no such. */
static bool wish_for_multiple(Kernel *k, Expr e, int width)
{
    Sum sum = as_sum(k->cx, e);
    VEC(Term) misaligned = {0};
    EACH (term, sum.terms) {
        if (term->coefficient % width * (known_divisor(k->an, term->atom) % width) % width == 0)
            continue;
        if (!size_factor(k, term->atom))
            return false;
        PUSH(k->cx, &misaligned, *term);
    }
    /* The smallest product has the innermost pitch, which usually divides the others. */
    while (misaligned.count && sum.constant % width == 0) {
        Term *smallest = misaligned.at;
        EACH (term, misaligned)
            smallest = term->atom->size < smallest->atom->size ? term : smallest;
        wish_for(k, size_factor(k, smallest->atom), width / gcd_i64(width, smallest->coefficient));
        *smallest = misaligned.at[--misaligned.count];
    }
    return sum.constant % width == 0;
}

int trusted_divisor(Kernel *k, Expr e, int most)
{
    int width = 1;
    while (width * 2 <= most)
        width *= 2;
    int known = (int)gcd_i64(width, known_divisor(k->an, e));
    if (known == width || k->trust == TRUST_NOTHING)
        return known;
    if (k->trust == TRUST_POINTERS) {
        wish_for_multiple(k, e, width);
        return known;
    }
    while (width > known && !wish_for_multiple(k, e, width))
        width /= 2;
    return width;
}

int access_lanes(Kernel *k, Buffer buffer, Expr first, int count)
{
    if (is_private(buffer) || count == 1)
        return count;
    if (k->trust == TRUST_NOTHING && has_buffer(k->params, buffer))
        return 1;
    int lanes = trusted_divisor(k, first, (int)min_i64(count, VECTOR_BYTES / element_bytes(buffer->type)));
    require_alignment(k, buffer, (int64_t)lanes * element_bytes(buffer->type));
    return lanes;
}

Expr wished_sizes(const Kernel *k)
{
    Expr all = boolean(k->cx, true);
    EACH (wish, k->wished_divisors.entries)
        all = both(k->cx, all, equal(k->cx, floormod(k->cx, (Expr)wish->key, (Expr)wish->value), 0));
    return all;
}
