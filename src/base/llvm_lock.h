/* Registering a back end writes LLVM's globals, so it runs alone. The optimizer and code generators only read them. */
#pragma once

void lock_llvm_for_reading(void);
void lock_llvm_for_writing(void);
void unlock_llvm(void);

/* lld does one link at a time, and the first registers every back end. Later ones do not wait for compilations. */
void lock_llvm_for_linking(void);
void unlock_llvm_after_linking(void);
