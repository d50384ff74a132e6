/* Inline PTX. */
#pragma once

#include "sim/host/rewriter.h"

enum { NOT_A_VARIABLE = -1 };

/* $n, a number, or any other word. Brackets and braces only group them. */
typedef struct {
    int variable;
    int64_t number; /* after a variable, its offset */
    bool is_other;
} Term;

typedef struct {
    const char *opcode;
    int guard; /* the variable after an @ */
    VEC(Term) terms;
} Statement;

typedef struct {
    VEC(Statement) statements;
    int outputs;
    VEC(int) ties; /* for each input, the output that starts as it, or NOT_A_VARIABLE */
} Assembly;

/* parse_assembly.c. False if it uses more of PTX's syntax than that. */
bool parse_assembly(Ctx *cx, LLVMValueRef callee, Assembly *assembly);

/* lower_assembly.c. Replaces the assembly that it knows by calls of functions in plain IR. False if there was none. */
bool lower_assembly(Ctx *cx, LLVMModuleRef module, LLVMBuilderRef builder);

/* wgmma.c */

/* Makes each use of a wgmma's result check its ticket. */
void add_tickets(Rewriter *rw, Values instructions);
/* False if the current call is not of a wgmma that is modelled. */
bool rewrite_wgmma(Rewriter *rw);
