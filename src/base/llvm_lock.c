#include "base/llvm_lock.h"

#include <pthread.h>
#include <stdbool.h>

/* Writing is short, and must not wait until no thread happens to be compiling. */
static pthread_rwlock_t llvm_globals = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

void lock_llvm_for_reading(void)
{
    pthread_rwlock_rdlock(&llvm_globals);
}

void lock_llvm_for_writing(void)
{
    pthread_rwlock_wrlock(&llvm_globals);
}

void unlock_llvm(void)
{
    pthread_rwlock_unlock(&llvm_globals);
}

static pthread_mutex_t linker = PTHREAD_MUTEX_INITIALIZER;

void lock_llvm_for_linking(void)
{
    static bool has_linked;
    pthread_mutex_lock(&linker);
    if (has_linked)
        lock_llvm_for_reading();
    else
        lock_llvm_for_writing();
    has_linked = true;
}

void unlock_llvm_after_linking(void)
{
    unlock_llvm();
    pthread_mutex_unlock(&linker);
}
