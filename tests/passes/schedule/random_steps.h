#pragma once

#include "session.h"

/* Any primitive on any block. Most such steps are refused. */
void try_random_step(Session *session, Dice *dice);
