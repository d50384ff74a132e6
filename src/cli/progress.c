#include "progress.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <time.h>
#include <unistd.h>

/* A terminal has one line that is rewritten. A log gets few. */
void print_progress(Progress *progress, const char *format, ...)
{
    struct timespec clock = {0};
    clock_gettime(CLOCK_MONOTONIC, &clock);
    double now = (double)clock.tv_sec + (double)clock.tv_nsec * 1e-9;
    if (now < progress->next_seconds)
        return;
    bool is_first = progress->next_seconds == 0 && !progress->starts_at_once, is_terminal = isatty(STDERR_FILENO);
    progress->next_seconds = now + (!is_terminal ? 10 : is_first ? 2 : 0.25);
    if (is_first)
        return;
    fputs(is_terminal ? "\033[Ktirc: " : "tirc: ", stderr);
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stderr, format, arguments);
    va_end(arguments);
    fputc(is_terminal ? '\r' : '\n', stderr);
    progress->is_shown = is_terminal;
}

void show_progress(void *data, const char *kernel, uint64_t done, uint64_t total)
{
    print_progress(data, "simulating %s: %" PRIu64 " of %" PRIu64 " blocks", kernel, done, total);
}

void end_progress(Progress *progress)
{
    if (progress->is_shown)
        fputs("\033[K", stderr);
    progress->is_shown = false;
}
