/* The command stops at its first failure. */
#pragma once

#include <stddef.h>

enum { EXIT_REFUSED = 1, EXIT_USAGE = 2, EXIT_SIGNALLED = 128 };

/* Runs no exit handlers, since work is half done: the system takes back memory and devices. */
_Noreturn void stop(int status);

/* Prints "SUBJECT: error: ...", where the subject is a file or, if NULL, tirc itself. */
_Noreturn void refuse(const char *subject, const char *format, ...) __attribute__((format(printf, 2, 3)));
_Noreturn void wrong_usage(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Zeroed. */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
/* Passes on the result of a function that returns NULL only when memory runs out. */
void *allocated(void *memory) __attribute__((returns_nonnull));
