// The source of native allocations.
#include <dlfcn.h>
#include <gnu/libc-version.h>
#include <inttypes.h>
#include <string.h>

#include "agent/recorder/sources/nativemem_state.h"
#include "native/base/own_thread.h"
#include "native/events/byte_sampler.h"
#include "native/modules/dynamic.h"

// Code in the object that serves malloc. Set once, before the hooks are added.
static void *allocator;

static bool holds(const struct dl_phdr_info *info, const void *code) {
    return dynamic_segment_at(info, (uintptr_t)code);
}

static void *object_of(const void *code) {
    Dl_info info;
    return code && dladdr(code, &info) ? info.dli_fbase : NULL;
}

static bool is_libc(const struct dl_phdr_info *info) {
    return holds(info, gnu_get_libc_version);
}

// What an allocator asks of itself or of the kernel, it has been asked for already.
static bool is_other_allocator(const struct dl_phdr_info *info) {
    return holds(info, allocator) && !is_libc(info);
}

static bool suits_malloc(const struct import_site *site) {
    return !is_other_allocator(site->object) && (!site->defines_it || is_libc(site->object));
}

// Another `new` than the allocator's calls malloc, and is counted there.
static bool suits_extra(const struct import_site *site) {
    return !is_other_allocator(site->object) && site->is_default;
}

// The JVM's mappings are the Java heap and its like, which `alloc` and the JVM account for.
static bool suits_mapping(const struct import_site *site) {
    const char *name = strrchr(site->object->dlpi_name, '/');
    return !is_other_allocator(site->object) && !(name && strcmp(name, "/libjvm.so") == 0);
}

static void add_hooks(struct registry *registry) {
    if (allocator)
        return;
    allocator = imports_resolve("malloc");
    void *object = object_of(allocator);
    for (struct import_hook *hook = nativemem_malloc_hooks; hook->name; hook++) {
        hook->suits = suits_malloc;
        imports_add(hook);
    }
    for (struct import_hook *hook = nativemem_extra_hooks; hook->name; hook++) {
        hook->suits = suits_extra;
        if (object != object_of(gnu_get_libc_version) &&
            object == object_of(imports_resolve(hook->name)))
            imports_add(hook);
    }
    for (struct import_hook *hook = nativemem_mapping_hooks; hook->name; hook++) {
        hook->suits = suits_mapping;
        imports_add(hook);
    }
    registry_announce_again(registry);
}

// Its pages go back to the kernel, but stay readable for hooks that are still looking.
static void forget_blocks(void) {
    uintptr_t page = (uintptr_t)getpagesize();
    char *start = (char *)&nativemem_blocks;
    char *end = start + sizeof nativemem_blocks;
    char *first = start + (-(uintptr_t)start & (page - 1));
    char *last = end - ((uintptr_t)end & (page - 1));
    if (madvise(first, (size_t)(last - first), MADV_DONTNEED) != 0) // as when memory is locked
        first = last;
    memset(start, 0, (size_t)(first - start));
    memset(last, 0, (size_t)(end - last));
}

static bool is_own_thread(void) {
    return own_thread_is_current;
}

static bool is_wanted(const struct event_options *options) {
    return event_options_find(options, EVENT_NATIVEMEM);
}

static void *start(const struct source_setup *setup, struct error *error) {
    const struct event_options *options = setup->options;
    const struct event_request *request = event_options_find(options, EVENT_NATIVEMEM);
    struct nativemem *source = pages_reserve(sizeof *source);
    if (!source) {
        error_set(error, "out of memory for nativemem");
        return NULL;
    }
    source->setup = setup;
    source->collector = setup->collector;
    source->is_own_thread = is_own_thread;
    source->follows_frees = options->live || options->growth || !options->no_free;
    source->event = source_add_memory_event(setup, request, options->live, options->growth);
    // Unasked, what is in use comes last. The recorder reads events once all sources have started.
    if (!options->live && !options->no_free)
        setup->collector->store->events[source->event].event.live =
            source_add_event(setup, request, "nativemem:live", UNIT_BYTES, NULL);
    add_hooks(setup->registry);
    gate_open(&nativemem_gate, source);
    byte_sampler_start(request->interval);
    return source;
}

static void note_shortfall(const struct nativemem *source) {
    if (source->unfollowed_blocks > 0)
        source_note(source->setup, LOG_WARN,
                    "%" PRIu64 " sampled blocks are missing from nativemem:live and "
                    "nativemem:growth, because too many were in use at once; raise nativemem=",
                    source->unfollowed_blocks);
    if (source->lost_releases > 0)
        source_note(source->setup, LOG_WARN,
                    "%" PRIu64 " frees were lost because the queue was full, and may show as still "
                    "in use; raise nativemem=",
                    source->lost_releases);
    if (source->missed_mappings > 0 || source->usable.has_forgotten ||
        source->reserved.has_forgotten)
        source_note(source->setup, LOG_WARN,
                    "some mappings could not be followed, so nativemem may miss memory from "
                    "mprotect and mremap");
}

static bool stop(void *state) {
    byte_sampler_stop();
    bool is_clean = gate_close(&nativemem_gate);
    forget_blocks();
    note_shortfall(state);
    if (is_clean)
        pages_release(state, sizeof(struct nativemem));
    return is_clean;
}

SOURCE(nativemem, is_wanted, start, NULL, stop)
