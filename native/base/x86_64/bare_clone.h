// clone(2) for a child that shares our memory. Before 2.24, glibc's overwrites the thread id in the
// storage that the two share, after which the caller cannot be joined.
#pragma once

// The child ends with the function's result. `stack_top` is 16-aligned. `cleared` is for
// CLONE_CHILD_CLEARTID. Returns the child's id, or minus an error number.
int bare_clone(int (*function)(void *), void *stack_top, int flags, void *argument, void *cleared);
