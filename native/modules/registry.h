// Follows the loader: keeps the module map current, and holds each image's file from the moment
// it is seen. It lives as long as the process. Any thread may call, but not in signal context.
#pragma once

#include "native/modules/image.h"

// Image ids run from 1 to below this. Libraries past it, or past the map's capacity, stay unknown.
enum {
    REGISTRY_IMAGE_LIMIT = 1 << 18
};

struct registry;

// Told of each loaded object once the loader has relocated it, and again if it may have been
// reloaded. It runs under the loader lock.
typedef void registry_listener(const struct dl_phdr_info *info);

// Returns NULL when memory runs out.
struct registry *registry_create(registry_listener *listener);

const struct module_map *registry_map(const struct registry *registry);

// Catches up with the loader; cheap when nothing has changed. Before glibc 2.35 the listener hears
// of an object only from a caller that `may_wait` for another thread's dlopen to finish.
void registry_refresh(struct registry *registry, bool may_wait);

// Tells the listener of every loaded object again, as when it has a new hook.
void registry_announce_again(struct registry *registry);

// The rest is for the one thread that names frames.

// `file` receives the image's file, valid until registry_release_unloaded; its `data` is NULL if
// we do not have it. `bias` receives the image's load address, or UINTPTR_MAX if it is unloaded.
const struct image *registry_image(struct registry *registry, uint32_t id, struct elf_file *file,
                                   uintptr_t *bias);

// Call this on opening an image's separate debug file. Later walks use its .debug_frame, if it has
// one. The caller keeps the file.
void registry_offer_debug_file(struct registry *registry, uint32_t id, const struct elf_file *file);

// Lets go of the files of images that have stayed unloaded over several calls, by which time their
// samples are named. `released` is told of each, under the loader lock.
void registry_release_unloaded(struct registry *registry,
                               void (*released)(void *argument, uint32_t id), void *argument);
