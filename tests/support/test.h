/* Tests register themselves, so a suite is just the files of its folder. CK_RUN_CASE=name runs one. */
#pragma once

#include <check.h>

#undef fail /* Check's old macro hides tirc's function */

void register_test(const TTest *test, int repeats);

/* The number in that environment variable, if it is set. */
int test_setting(const char *name, int usual);
/* How many cases a seeded test tries: TIRC_EPISODES, if that is set. */
int episodes(int usual);

/* On a thread with 512 KiB of stack, in 1 GiB of address space. A sanitized or unoptimized build gets more of both. */
void run_confined(void *(*work)(void *data), const void *data);

/* Runs the body once for each _i in [0, repeats), such as the rows of a table. */
#define TEST_EACH(name, repeats)                                   \
    static void name##_body(int _i);                               \
    START_TEST(name)                                               \
    {                                                              \
        name##_body(_i);                                           \
    }                                                              \
    END_TEST                                                       \
    __attribute__((constructor)) static void name##_register(void) \
    {                                                              \
        register_test(name, (int)(repeats));                       \
    }                                                              \
    static void name##_body(__attribute__((unused)) int _i)

#define TEST(name) TEST_EACH(name, 1)

/* A test whose body is run_confined. */
#define TEST_CONFINED(name)                                        \
    static void name##_confined(void);                             \
    static void *name##_thread(__attribute__((unused)) void *data) \
    {                                                              \
        name##_confined();                                         \
        return NULL;                                               \
    }                                                              \
    TEST(name)                                                     \
    {                                                              \
        run_confined(name##_thread, NULL);                         \
    }                                                              \
    static void name##_confined(void)
