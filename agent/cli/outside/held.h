// Starts a program so that it can be watched from its first instruction: the child is at first this
// command, which waits, and then runs the program in its own place.
#pragma once

#include "agent/cli/run/child.h"

// As child_start. The program runs once `*gate` is given to held_release, and never if it is
// closed.
bool held_start(struct child *child, const char *program, char **arguments, int *gate,
                struct error *error);
void held_release(int gate);
