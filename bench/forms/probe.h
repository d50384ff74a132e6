/* A probe is one block or cluster of a kernel `probe(input, output)` that runs one form of an instruction. A folder of
 * probes has a folder for each form, which holds `input`, and for each target TARGET.code and TARGET.output. A
 * recording is such a folder, whose outputs come from a chip. These are programs, so a failure ends them with a
 * message. */
#pragma once

#include "forms.h"

enum {
    PROBE_THREADS = 128,
    TILE_BYTES = 8192,  /* the input starts with what shared memory holds, and the output with what it holds after */
    OPERAND_ROOM = 128, /* then each thread has so many bytes of the input, */
    RESULT_ROOM = 64,   /* and of the output */
    INPUT_BYTES = TILE_BYTES + PROBE_THREADS * OPERAND_ROOM,
    OUTPUT_BYTES = TILE_BYTES + PROBE_THREADS * RESULT_ROOM,
    MBARRIER_BYTES = 8, /* an mbarrier follows the tile, and a tensor map the input */
    CLUSTER_BLOCKS = 2,
};

/* A device, and its way to write a tensor map in ENCODED_MAP_BYTES. */
typedef struct {
    Device *device;
    void (*encode_map)(Ctx *cx, Device *device, const TensorMap *map, void *encoded);
} Subject;

Bytes run_probe(Ctx *cx, Subject subject, const Form *form, const Target *target, Bytes code, Bytes input);
/* Prints the first difference, if there is one. */
bool agree(const Form *form, const char *target, Bytes simulated, Bytes chips);

/* FOLDER/FORM/NAME. Reading gives NULL bytes if there is no such file. */
Bytes read_part(Ctx *cx, const char *folder, const char *form, const char *name);
void write_part(Ctx *cx, const char *folder, const char *form, const char *name, Bytes bytes);

/* Runs work(cx, argv), and returns main's status. Work fails to give another than 0. */
int run_program(void (*work)(Ctx *cx, void *argv), char **argv);
