# tirc_llvm is a private, static LLVM with lld: the NVPTX, AMDGPU and host back ends. What links it needs only glibc.
find_program(LLVM_CONFIG llvm-config-22 REQUIRED)

function(llvm_query variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE
                  COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

llvm_query(LLVM_BIN_DIR --bindir)
llvm_query(LLVM_LIB_DIR --libdir)
llvm_query(LLVM_INCLUDE_DIR --includedir)
llvm_query(llvm_back_ends --targets-built)
llvm_query(llvm_libraries --link-static --libnames nvptx amdgpu native orcjit irreader linker passes lto option dtlto)
list(FILTER llvm_libraries EXCLUDE REGEX Polly)
list(PREPEND llvm_libraries liblldELF.a liblldCommon.a)
list(TRANSFORM llvm_libraries PREPEND ${LLVM_LIB_DIR}/)

# lld initializes every back end of the installed LLVM, and its LTO names the Polly plugin. Empty stand-ins keep them out.
set(absent _Z18getPollyPluginInfov)
foreach(back_end ${llvm_back_ends})
  if(NOT llvm_libraries MATCHES "libLLVM${back_end}CodeGen")
    foreach(part Target TargetInfo TargetMC AsmPrinter AsmParser)
      list(APPEND absent LLVMInitialize${back_end}${part})
    endforeach()
  endif()
endforeach()
# lld would also reset LLVM's global options on every link, while other threads read them. Nothing here sets any.
set(reset_options _ZN4llvm2cl25ResetAllOptionOccurrencesEv)
list(APPEND absent __wrap_${reset_options})
list(TRANSFORM absent REPLACE ".+" "void \\0(void) __attribute__((alias(\"nothing\")))")
list(JOIN absent ";\n" stubs)
file(CONFIGURE OUTPUT llvm_stubs.c CONTENT "static void nothing(void) {}\n${stubs};\n")
add_library(tirc_llvm_stubs STATIC ${PROJECT_BINARY_DIR}/llvm_stubs.c)

add_library(tirc_llvm INTERFACE)
target_include_directories(tirc_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIR})
target_link_libraries(tirc_llvm INTERFACE ${llvm_libraries} tirc_llvm_stubs -l:libz.a -l:libzstd.a -l:libstdc++.a m)
target_link_options(tirc_llvm INTERFACE -static-libgcc "$<$<LINK_LANGUAGE:CXX>:-static-libstdc++>" -Wl,--as-needed
                    -Wl,--wrap=${reset_options})
