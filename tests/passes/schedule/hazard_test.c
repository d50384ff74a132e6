/* Steps that a function's unusual details should change, or stop. */
#include "session.h"

#include <string.h>

static const struct {
    const char *function, *steps;
    const char *reason; /* NULL if they are taken */
} hazards[] = {
    {"automaton", "sch.reindex('S', ('read', 0))", "also writes 'S', which picks the element"},
    {"extremes", "sch.rfactor(sch.get_loops('E')[1], 0)", NULL},
    {"named_index", "sch.pad_einsum('S', [1, 8])", NULL},
    {"conditional", "sch.cache_read('C', 0, 'global')", "block \"D\" reads 'B' outside the condition"},
    {"conditional", "sch.cache_read('C', 0, 'global', ['C'])", NULL},
    {"scratch", "i, j = sch.get_loops('B'); sch.reorder(j, i)", "may be written by block \"B\" in another"},
    {"self_guarded", "sch.blockize(sch.get_loops('B')[0])", NULL},
};

TEST_EACH(a_hazard_is_refused_or_keeps_the_result, COUNT_OF(hazards))
{
    Session *session = start_file_session(KERNELS "hazards.py", hazards[_i].function, 0);
    const char *refusal = try_lines(session, "%s", hazards[_i].steps), *reason = hazards[_i].reason;
    ck_assert_msg(reason ? refusal && strstr(refusal, reason) : !refusal, "%s gave: %s", hazards[_i].steps,
                  refusal ? refusal : "no error");
    ck_assert(expect_same_result(session));
    ck_assert_pstr_eq(expect_correct_or_refused(session, "sm_80"), NULL);
}
