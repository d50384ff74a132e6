# The shared LLVM comes first, so that any of its symbols that tirc left open would be bound to it.
tirc_suite(other_llvm ${LLVM_LIB_DIR}/libLLVM.so tirc)
target_sources(test_other_llvm PRIVATE ../client.c)
target_include_directories(test_other_llvm SYSTEM PRIVATE ${LLVM_INCLUDE_DIR})
