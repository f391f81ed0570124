// For a process that has our handlers before its own. Rust and the JVM behave differently if they
// find a fault handler, so the host is shown what would be there without us.
#pragma once

// Call once, before the first imports_patch. `changed` is called after the host has set a handler,
// in signal context too.
void handler_hook_add(void (*changed)(int signo));
