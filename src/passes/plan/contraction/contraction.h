/* The contraction family. Routes prepare the factors, engines offer kernels for each route, and the model picks. */
#pragma once

#include "passes/plan/contraction/product.h"
#include "passes/plan/tiles/scales.h"

/* A map that fills a workspace before the product. */
typedef struct {
    const char *role;
    const Stage *stage;
    Buffer workspace;
    Buffer param;    /* may be NULL: what the workspace is instead, */
    Expr is_param;   /* in the calls that then skip the map */
    bool is_lasting; /* see lasting.h */
} Preparation;
typedef VEC(Preparation) Preparations;

/* sink[b, m, n] of the sum over k of factors[0][b, m, k] * factors[1][b, n, k] */
typedef struct {
    Planner *planner;
    Expr given;
    Trust trust; /* of the kernel that the factors were measured for */
    Matrix factors[2];
    Scales scales; /* which multiply the factors too */
    Sink sink;
    Expr batches, extents[2], depth; /* a factor's own may be longer, and then it is padded with zeros */
    double likely_batches, likely_extents[2], likely_depth;
    /* So many blocks share the depth. Part s of batch b goes to the sink's batch s * batches + b. */
    int splits;

    Preparations preparations;
    Preparations *stand_ins; /* all that any route of the product has, so that its kernels share them */
    const char *route;       /* in words, each with a space before it */
    double seconds;          /* of the preparations */
} Contraction;
typedef VEC(const Contraction *) Routes;

Routes find_routes(Planner *p, const Product *product, Expr given, Trust trust, Preparations *stand_ins);
/* The same with the factors swapped. */
const Contraction *transposed(const Contraction *c);

typedef struct {
    /* The settings that tell its offers apart, without the route and the split. */
    const char *(*describe)(Ctx *cx, const void *parameters);
    /* Launches the builder's kernel, and gives its body. The contraction is the offer's, with its split applied. */
    Stmt (*build)(Builder *b, const Contraction *c, const void *parameters);
} Engine;

typedef struct {
    const Engine *engine;
    const Contraction *contraction;
    const void *parameters;
    int splits;
    double seconds; /* of its own kernel, with what the split adds */
} Offer;
typedef VEC(Offer) Offers;

/* Each adds the few kernels that it expects most of. */
void offer_tile_kernels(const Contraction *c, Offers *offers);
void offer_warpgroup_kernels(const Contraction *c, Offers *offers);
void offer_skinny_kernels(const Contraction *c, Offers *offers);

/* The numbers of parts that are worth trying for so many tiles, in rising order from 1; 0 after the last. */
int next_split(const Contraction *c, double tiles, int depth_step, int splits);
/* An Offer's, from the time that its blocks are busy and traffic_seconds. */
double offer_seconds(const Contraction *c, double busy, double traffic, int splits);
/* The least time in which the factors can be read and the sink written. */
double traffic_seconds(const Contraction *c);

/* A block's share of the work, of those that `number` counts. */
typedef struct {
    Expr batch, sink_batch, tile[2];
    Expr first_step, steps; /* along k; `steps` may be 0 or less */
} Assignment;

/* The place of a number in an order that goes down bands of so many rows of tiles. */
void walk_bands(Builder *b, Expr number, const Expr counts[2], int band, Expr tile[2]);
Expr assignment_count(Builder *b, const Contraction *c, const int tile[2]);
/* Neighbours share rows and columns in the cache. `at_once` of them run together. */
Assignment assign_tile(Builder *b, const Contraction *c, const int tile[2], int depth_step, int at_once, Expr number);
