#include "native/modules/registry.h"

#include <dlfcn.h>
#include <string.h>

#include "native/base/hash.h"
#include "native/base/idmap.h"
#include "native/base/pages.h"
#include "native/base/vec.h"
#include "native/modules/loader_lock.h"
#include "native/unwind/cfi_index.h"

enum {
    ROUNDS_BEFORE_RELEASE = 4
};

struct loaded {
    struct module module;
    uint64_t name_hash;
    uint64_t first_seen; // the loader's count of additions at that time
    bool announced;
};

typedef VEC(struct loaded) loaded_list;

// The first so many objects in the loader's list.
struct prefix {
    size_t count;
    uint64_t hash;
};

// All but `map` is guarded by the loader lock.
struct registry {
    struct module_map *map;
    registry_listener *listener;
    int (*find_object)(void *address, void *result); // glibc's _dl_find_object, if it has one

    loaded_list loaded; // in address order
    VEC(struct image *) images;
    struct idmap image_by_identity;
    VEC(uint32_t) unloaded; // images that still hold their file

    struct loader_counts counts;
    struct prefix listed;     // what `loaded` was made from
    size_t first_unannounced; // its place in the loader's list, or less
    bool has_unannounced;
    bool busy; // our own malloc may call dlsym, and so come back here
};

struct refresh {
    struct registry *registry;
    uint64_t relocated_up_to; // objects first seen at or before this count are relocated
    uint64_t added;
    bool has_unannounced;
    struct prefix passed; // in this pass over the loader's list
    loaded_list next;
    size_t kept;
    bool failed;
};

static int compare_loaded(const void *left, const void *right) {
    uintptr_t a = ((const struct loaded *)left)->module.start;
    uintptr_t b = ((const struct loaded *)right)->module.start;
    return (a > b) - (a < b);
}

static struct loaded *find_loaded(const loaded_list *list, const struct module *module) {
    struct loaded key = {.module = *module};
    return list->count ? bsearch(&key, list->items, list->count, sizeof key, compare_loaded) : NULL;
}

static uint32_t image_for(struct registry *registry, const struct dl_phdr_info *info,
                          const struct module *module, const struct elf_build_id *build_id) {
    uint64_t identity = image_identity(info, module, build_id);
    uint32_t id = idmap_get(&registry->image_by_identity, identity);
    if (!id) {
        id = (uint32_t)registry->images.count + 1;
        struct image *image =
            id < REGISTRY_IMAGE_LIMIT ? image_create(info, module, build_id) : NULL;
        if (!image || !VEC_PUSH(&registry->images, image)) {
            free(image);
            return 0;
        }
        idmap_put(&registry->image_by_identity, identity, id);
    }
    struct image *image = registry->images.items[id - 1];
    image->unloaded_rounds = 0;
    if (!image->file.data) {
        bool outer = guard_begin(NULL);
        image_hold_file(image, info);
        guard_end(outer);
    }
    return id;
}

static void pass(struct prefix *prefix, const struct dl_phdr_info *info) {
    *prefix =
        (struct prefix){prefix->count + 1, hash_add(prefix->hash, (uintptr_t)info->dlpi_phdr)};
}

static int collect(struct dl_phdr_info *info, size_t size, void *argument) {
    struct refresh *refresh = argument;
    pass(&refresh->passed, info);
    struct loaded now = {.first_seen = refresh->added,
                         .name_hash = hash_bytes(0, info->dlpi_name, strlen(info->dlpi_name))};
    struct elf_build_id build_id;
    if (refresh->next.count == MODULE_MAP_CAPACITY || !image_inspect(info, &now.module, &build_id))
        return 0;
    const struct loaded *known = find_loaded(&refresh->registry->loaded, &now.module);
    if (known && known->name_hash == now.name_hash && known->module.stamp == now.module.stamp) {
        now = *known;
        refresh->kept++;
    } else {
        now.module.image = image_for(refresh->registry, info, &now.module, &build_id);
    }
    if (now.module.image && !VEC_PUSH(&refresh->next, now))
        refresh->failed = true;
    return 0;
}

static void note_unloads(struct registry *registry, const loaded_list *next) {
    VEC_EACH (before, &registry->loaded) {
        const struct loaded *after = find_loaded(next, &before->module);
        uint32_t id = before->module.image;
        if (after && after->module.image == id)
            continue;
        registry->images.items[id - 1]->unloaded_rounds = 0;
        bool listed = false;
        VEC_EACH (other, &registry->unloaded)
            listed |= *other == id;
        if (!listed)
            (void)VEC_PUSH(&registry->unloaded, id); // on failure the file is merely kept
    }
}

static void publish(struct registry *registry) {
    struct module *modules = module_map_draft(registry->map);
    VEC_EACH (loaded, &registry->loaded) {
        const struct image *image = registry->images.items[loaded->module.image - 1];
        loaded->module.eh_frame_index = image->eh_frame_index;
        loaded->module.debug_frame_index = image->debug_frame_index;
        *modules++ = loaded->module;
    }
    module_map_publish(registry->map, registry->loaded.count);
}

static int collect_appended(struct dl_phdr_info *info, size_t size, void *argument) {
    struct refresh *refresh = argument;
    const struct prefix *listed = &refresh->registry->listed;
    if (refresh->passed.count >= listed->count)
        return collect(info, size, argument);
    pass(&refresh->passed, info);
    return refresh->passed.count == listed->count && refresh->passed.hash != listed->hash;
}

// Takes in objects that have only been appended, without touching the pages of thousands of others.
// Returns false if the list has changed in another way, as it does for a filter library.
static bool extend(struct registry *registry, struct loader_counts counts) {
    struct refresh refresh = {.registry = registry, .added = counts.added};
    loaded_list *list = &registry->loaded;
    bool done = counts.removed == registry->counts.removed && list->count > 0 &&
                dl_iterate_phdr(collect_appended, &refresh) == 0 && !refresh.failed &&
                list->count + refresh.next.count <= MODULE_MAP_CAPACITY &&
                VEC_RESERVE(list, list->count + refresh.next.count);
    for (size_t i = 0; done && i < refresh.next.count; i++) {
        size_t at = list->count++;
        for (; at > 0 && compare_loaded(&list->items[at - 1], &refresh.next.items[i]) > 0; at--)
            list->items[at] = list->items[at - 1];
        list->items[at] = refresh.next.items[i];
    }
    VEC_DEINIT(&refresh.next);
    if (done) {
        registry->listed = refresh.passed;
        registry->counts = counts;
        registry->has_unannounced = true;
        publish(registry);
    }
    return done;
}

static void rebuild(struct refresh *refresh, struct loader_counts counts) {
    struct registry *registry = refresh->registry;
    dl_iterate_phdr(collect, refresh);
    loaded_list next = refresh->next;
    refresh->next = (loaded_list){0};
    if (refresh->failed || next.count == 0) {
        VEC_DEINIT(&next);
        return;
    }
    qsort(next.items, next.count, sizeof *next.items, compare_loaded);
    note_unloads(registry, &next);

    // More removals than we saw: an object may be back at its old address, with fresh imports.
    bool missed_unload =
        counts.removed - registry->counts.removed > registry->loaded.count - refresh->kept;
    for (size_t i = 0; missed_unload && i < next.count; i++) {
        next.items[i].announced = false;
        next.items[i].first_seen = counts.added;
    }

    VEC_DEINIT(&registry->loaded);
    registry->loaded = next;
    registry->listed = refresh->passed;
    registry->first_unannounced = 0;
    registry->counts = counts;
    registry->has_unannounced = true;
    publish(registry);
}

// The loader lists an object before it relocates it, and tells _dl_find_object after.
static bool is_relocated(const struct refresh *refresh, const struct loaded *loaded) {
    uint64_t result[32];
    if (refresh->registry->find_object)
        return refresh->registry->find_object((void *)loaded->module.start, result) == 0;
    return loaded->first_seen <= refresh->relocated_up_to;
}

static int announce(struct dl_phdr_info *info, size_t size, void *argument) {
    struct refresh *refresh = argument;
    struct module module;
    struct elf_build_id build_id;
    size_t place = refresh->passed.count++;
    if (place < refresh->registry->first_unannounced)
        return 0;
    struct loaded *loaded = image_inspect(info, &module, &build_id)
                                ? find_loaded(&refresh->registry->loaded, &module)
                                : NULL;
    if (loaded && !loaded->announced) {
        loaded->announced = is_relocated(refresh, loaded);
        if (loaded->announced)
            refresh->registry->listener(info);
        else
            refresh->registry->has_unannounced = true;
    }
    if (!refresh->registry->has_unannounced && place < refresh->registry->listed.count)
        refresh->registry->first_unannounced = place + 1;
    return 0;
}

static void refresh_locked(void *argument, struct loader_counts counts) {
    struct refresh *refresh = argument;
    struct registry *registry = refresh->registry;
    if (registry->busy)
        return;
    registry->busy = true;
    refresh->added = counts.added;
    if ((counts.added != registry->counts.added || counts.removed != registry->counts.removed) &&
        !extend(registry, counts))
        rebuild(refresh, counts);
    if (registry->has_unannounced && registry->listener && !refresh->failed) {
        registry->has_unannounced = false;
        refresh->passed.count = 0;
        dl_iterate_phdr(announce, refresh);
        refresh->has_unannounced = registry->has_unannounced;
    }
    registry->busy = false;
}

void registry_refresh(struct registry *registry, bool may_wait) {
    struct refresh first = {.registry = registry};
    loader_lock_run(refresh_locked, &first);
    if (!first.has_unannounced || !may_wait || registry->find_object)
        return;
    // dladdr takes the lock that dlopen holds from start to finish.
    Dl_info unused;
    dladdr(registry, &unused);
    loader_lock_run(refresh_locked,
                    &(struct refresh){.registry = registry, .relocated_up_to = first.added});
}

struct registry *registry_create(registry_listener *listener) {
    struct registry *registry = calloc(1, sizeof *registry);
    if (!registry || !(registry->map = pages_reserve(sizeof *registry->map))) {
        free(registry);
        return NULL;
    }
    registry->listener = listener;
    registry->find_object = (int (*)(void *, void *))dlsym(RTLD_DEFAULT, "_dl_find_object");
    return registry;
}

const struct module_map *registry_map(const struct registry *registry) {
    return registry->map;
}

// A fork can be waited out. In a child without the lock, nothing changes the registry.
static void run_after_forks(void (*function)(void *, struct loader_counts), void *argument) {
    if (loader_lock_is_lost())
        function(argument, (struct loader_counts){0});
    else
        while (!loader_lock_run(function, argument))
            usleep(200);
}

static void forget_announcements(void *argument, struct loader_counts counts) {
    struct registry *registry = argument;
    VEC_EACH (loaded, &registry->loaded)
        loaded->announced = false;
    registry->has_unannounced = true;
    registry->first_unannounced = 0;
}

void registry_announce_again(struct registry *registry) {
    run_after_forks(forget_announcements, registry);
    registry_refresh(registry, true);
}

static uintptr_t bias_of(const struct registry *registry, uint32_t id) {
    VEC_EACH (loaded, &registry->loaded)
        if (loaded->module.image == id)
            return loaded->module.bias;
    return UINTPTR_MAX;
}

struct lookup {
    struct registry *registry;
    uint32_t id;
    const struct image *image;
    struct elf_file file;
    uintptr_t bias;
};

static void look_up_locked(void *argument, struct loader_counts counts) {
    struct lookup *lookup = argument;
    lookup->image = lookup->registry->images.items[lookup->id - 1];
    lookup->file = lookup->image->file;
    lookup->bias = bias_of(lookup->registry, lookup->id);
}

const struct image *registry_image(struct registry *registry, uint32_t id, struct elf_file *file,
                                   uintptr_t *bias) {
    struct lookup lookup = {.registry = registry, .id = id};
    run_after_forks(look_up_locked, &lookup);
    *file = lookup.file;
    *bias = lookup.bias;
    return lookup.image;
}

struct offer {
    struct registry *registry;
    uint32_t id;
    uintptr_t index; // 0 once the image has it
};

static void offer_locked(void *argument, struct loader_counts counts) {
    struct offer *offer = argument;
    struct image *image = offer->registry->images.items[offer->id - 1];
    if (image->debug_frame_index || !image->file.data)
        return;
    image->debug_frame_index = offer->index;
    offer->index = 0;
    publish(offer->registry);
}

void registry_offer_debug_file(struct registry *registry, uint32_t id,
                               const struct elf_file *file) {
    struct lookup lookup = {.registry = registry, .id = id};
    run_after_forks(look_up_locked, &lookup);
    struct offer offer = {registry, id, cfi_index_of_debug_frame(file, &lookup.image->layout)};
    if (offer.index)
        run_after_forks(offer_locked, &offer);
    cfi_index_destroy(offer.index);
}

struct release {
    struct registry *registry;
    void (*released)(void *, uint32_t);
    void *argument;
};

static void release_locked(void *argument, struct loader_counts counts) {
    struct release *release = argument;
    struct registry *registry = release->registry;
    size_t kept = 0;
    VEC_EACH (id, &registry->unloaded) {
        struct image *image = registry->images.items[*id - 1];
        if (++image->unloaded_rounds < ROUNDS_BEFORE_RELEASE) {
            registry->unloaded.items[kept++] = *id;
        } else if (bias_of(registry, *id) == UINTPTR_MAX) {
            release->released(release->argument, *id);
            image_release_file(image);
        }
    }
    registry->unloaded.count = kept;
}

void registry_release_unloaded(struct registry *registry, void (*released)(void *, uint32_t),
                               void *argument) {
    loader_lock_run(release_locked, &(struct release){registry, released, argument});
}
