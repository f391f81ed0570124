#include "native/symbols/image_files.h"

#include <errno.h>
#include <string.h>

void image_files_deinit(struct image_files *files) {
    VEC_EACH (image, &files->images) {
        elf_file_close(&(*image)->file);
        free(*image);
    }
    VEC_DEINIT(&files->images);
}

// It has no stamp, since there is no loaded copy to compare the file with.
static struct module layout_of(const struct elf_file *file) {
    struct module layout = {.start = UINTPTR_MAX};
    Elf64_Phdr segment;
    for (size_t i = 0; elf_file_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X)) {
            layout.start = MIN(layout.start, segment.p_vaddr);
            layout.end = MAX(layout.end, segment.p_vaddr + segment.p_memsz);
        } else if (segment.p_type == PT_GNU_EH_FRAME) {
            layout.eh_frame_hdr = segment.p_vaddr;
        }
    }
    return layout;
}

uint32_t image_files_add(struct image_files *files, const char *path, const char *expected_id,
                         struct error *error) {
    CLEANUP(elf_file_close) struct elf_file file = {0};
    if (access(path, R_OK) != 0)
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    if (!elf_file_open(&file, path))
        return error_set(error, "%s is not a 64-bit ELF file", path);
    if (file.header.e_type == ET_REL)
        return error_set(error, "%s is not linked, so its code has no addresses yet", path);
    struct elf_build_id id = elf_file_build_id(&file);
    if (expected_id && *expected_id && strcmp(elf_build_id_text(&id).text, expected_id) != 0)
        return error_set(error, "%s is from another build than %s", path, expected_id);

    // Debug files are looked for beside it, which takes a folder in its name.
    AUTO_FREE char *real = *path == '/' ? NULL : realpath(path, NULL);
    struct module layout = layout_of(&file);
    struct image *image =
        image_create(&(struct dl_phdr_info){.dlpi_name = real ? real : path}, &layout, &id);
    if (!image || !VEC_PUSH(&files->images, image)) {
        free(image);
        return error_set(error, "out of memory");
    }
    image->file = file;
    file = (struct elf_file){0};
    return (uint32_t)files->images.count;
}

static struct source_image get(void *self, uint32_t id) {
    const struct image *image = ((struct image_files *)self)->images.items[id - 1];
    return (struct source_image){image, image->file, UINTPTR_MAX};
}

struct image_source image_files_source(struct image_files *files) {
    return (struct image_source){files, get};
}
