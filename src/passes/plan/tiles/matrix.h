/* Batches of matrices that are computed from global memory, or stored to it. A kernel knows only positions: a number
 * for the batch and one along each axis. Each matrix turns those into its own iterators. */
#pragma once

#include "passes/plan/fetch.h"
#include "passes/tile/instructions.h"

typedef struct {
    Iters batch, axes[2];
} MatrixSpace;

/* A factor of a product. Its axes are ALONG_OUTER and ALONG_K, and each has an iterator at least. */
typedef struct {
    MatrixSpace space;
    Expr value; /* over flat buffers */

    /* How it is best read; see measure_matrix. */
    int contiguous;      /* the axis */
    int lanes;           /* the run along it that a thread takes */
    int abreast;         /* unless 1, a run along k is one word, and a vector in memory has so many rows' */
    int like_rows;       /* neighbours along ALONG_OUTER that come from one element */
    int load_bytes;      /* of the widest load of a run */
    int run_registers;   /* that a run's loads fill */
    double bytes;        /* that an element takes in global memory */
    double instructions; /* for an element, on its way through registers */
    bool is_copy;        /* a run is one load, or else zeros */
} Matrix;

/* Where the sums of a product go. Its axes are ALONG_M and ALONG_N. */
typedef struct {
    MatrixSpace space;
    Outputs outputs;
    Expr sum; /* the data variable that they are of */
    int contiguous;
} Sink;

/* Positions. `first` is a multiple of the tile's extents. */
typedef struct {
    Expr batch, first[2];
} Corner;

/* How many elements of the largest buffer that `value` reads lie between neighbours along the iterator; infinite if it
 * does not move through that buffer, or jumps about. */
double matrix_pace(Planner *p, Expr value, Iters all, Expr var);
/* `outputs` are as output_exprs gives them. */
Sink arrange_sink(Planner *p, MatrixSpace space, Exprs outputs, Expr sum);
Iters space_iters(Ctx *cx, const MatrixSpace *space);
/* The same with runs along the last iterator of an axis. */
MatrixSpace space_in_runs(Ctx *cx, const MatrixSpace *space, int axis, Run run);
/* Maps the iterators to the position. `inside` gets whether that is within the extent of each axis. */
Map place_in_space(Builder *b, const MatrixSpace *space, Expr batch, const Expr position[2], Expr inside[2]);

/* The position, or the last if it lies past the end. */
Expr clamped_position(Builder *b, Expr position, Expr extent);

/* Fills in the rest from the space and the value, for kernels with this trust. */
Matrix measure_matrix(Planner *p, Expr given, Trust trust, MatrixSpace space, Expr value);
/* The same after joining the iterators that the value allows. */
Matrix coalesced_matrix(Planner *p, Expr given, Trust trust, MatrixSpace space, Expr value);
/* Whether a run is one load of the widest kind. */
bool is_vector_copy(const Matrix *matrix);
/* Whether its runs are computed, or their positions must be taken apart, which takes registers. */
bool has_costly_runs(const Matrix *matrix);

/* Whether it is read at addresses that come from memory. */
bool is_gathered(const Matrix *matrix);
/* The distinct bytes of global memory that the whole batch reads. */
double matrix_bytes(Planner *p, Expr given, const Matrix *matrix);

/* One run of a matrix, of up to `most` lanes. */
typedef struct {
    Run run;
    MatrixSpace space; /* in runs */
    Expr mask;         /* the run is zeros unless this holds, and nothing of it may be read */
    Fetch fetch;
    bool is_copy; /* the values are the lanes of the one load */
} MatrixRun;

MatrixRun plan_matrix_run(Builder *b, const Matrix *matrix, int most, int slots);
/* The same for up to `most` along both axes. Its values go row by row, its run is along ALONG_K, and it has no mask. */
MatrixRun plan_matrix_patch(Builder *b, const Matrix *matrix, const int most[2], int slots);

/* A matrix that is one load, at an offset that is linear in the iterators. */
typedef struct {
    Buffer buffer;
    Expr base;     /* arithmetic on sizes */
    Exprs strides; /* likewise, for each of space_iters; 0 for one that it does not use */
} StridedView;

/* `element` is a matrix's value or a sink's target. False if it is no such thing. */
bool as_strided_view(Kernel *k, const MatrixSpace *space, Expr element, StridedView *view);
