#include "support/test.h"

#include <stdlib.h>

enum { HANG_SECONDS = 600 };

static Suite *suite;

void register_test(const TTest *test, int repeats)
{
    if (!suite)
        suite = suite_create("tirc");
    TCase *single = tcase_create(test->name);
    tcase_set_timeout(single, HANG_SECONDS);
    tcase_add_loop_test(single, test, 0, repeats);
    suite_add_tcase(suite, single);
}

int episodes(int usual)
{
    const char *asked = getenv("TIRC_EPISODES");
    return asked ? (int)strtol(asked, NULL, 10) : usual;
}

int main(void)
{
    setenv("TIRC_CACHE", "off", 1); /* a test of the cache gives it a folder of its own */
    setenv("TIRC_RECORDS", "off", 1);
    SRunner *runner = srunner_create(suite);
    srunner_run_all(runner, CK_ENV);
    int ran = srunner_ntests_run(runner);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return ran > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
