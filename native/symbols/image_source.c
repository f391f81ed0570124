#include "native/symbols/image_source.h"

static struct source_image get_from_registry(void *registry, uint32_t id) {
    struct source_image found;
    found.image = registry_image(registry, id, &found.file, &found.bias);
    return found;
}

static void offer_to_registry(void *registry, uint32_t id, const struct elf_file *file) {
    registry_offer_debug_file(registry, id, file);
}

struct image_source image_source_of_registry(struct registry *registry) {
    return (struct image_source){registry, get_from_registry, offer_to_registry};
}
