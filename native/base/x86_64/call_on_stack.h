// Runs a function on another stack, so that a signal handler needs little of the thread's own.
#pragma once

// `top` is the 16-aligned end of the stack.
void call_on_stack(void *argument, void (*function)(void *), void *top);
