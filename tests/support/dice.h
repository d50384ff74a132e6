/* Seeded choices, which can be recorded, edited and made again. */
#pragma once

#include <stdint.h>

enum { TAPE_LENGTH = 1 << 14, SPAN_OPENS = -1, SPAN_CLOSES = -2 };

/* Rolls, and the marks around those that made one part of a case. */
typedef struct {
    int count;
    int at[TAPE_LENGTH];
} Tape;

typedef struct {
    uint64_t state;
    Tape *record; /* may be NULL */
    /* If there is one, it gives the rolls. Those that a span lacks are 0, and those that it has left are skipped, so an
     * edit changes only its own span. */
    const Tape *replay;
    int position, missing_spans;
} Dice;

/* TIRC_SEED moves every test to other cases. */
Dice dice_for(int test_case);
int roll(Dice *dice, int sides);
uint64_t roll_bits(Dice *dice);
#define PICK(dice, Type, ...) ((Type[]){__VA_ARGS__}[roll(dice, (int)(sizeof((Type[]){__VA_ARGS__}) / sizeof(Type)))])

void open_span(Dice *dice);
void close_span(Dice *dice);
/* The position after the mark that closes the span in which `position` lies, or the tape's end. */
int end_of_span(const Tape *tape, int position);
