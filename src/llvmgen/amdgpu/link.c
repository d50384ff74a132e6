/* lld works on paths. Given a regular file to write, it would make a temporary one beside it and install signal
 * handlers to remove that, so it writes to a pipe. Nothing touches the disk. */
#include "llvmgen/amdgpu/link.h"

#include "base/llvm_lock.h"
#include "llvmgen/amdgpu/lld.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <unistd.h>

enum { READ_END, WRITE_END };

typedef struct {
    int input, pipe[2], finished; /* -1 if not open; the last is an eventfd */
    FILE *collector;              /* of `output` */
    char *output;
    size_t output_size;
} Link;

static void release_link(void *resource)
{
    Link *link = resource;
    const int descriptors[] = {link->input, link->pipe[READ_END], link->pipe[WRITE_END], link->finished};
    for (int i = 0; i < COUNT_OF(descriptors); i++)
        if (descriptors[i] >= 0)
            close(descriptors[i]);
    if (link->collector)
        fclose(link->collector);
    free(link->output);
}

static void require(Ctx *cx, bool succeeded)
{
    if (!succeeded)
        fail(cx, NO_LOC, "cannot link the code object: %s", strerrordesc_np(errno));
}

/* Drains the pipe even if memory runs out, or lld would wait for ever. The pipe's end is no sign that lld has finished,
 * since a process that the host forks meanwhile keeps it open. */
static void collect_output(Link *link)
{
    char chunk[1 << 14];
    for (;;) {
        struct pollfd waits[] = {{link->finished, POLLIN, 0}, {link->pipe[READ_END], POLLIN, 0}};
        bool has_finished = poll(waits, COUNT_OF(waits), -1) > 0 && waits[0].revents;
        for (ssize_t size = 0; (size = read(link->pipe[READ_END], chunk, sizeof chunk)) > 0;)
            fwrite(chunk, 1, (size_t)size, link->collector);
        if (has_finished)
            return;
    }
}

typedef struct {
    const char *input, *output;
    int finished, status;
    char message[512];
} Linking;

/* lld keeps each link's sections in memory that is freed only when the thread ends, so it gets a thread of its own. */
static void *link_on_thread(void *data)
{
    Linking *job = data;
    lock_llvm_for_linking();
    job->status = run_lld(job->input, job->output, job->message, sizeof job->message);
    unlock_llvm_after_linking();
    eventfd_write(job->finished, 1);
    return NULL;
}

static void run_linker(Ctx *cx, Link *link)
{
    Linking job = {.input = format_text(cx, "/proc/self/fd/%d", link->input),
                   .output = format_text(cx, "/proc/self/fd/%d", link->pipe[WRITE_END]),
                   .finished = link->finished};
    pthread_t linker;
    errno = pthread_create(&linker, NULL, link_on_thread, &job);
    require(cx, errno == 0);
    collect_output(link);
    pthread_join(linker, NULL);
    if (job.status != 0)
        fail(cx, NO_LOC, "cannot link the code object: %s", job.message);
}

Bytes link_code_object(Ctx *cx, Bytes object)
{
    Link *link = NEW(cx, Link);
    *link = (Link){.input = -1, .pipe = {-1, -1}, .finished = -1};
    Cleanup *cleanup = defer(cx, release_link, link);
    link->input = memfd_create("tirc", MFD_CLOEXEC);
    require(cx, link->input >= 0 && write(link->input, object.at, object.size) == (ssize_t)object.size);
    link->collector = open_memstream(&link->output, &link->output_size);
    require(cx, link->collector && pipe2(link->pipe, O_CLOEXEC) == 0);
    link->finished = eventfd(0, EFD_CLOEXEC);
    require(cx, link->finished >= 0 && fcntl(link->pipe[READ_END], F_SETFL, O_NONBLOCK) == 0);
    run_linker(cx, link);
    require(cx, fflush(link->collector) == 0 && !ferror(link->collector));
    Bytes linked = {ctx_copy(cx, link->output, link->output_size + 1, 1), link->output_size};
    cleanup_now(cleanup);
    return linked;
}
