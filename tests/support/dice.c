#include "support/dice.h"

#include "support/test.h"

#include <stdbool.h>
#include <stdlib.h>

Dice dice_for(int test_case)
{
    const char *seed = getenv("TIRC_SEED");
    return (Dice){.state = (seed ? strtoull(seed, NULL, 10) << 32 : 0) + (uint64_t)test_case};
}

static int recorded(Dice *dice, int entry)
{
    if (dice->record && dice->record->count == TAPE_LENGTH)
        ck_abort_msg("the tape is full");
    if (dice->record)
        dice->record->at[dice->record->count++] = entry;
    return entry;
}

static int next_entry(const Dice *dice)
{
    bool has_ended = dice->missing_spans || dice->position == dice->replay->count;
    return has_ended ? SPAN_CLOSES : dice->replay->at[dice->position];
}

int roll(Dice *dice, int sides)
{
    if (dice->replay)
        return recorded(dice, next_entry(dice) < 0 ? 0 : dice->replay->at[dice->position++] % sides);
    uint64_t bits = dice->state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return recorded(dice, (int)((bits >> 33) % (uint64_t)sides));
}

uint64_t roll_bits(Dice *dice)
{
    uint64_t bits = 0;
    for (int i = 0; i < 4; i++)
        bits = bits << 16 | (uint64_t)roll(dice, 1 << 16);
    return bits;
}

void open_span(Dice *dice)
{
    recorded(dice, SPAN_OPENS);
    if (!dice->replay)
        return;
    while (next_entry(dice) >= 0)
        dice->position++;
    if (next_entry(dice) == SPAN_OPENS)
        dice->position++;
    else
        dice->missing_spans++;
}

void close_span(Dice *dice)
{
    recorded(dice, SPAN_CLOSES);
    if (dice->missing_spans)
        dice->missing_spans--;
    else if (dice->replay)
        dice->position = end_of_span(dice->replay, dice->position);
}

int end_of_span(const Tape *tape, int position)
{
    for (int depth = 1; depth && position < tape->count; position++)
        depth += (tape->at[position] == SPAN_OPENS) - (tape->at[position] == SPAN_CLOSES);
    return position;
}
