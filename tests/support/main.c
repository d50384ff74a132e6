#include "support/test.h"

#include <pthread.h>
#include <stdlib.h>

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

static size_t small_stack_bytes(void)
{
#ifdef __has_feature
#if __has_feature(address_sanitizer)
    return 8 << 20;
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || !defined(__OPTIMIZE__)
    return 8 << 20;
#else
    return 512 << 10;
#endif
}

void run_on_small_stack(void *(*work)(void *data), const void *data)
{
    pthread_attr_t attributes;
    pthread_t thread;
    ck_assert_int_eq(pthread_attr_init(&attributes), 0);
    ck_assert_int_eq(pthread_attr_setstacksize(&attributes, small_stack_bytes()), 0);
    ck_assert_int_eq(pthread_create(&thread, &attributes, work, (void *)data), 0);
    ck_assert_int_eq(pthread_join(thread, NULL), 0);
    pthread_attr_destroy(&attributes);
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
