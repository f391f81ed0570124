// Refreshes the registry around the host's calls to the loader, so that a library is held before
// its file can be deleted, and patched before it starts threads.
#pragma once

#include "native/modules/registry.h"

// Call once, before the first imports_patch. `registry` must live as long as the process.
void loader_hook_add(struct registry *registry);

// From now on, where the host looks up `name` in a library, it gets what `wrap` makes of the
// result. There is room for one name.
void loader_hook_wrap(const char *name, void *(*wrap)(void *found));

// From now on `listener` runs before each dlopen of the host's, after a refresh and under no lock
// of ours. There is room for one.
void loader_hook_before_load(void (*listener)(void));

// For the trampolines.
void *loader_hook_dlopen_route(const char *path, void *previous);
void *loader_hook_dlsym_route(void *handle, void *previous, const char *name);
