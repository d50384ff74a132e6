/* One trip or more of a team over its rows' columns. */
#pragma once

#include "passes/plan/stream/exchange.h"
#include "passes/plan/stream/slots.h"
#include "passes/plan/stream/teams.h"

/* A part of the row: all of it, or what vectors cover, or the edges that they leave. */
typedef struct {
    Iters runs;
    VEC(Map) lanes; /* for each column of a run: the columns' variables over those of `runs` */
    int slots;
    bool is_split;
    bool is_late;          /* the edges, which the first block of a row takes after the rest */
    Map registers, shared; /* the variable of a held value -> its buffer */
} Stretch;
typedef VEC(Stretch) Stretches;

typedef struct {
    Builder *builder;
    const RowProgram *program;
    const Teams *teams;
    Reuse reuse;
    Team team;
    Expr team_count; /* in the block */
    Expr split, splits;
    Buffers workspaces; /* that its clusters exchange through */
    Expr has_rows;
    Expr row_facts;      /* what then holds */
    Map *rows;           /* for each of the thread's rows: the values of the rows' iterators and variables */
    Stretches stretches; /* of the program's columns, once they were needed */
} RowKernel;

/* Takes the thread's terms of that pass into the registers of its results; after the last pass, stores its points. */
Stmt sweep_columns(RowKernel *kernel, int sweep);
