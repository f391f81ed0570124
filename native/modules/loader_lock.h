// Runs code while no library can be added to the loader's list or unmapped.
//
// The lock is the loader's own, recursive one, so no order of ours can deadlock with it. It is
// never held across a fork, where the child would inherit it locked.
#pragma once

#include "native/base/util.h"

// How many objects the loader has added and removed so far.
struct loader_counts {
    uint64_t added;
    uint64_t removed;
};

// In a forked child, lets loader_lock_run work again. Only the child of a process whose other
// threads were all ours may call this, since any other could have held the lock.
void loader_lock_reopen(void);
// Whether this is a forked child in which it never will.
bool loader_lock_is_lost(void);

// Returns false, without calling `function`, while the process forks and in a forked child.
bool loader_lock_run(void (*function)(void *argument, struct loader_counts counts), void *argument);
