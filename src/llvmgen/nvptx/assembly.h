#pragma once

#include "llvmgen/build.h"

LLVMValueRef emit_ptx_operation(Emitter *em, Expr e);
