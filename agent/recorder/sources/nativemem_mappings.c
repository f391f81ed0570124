// Signal context.
//
// The hooks on anonymous mappings. A range counts from when it is first accessible until it is
// unmapped or mapped over.
#include "agent/recorder/sources/nativemem_state.h"

#include "native/events/byte_sampler.h"

#define PAGE UINT64_C(4096)

struct mapping_mode {
    int protection;
    int flags;
};

// See wide_hooks.S.
void nativemem_mmap_entry(void);
void *nativemem_mmap(void *wanted, size_t size, struct mapping_mode mode,
                     __typeof__(mmap) *previous, int fd, off_t offset);

// Empty where the kernel would refuse the arguments.
static struct range pages_of(const void *address, size_t size) {
    struct range range = {(uintptr_t)address, ((uintptr_t)address + size + PAGE - 1) & -PAGE};
    bool is_valid = range.start % PAGE == 0 && size < UINT64_C(1) << 56 && range.end > range.start;
    return is_valid ? range : (struct range){0};
}

// Fails in a signal handler that has interrupted the holder, and if the holder stays away.
static bool lock_mappings(struct nativemem *source) {
    uintptr_t self = (uintptr_t)&byte_countdown;
    for (int naps = 0;;) {
        uintptr_t holder = 0;
        if (atomic_compare_exchange_strong(&source->mappings_holder, &holder, self))
            return true;
        if (holder == self || source->mappings_are_stuck)
            break;
        if (!nativemem_nap(&naps))
            source->mappings_are_stuck = true;
    }
    source->missed_mappings += gate_may_be_open(&nativemem_gate);
    return false;
}

static void unlock_mappings(struct nativemem *source) {
    source->mappings_are_stuck = false;
    source->mappings_holder = 0;
}

// `set` is NULL for a range that is not anonymous memory any more.
static void move_to(struct nativemem *source, struct range range, struct range_set *set) {
    range_set_remove(&source->usable, range);
    range_set_remove(&source->reserved, range);
    if (set)
        range_set_add(set, range);
}

static void lock_and_move_to(struct nativemem *source, struct range range, struct range_set *set) {
    if (!lock_mappings(source))
        return;
    move_to(source, range, set);
    unlock_mappings(source);
}

static void count(struct nativemem *source, struct range range) {
    uint64_t size = range.end - range.start;
    int64_t weight = source->is_own_thread() ? 0 : byte_sampler_weigh(size);
    if (weight)
        nativemem_allocated(source, range.start, size, weight);
}

static void release(struct nativemem *source, struct range range) {
    if (range.end)
        nativemem_released(source, range.start, (int64_t)(range.end - range.start));
}

static void note_mapping(struct range range, struct mapping_mode mode) {
    SCOPED_GATE(struct nativemem, source, &nativemem_gate);
    if (!source)
        return;
    if (mode.flags & MAP_FIXED)
        release(source, range);
    struct range_set *set = mode.protection == PROT_NONE ? &source->reserved : &source->usable;
    lock_and_move_to(source, range, mode.flags & MAP_ANONYMOUS ? set : NULL);
    if ((mode.flags & MAP_ANONYMOUS) && set == &source->usable)
        count(source, range);
}

void *nativemem_mmap(void *wanted, size_t size, struct mapping_mode mode,
                     __typeof__(mmap) *previous, int fd, off_t offset) {
    if (!gate_may_be_open(&nativemem_gate))
        return previous(wanted, size, mode.protection, mode.flags, fd, offset);
    void *pages = previous(wanted, size, mode.protection, mode.flags, fd, offset);
    if (pages != MAP_FAILED)
        note_mapping(pages_of(pages, size), mode);
    return pages;
}

static void note_unmapping(struct range range) {
    SCOPED_GATE(struct nativemem, source, &nativemem_gate);
    if (!source)
        return;
    release(source, range);
    lock_and_move_to(source, range, NULL);
}

static int munmap_hook(void *pages, size_t size, long unused3, long unused4, long unused5,
                       __typeof__(munmap) *previous) {
    note_unmapping(pages_of(pages, size));
    return previous(pages, size);
}

static void note_access(struct range range) {
    SCOPED_GATE(struct nativemem, source, &nativemem_gate);
    while (source && lock_mappings(source)) {
        struct range part = range_set_first_in(&source->reserved, range);
        move_to(source, part, &source->usable);
        unlock_mappings(source);
        if (!part.end)
            return;
        count(source, part);
    }
}

// Taking access away gives no memory back.
static int mprotect_hook(void *pages, size_t size, int protection, long unused4, long unused5,
                         __typeof__(mprotect) *previous) {
    if (protection == PROT_NONE || !gate_may_be_open(&nativemem_gate))
        return previous(pages, size, protection);
    int result = previous(pages, size, protection);
    if (result == 0)
        note_access(pages_of(pages, size));
    return result;
}

static struct range_set *set_with(struct nativemem *source, struct range range) {
    if (range_set_first_in(&source->usable, range).end)
        return &source->usable;
    return range_set_first_in(&source->reserved, range).end ? &source->reserved : NULL;
}

// Only the result tells what is released. The lock keeps a thread that maps the old place from
// queueing its sample first; the call waits for no other thread of the host's.
static void *mremap_hook(void *pages, size_t size, size_t new_size, int flags, void *wanted,
                         __typeof__(mremap) *previous) {
    SCOPED_GATE(struct nativemem, source, &nativemem_gate);
    if (!source || !lock_mappings(source))
        return previous(pages, size, new_size, flags, wanted);
    struct range from = pages_of(pages, size);
    struct range_set *set = set_with(source, from);
    void *moved = previous(pages, size, new_size, flags, wanted);
    struct range to = pages_of(moved, new_size);
    if (moved != MAP_FAILED) {
        if (!(flags & MREMAP_DONTUNMAP)) {
            release(source, from);
            move_to(source, from, NULL);
        }
        if (flags & MREMAP_FIXED)
            release(source, to);
        move_to(source, to, set);
    }
    unlock_mappings(source);
    if (moved != MAP_FAILED && set == &source->usable)
        count(source, to);
    return moved;
}

struct import_hook nativemem_mapping_hooks[] = {
    {.name = "mmap", .hook = nativemem_mmap_entry, .is_wide = true},
    {.name = "mmap64", .hook = nativemem_mmap_entry, .is_wide = true},
    {.name = "munmap", .hook = munmap_hook},
    {.name = "mprotect", .hook = mprotect_hook},
    {.name = "mremap", .hook = mremap_hook},
    {NULL},
};
