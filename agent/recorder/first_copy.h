// A process can hold several copies of this library: the jar's, -agentpath's, an attach's. Only the
// first to be loaded profiles, and the entry points of the others forward to it.
#pragma once

// The first copy's export of this name. NULL if we are the first, or it has none.
void *first_copy_find(const char *name);

// In the exported `function`: returns what the first copy's does, if that is another.
#define FORWARD_TO_FIRST_COPY(function, ...)                                                       \
    do {                                                                                           \
        __typeof__(function) *first = first_copy_find(#function);                                  \
        if (first)                                                                                 \
            return first(__VA_ARGS__);                                                             \
    } while (0)
