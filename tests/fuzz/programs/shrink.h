/* Makes a failing case smaller, by editing the rolls that made it. */
#pragma once

#include "support/dice.h"

#include <stdbool.h>

/* Whether the case that `tape` makes fails in the same way. `used` gets the rolls that it really took. */
typedef bool StillFails(const Tape *tape, Tape *used, void *data);

/* Generators give their simplest choice for a roll of 0, so a shorter tape with lower rolls is a simpler case. */
void shrink(Tape *tape, int max_attempts, StillFails *still_fails, void *data);
