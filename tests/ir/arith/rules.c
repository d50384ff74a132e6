#include "reference.h"

#include "ir/arith/analyzer.h"
#include "ir/arith/rules.h"
#include "ir/walk.h"
#include "support/test.h"

/* A rule with one or two variables is tried on all 8-bit values. One with three only compares them, and gets these,
 * which include both ends of each type. */
static const int samples[] = {-128, -127, -5, -4, -3, -2, -1, 0, 1, 2, 3, 4, 5, 126, 127};

typedef struct {
    const Rule *rule;
    DType type;
    Expr vars[RULE_VARS];
    Expr pattern, result, guard;
} Instance;

static void instantiate(Ctx *cx, void *data)
{
    Instance *instance = data;
    const Rule *rule = instance->rule;
    for (int i = 0; i < RULE_VARS; i++)
        instance->vars[i] = new_data_var(cx, "v", instance->type);
    instance->pattern = instantiate_rule_text(cx, rule->pattern, instance->vars);
    instance->result = instantiate_rule_text(cx, rule->result, instance->vars);
    instance->guard = rule->guard ? instantiate_rule_text(cx, rule->guard, instance->vars) : boolean(cx, true);
}

static void check_on_values(Instance *instance)
{
    bool has_three = uses_var(instance->pattern, instance->vars[2]);
    int count = has_three ? COUNT_OF(samples) : 256, applied = 0;
    for (int n = 0; n < count * count * (has_three ? count : 1); n++) {
        Number values[RULE_VARS];
        for (int i = 0, rest = n; i < RULE_VARS; i++, rest /= count)
            values[i] = wrapped(instance->type, has_three ? samples[rest % count] : rest % count);
        World world = {{instance->vars, RULE_VARS, 0}, .values = values};
        Number before = value_in(&world, instance->pattern, 0);
        if (!value_in(&world, instance->guard, 0) || world.is_undefined)
            continue;
        applied++;
        if (value_in(&world, instance->result, 0) != before || world.is_undefined)
            ck_abort_msg("%s is wrong for %d, %d, %d", instance->rule->pattern, (int)values[0], (int)values[1],
                         (int)values[2]);
    }
    ck_assert_int_gt(applied, 0);
}

static void check_that_it_fires(Ctx *cx, void *data)
{
    const Instance *instance = data;
    Analyzer *an = new_analyzer(cx, NULL);
    assume(an, instance->guard);
    ck_assert_msg(apply_rules(an, instance->pattern) == instance->result, "%s does not fire", instance->rule->pattern);
}

TEST_EACH(each_rule_holds_and_fires, rule_count())
{
    Ctx cx = {0};
    const DType types[] = {TYPE(I8), TYPE(U8), TYPE(BOOL)};
    int suited = 0;
    for (int i = 0; i < COUNT_OF(types); i++) {
        Instance instance = {rule_at(_i), .type = types[i]};
        if (!protect(&cx, instantiate, &instance))
            continue;
        check_on_values(&instance);
        if (suited++ == 0)
            ck_assert(protect(&cx, check_that_it_fires, &instance));
    }
    ck_assert_int_gt(suited, 0);
    ctx_release(&cx);
}
