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

    /* Loops that may not run at all. */
    {"triangle", "sch.decompose_reduction('S', sch.get_loops('S')[1])", NULL},
    {"triangle", "sch.blockize(sch.get_loops('S')[0])", NULL},
    {"triangle", "sch.cache_write('S', 0, 'global')", "may have no terms"},
    {"ragged", "sch.decompose_reduction('S', sch.get_loops('S')[1])", "depends on data"},
    {"ragged", "sch.blockize(sch.get_loops('S')[1])", "depends on data"},
    {"ragged", "sch.cache_write('S', 0, 'global')", "may have no terms"},
    {"repeated", "sch.cache_write('B', 0, 'global')", NULL},
    {"repeated", "sch.reverse_compute_inline('B')", "may skip some of its instances"},
    {"repeated", "sch.reverse_compute_at('B', sch.get_loops('X')[0])", "may skip some of its instances"},
    {"repeated", "sch.transform_block_layout('B', lambda i: (i // 2, i % 2))", "may skip some of its instances"},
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
