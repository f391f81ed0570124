// Signal context.
//
// The hooks on allocators. Nearly every call is a look at the countdown or the set of blocks, and a
// tail call. One hook serves all functions that have the size or the block in the same place, and
// passes on three arguments whether they take them or not.
#include "agent/recorder/sources/nativemem_state.h"

#include "agent/samples/live.h"
#include "native/events/byte_sampler.h"

#define SLOW_PATH __attribute__((noinline))

typedef uintptr_t word;
typedef word allocator_function(word, word, word);

struct address_set nativemem_blocks;

static int64_t weigh(size_t size) {
    return byte_sampler_passes(size) ? 0 : byte_sampler_weigh(size);
}

static bool follow(struct nativemem *source, word block) {
    if (!source->follows_frees || address_set_add(&nativemem_blocks, block))
        return true;
    source->unfollowed_blocks++;
    return false;
}

static void record(word block, size_t size, int64_t weight) {
    SCOPED_GATE(struct nativemem, source, &nativemem_gate);
    if (source && !source->is_own_thread())
        nativemem_allocated(source, follow(source, block) ? block : 0, size, weight);
}

// Returns the gate's opening if the block was followed, and otherwise 0.
static uint32_t release(word block, int64_t how) {
    if (!address_set_has(&nativemem_blocks, block))
        return 0;
    SCOPED_GATE(struct nativemem, source, &nativemem_gate);
    if (!source || !address_set_remove(&nativemem_blocks, block))
        return 0;
    nativemem_released(source, block, how);
    return gate_opening(&nativemem_gate);
}

// `previous` may throw.
SLOW_PATH static word sample_allocation(word a, word b, word c, size_t size, word unused5,
                                        allocator_function *previous) {
    int64_t weight = weigh(size);
    if (!weight)
        return previous(a, b, c);
    word block = previous(a, b, c);
    if (block)
        record(block, size, weight);
    return block;
}

static inline word allocate(word a, word b, word c, size_t size, word unused5,
                            allocator_function *previous) {
    if (LIKELY(byte_sampler_passes(size)))
        return previous(a, b, c);
    return sample_allocation(a, b, c, size, unused5, previous);
}

static size_t product(size_t count, size_t size) {
    size_t total;
    return __builtin_mul_overflow(count, size, &total) ? SIZE_MAX : total;
}

static word malloc_hook(size_t size, word b, word c, word unused4, word unused5,
                        allocator_function *previous) {
    return allocate(size, b, c, size, unused5, previous);
}

static word memalign_hook(size_t alignment, size_t size, word c, word unused4, word unused5,
                          allocator_function *previous) {
    return allocate(alignment, size, c, size, unused5, previous);
}

static word calloc_hook(size_t count, size_t size, word c, word unused4, word unused5,
                        allocator_function *previous) {
    return allocate(count, size, c, product(count, size), unused5, previous);
}

static int posix_memalign_hook(void **block, size_t alignment, size_t size, word unused4,
                               word unused5, __typeof__(posix_memalign) *previous) {
    int64_t weight = weigh(size);
    if (LIKELY(!weight))
        return previous(block, alignment, size);
    int result = previous(block, alignment, size);
    if (result == 0 && *block)
        record((word)*block, size, weight);
    return result;
}

static void take_back_release(word block, uint32_t opening) {
    SCOPED_GATE(struct nativemem, source, &nativemem_gate);
    if (source && gate_opening(&nativemem_gate) == opening && follow(source, block))
        nativemem_released(source, block, LIVE_STAYED);
}

// Another thread may have the old block before the call returns, so its release goes first.
SLOW_PATH static word sample_reallocation(word block, word b, word c, size_t size, word unused5,
                                          allocator_function *previous) {
    uint32_t opening = release(block, LIVE_MOVING);
    word moved = sample_allocation(block, b, c, size, unused5, previous);
    if (opening && !moved && size > 0)
        take_back_release(block, opening);
    return moved;
}

static inline word reallocate(word block, word b, word c, size_t size, word unused5,
                              allocator_function *previous) {
    if (LIKELY(!address_set_may_have(&nativemem_blocks, block)))
        return allocate(block, b, c, size, unused5, previous);
    return sample_reallocation(block, b, c, size, unused5, previous);
}

static word realloc_hook(word block, size_t size, word c, word unused4, word unused5,
                         allocator_function *previous) {
    return reallocate(block, size, c, size, unused5, previous);
}

static word reallocarray_hook(word block, size_t count, size_t size, word unused4, word unused5,
                              allocator_function *previous) {
    return reallocate(block, count, size, product(count, size), unused5, previous);
}

SLOW_PATH static word release_and_free(word block, word b, word c, word unused4, word unused5,
                                       allocator_function *previous) {
    release(block, LIVE_FREED);
    return previous(block, b, c);
}

static inline word free_hook(word block, word b, word c, word unused4, word unused5,
                             allocator_function *previous) {
    if (LIKELY(!address_set_may_have(&nativemem_blocks, block)))
        return previous(block, b, c);
    return release_and_free(block, b, c, unused4, unused5, previous);
}

static word malloc_directly(size_t size) {
    return allocate(size, 0, 0, size, 0, nativemem_malloc_hooks[0].default_target);
}

static word free_directly(word block) {
    return free_hook(block, 0, 0, 0, 0, nativemem_malloc_hooks[1].default_target);
}

// clang-format off
#define HOOK(function, its_hook) {.name = (function), .hook = (its_hook), .is_allocator = true}
// An operator and its twin for arrays, by the rest of their mangled names.
#define NEW(rest) HOOK("_Znwm" rest, malloc_hook), HOOK("_Znam" rest, malloc_hook)
#define DELETE(rest) HOOK("_ZdlPv" rest, free_hook), HOOK("_ZdaPv" rest, free_hook)
#define ALIGNED "St11align_val_t"
#define NOTHROW "RKSt9nothrow_t"

struct import_hook nativemem_malloc_hooks[] = {
    [0] = {"malloc", malloc_hook, malloc_directly, .is_allocator = true},
    [1] = {"free", free_hook, free_directly, .is_allocator = true},
    HOOK("valloc", malloc_hook), HOOK("pvalloc", malloc_hook),
    HOOK("calloc", calloc_hook), HOOK("realloc", realloc_hook),
    HOOK("memalign", memalign_hook), HOOK("aligned_alloc", memalign_hook),
    HOOK("posix_memalign", posix_memalign_hook),
    {NULL},
};

struct import_hook nativemem_extra_hooks[] = {
    NEW(""), NEW(NOTHROW), NEW(ALIGNED), NEW(ALIGNED NOTHROW),
    DELETE(""), DELETE(NOTHROW), DELETE(ALIGNED), DELETE(ALIGNED NOTHROW),
    DELETE("m"), DELETE("m" ALIGNED),
    HOOK("reallocarray", reallocarray_hook),
    HOOK("free_sized", free_hook), HOOK("free_aligned_sized", free_hook),
    HOOK("mallocx", malloc_hook), HOOK("rallocx", realloc_hook),
    HOOK("dallocx", free_hook), HOOK("sdallocx", free_hook),
    HOOK("tc_malloc", malloc_hook), HOOK("tc_calloc", calloc_hook),
    HOOK("tc_realloc", realloc_hook), HOOK("tc_free", free_hook), HOOK("tc_free_sized", free_hook),
    {NULL},
};
// clang-format on
