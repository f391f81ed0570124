// Signal context.
#include "agent/hotspot/code_cache.h"

#include "native/base/guard.h"

static void add_heap(struct code_cache *cache, const struct layout *layout, uintptr_t heap) {
    if (!heap)
        return;
    cache->heaps[cache->heap_count++] = (struct code_heap){
        .start = guard_word(heap + layout->heap_memory + layout->space_low),
        .end = guard_word(heap + layout->heap_memory + layout->space_high),
        .segment_map = guard_word(heap + layout->heap_segment_map + layout->space_low),
        .segment_shift = (unsigned)guard_int(heap + layout->heap_segment_shift) & 31,
    };
}

void code_cache_read(struct code_cache *cache, const struct layout *layout) {
    *cache = (struct code_cache){.call_stub_return = guard_word(layout->call_stub_return)};
    if (layout_has(layout->code_heap)) {
        add_heap(cache, layout, guard_word(layout->code_heap));
    } else {
        uintptr_t array = guard_word(layout->code_heaps);
        int32_t count = array ? guard_int(array + layout->array_length) : 0;
        for (int32_t i = 0; i < MIN(count, CODE_CACHE_HEAPS); i++)
            add_heap(cache, layout,
                     guard_word(guard_word(array + layout->array_data) + i * sizeof(uintptr_t)));
    }
    uintptr_t queue = guard_word(layout->interpreter_queue);
    if (queue) {
        cache->interpreter_start = guard_word(queue + layout->queue_buffer);
        cache->interpreter_end =
            cache->interpreter_start + (uintptr_t)guard_int(queue + layout->queue_limit);
    }
}

// The map has a byte for each segment: how far to hop back toward the start of its block.
static uintptr_t find_block(const struct code_heap *heap, uintptr_t pc) {
    enum {
        FREE_SEGMENT = 0xff
    };
    uintptr_t segment = (pc - heap->start) >> heap->segment_shift;
    for (uint32_t hop; (hop = guard_small(heap->segment_map + segment, 1)); segment -= hop)
        if (hop == FREE_SEGMENT || hop > segment)
            return 0;
    return heap->start + (segment << heap->segment_shift);
}

static bool is_nmethod(const struct layout *layout, const struct blob *blob) {
    if (layout_has(layout->blob_kind))
        return guard_small(blob->address + layout->blob_kind, 1) ==
               (uint32_t)layout->blob_kind_nmethod;
    uint64_t start = guard_word(blob->name);
    return __builtin_memcmp(&start, "nmethod", sizeof start) == 0 ||
           __builtin_memcmp(&start, "native n", sizeof start) == 0;
}

void code_cache_read_blob(const struct layout *layout, uintptr_t address, struct blob *blob) {
    *blob = (struct blob){
        .address = address,
        .end = address + (uintptr_t)guard_int(address + layout->blob_size),
        .name = guard_word(address + layout->blob_name),
        .code = layout_has(layout->blob_code_begin)
                    ? guard_word(address + layout->blob_code_begin)
                    : address + (uintptr_t)guard_int(address + layout->blob_code_offset),
    };
    int32_t words = guard_int(address + layout->blob_frame_words);
    blob->frame_size = (size_t)MAX(words, 0) * sizeof(uintptr_t);
    uint32_t complete =
        guard_small(address + layout->blob_frame_complete, layout->frame_complete_size);
    bool is_negative = complete >> (8 * layout->frame_complete_size - 1);
    blob->frame_complete = is_negative ? 0 : blob->code + complete;
    blob->is_nmethod = is_nmethod(layout, blob);
}

bool code_cache_name_holds(const struct blob *blob, const char text[static 8]) {
    for (uintptr_t at = blob->name; at < blob->name + 64 && guard_small(at, 1); at++) {
        uint64_t word = guard_word(at);
        if (__builtin_memcmp(&word, text, sizeof word) == 0)
            return true;
    }
    return false;
}

bool code_cache_find_blob(const struct code_cache *cache, const struct layout *layout, uintptr_t pc,
                          struct blob *blob) {
    const struct code_heap *heap = code_cache_heap_at(cache, pc);
    uintptr_t block = heap ? find_block(heap, pc) : 0;
    if (!block || !guard_small(block + layout->block_used, 1))
        return false;
    code_cache_read_blob(layout, block + layout->block_size, blob);
    return pc >= blob->code && pc < blob->end;
}
