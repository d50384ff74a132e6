#pragma once

#include "session.h"

/* Any primitive on any block. Most such steps are refused. */
void try_random_step(Session *session, Dice *dice);
/* Tries a few steps of one kind, until one is taken. So those that are mostly refused get their turn. */
void insist_on_random_step(Session *session, Dice *dice);
