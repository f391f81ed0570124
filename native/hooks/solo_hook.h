// Tells a listener of calls that go wrong in a process with more threads than the host knows of.
// glibc aborts if a change of user works on one thread and not on another, and new namespaces are
// refused.
#pragma once

#include "native/base/util.h"

// Call once, before the first imports_patch. `after` follows the call if `before` returned true.
void solo_hook_add(bool (*before)(void), void (*after)(void));
