/* One run of one function: all that is needed to repeat it. */
#pragma once

#include "base/containers.h"
#include "ir/value.h"
#include "tirc/tirc.h"

/* The elements of a buffer parameter in row-major order, or the one value of a size or scalar. */
typedef struct {
    const char *name;
    DType type;
    int offset; /* the buffer starts so many elements past an aligned address */
    VEC(Value) values;
} Data;
typedef VEC(Data) DataList;

typedef struct {
    const char *source, *target;
    const char *trace, *choice;  /* may be NULL */
    DataList settings, inputs;   /* a buffer that has none holds zeros */
    DataList results;            /* what the evaluator must give, if any */
    bool settings_are_constants; /* of the compilation */
    bool is_exact;               /* no order of work rounds differently, so the device must give the serial values */
    bool makes_machine_code;     /* which the simulator does not need */
    const char *refusal;         /* a part of the message, if tirc must refuse it */
} Case;

/* Comments that hold the data, then the function, then the trace. So the command can compile the text as it is. */
const char *case_text(Ctx *cx, const Case *c);
Case parse_case(Ctx *cx, const char *text);
