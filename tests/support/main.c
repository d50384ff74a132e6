#include "support/test.h"

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/resource.h>

enum { HANG_SECONDS = 600 };

static Suite *suite;

int test_setting(const char *name, int usual)
{
    const char *asked = getenv(name);
    return asked ? (int)strtol(asked, NULL, 10) : usual;
}

/* A long suite runs as TIRC_SHARDS processes, of which this is number TIRC_SHARD. Of a test's rows, only every
 * TIRC_EVERY-th is run. */
void register_test(const TTest *test, int repeats)
{
    static int registered;
    if (registered++ % test_setting("TIRC_SHARDS", 1) != test_setting("TIRC_SHARD", 0))
        return;
    if (!suite)
        suite = suite_create("tirc");
    TCase *single = tcase_create(test->name);
    tcase_set_timeout(single, getenv("TIRC_EPISODES") ? 0 : HANG_SECONDS);
    int every = test_setting("TIRC_EVERY", 1);
    for (int row = repeats < every ? 0 : registered % every; row < repeats; row += every)
        tcase_add_loop_test(single, test, row, row + 1);
    suite_add_tcase(suite, single);
}

int episodes(int usual)
{
    return test_setting("TIRC_EPISODES", usual);
}

static bool is_instrumented(void)
{
#ifdef __has_feature
#if __has_feature(address_sanitizer)
    return true;
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
    return true;
#else
    return false;
#endif
}

void run_confined(void *(*work)(void *data), const void *data)
{
    struct rlimit usual;
    ck_assert_int_eq(getrlimit(RLIMIT_AS, &usual), 0);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, is_instrumented() ? &usual : &(struct rlimit){1 << 30, usual.rlim_max}), 0);
    pthread_attr_t attributes;
    pthread_t thread;
    ck_assert_int_eq(pthread_attr_init(&attributes), 0);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, is_instrumented() ? 8 << 20 : 512 << 10), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, work, (void *)data), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
    ck_assert_int_eq(setrlimit(RLIMIT_AS, &usual), 0);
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
