// Finds HotSpot's generated code by address, under the guard. Safe in signal context.
#pragma once

#include "agent/hotspot/layout.h"

enum {
    CODE_CACHE_HEAPS = 4
};

// A snapshot for one walk. The heaps appear during start-up, and grow.
struct code_cache {
    struct code_heap {
        uintptr_t start;
        uintptr_t end;
        uintptr_t segment_map;
        unsigned segment_shift;
    } heaps[CODE_CACHE_HEAPS];
    size_t heap_count;
    uintptr_t interpreter_start;
    uintptr_t interpreter_end;
    uintptr_t call_stub_return;
};

struct blob {
    uintptr_t address;
    uintptr_t code;
    uintptr_t end;
    uintptr_t name;           // a C string
    uintptr_t frame_complete; // code from here on has its frame; 0 if the JVM does not say
    size_t frame_size;        // bytes, with the return address; 0 if the JVM does not say
    bool is_nmethod;
};

void code_cache_read(struct code_cache *cache, const struct layout *layout);

// Returns NULL for an address outside the code cache.
static inline const struct code_heap *code_cache_heap_at(const struct code_cache *cache,
                                                         uintptr_t pc) {
    for (const struct code_heap *heap = cache->heaps; heap < cache->heaps + cache->heap_count;
         heap++)
        if (pc >= heap->start && pc < heap->end)
            return heap;
    return NULL;
}

static inline bool code_cache_is_interpreter(const struct code_cache *cache, uintptr_t pc) {
    return pc >= cache->interpreter_start && pc < cache->interpreter_end;
}

// `address` is that of a CodeBlob.
void code_cache_read_blob(const struct layout *layout, uintptr_t address, struct blob *blob);

// Whether these eight characters are in the blob's name.
bool code_cache_name_holds(const struct blob *blob, const char text[static 8]);

bool code_cache_find_blob(const struct code_cache *cache, const struct layout *layout, uintptr_t pc,
                          struct blob *blob);
