#include "native/modules/image.h"

#include <limits.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "native/base/hash.h"
#include "native/modules/salvage.h"
#include "native/unwind/cfi_index.h"

static const char own_program[] = "/proc/self/exe";

static bool is_vdso(const struct dl_phdr_info *info) {
    return (uintptr_t)info->dlpi_phdr - getauxval(AT_SYSINFO_EHDR) < 4096;
}

static const char *path_to_open(const struct dl_phdr_info *info) {
    return info->dlpi_name[0] ? info->dlpi_name : own_program;
}

bool image_inspect(const struct dl_phdr_info *info, struct module *module,
                   struct elf_build_id *id) {
    *module = (struct module){.start = UINTPTR_MAX, .bias = info->dlpi_addr};
    *id = (struct elf_build_id){0};
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        const Elf64_Phdr *segment = &info->dlpi_phdr[i];
        uintptr_t address = info->dlpi_addr + segment->p_vaddr;
        if (segment->p_type == PT_LOAD && (segment->p_flags & PF_X)) {
            module->start = MIN(module->start, address);
            module->end = MAX(module->end, address + segment->p_memsz);
        } else if (segment->p_type == PT_GNU_EH_FRAME && segment->p_memsz >= 12) {
            module->eh_frame_hdr = address;
        } else if (segment->p_type == PT_NOTE && id->size == 0) {
            elf_parse_build_id(segment, (const void *)address, segment->p_memsz, id);
        }
    }
    if (module->end == 0)
        return false;
    // Without a build-id, the place and count of the unwind entries are the next best thing.
    if (id->size >= sizeof module->stamp)
        module->stamp_address = module->bias + id->address;
    else
        module->stamp_address = module->eh_frame_hdr ? module->eh_frame_hdr + 4 : module->start;
    memcpy(&module->stamp, (const void *)module->stamp_address, sizeof module->stamp);
    return true;
}

uint64_t image_identity(const struct dl_phdr_info *info, const struct module *module,
                        const struct elf_build_id *id) {
    uint64_t hash = hash_bytes(module->stamp, info->dlpi_name, strlen(info->dlpi_name));
    hash = hash_bytes(hash, info->dlpi_phdr, info->dlpi_phnum * sizeof *info->dlpi_phdr);
    struct stat status;
    if (id->size > 0 || stat(path_to_open(info), &status) != 0)
        return hash_bytes(hash, id->bytes, id->size);
    return hash_bytes(hash_add(hash, status.st_ino), &status.st_mtim, sizeof status.st_mtim);
}

static bool is_loaded_file(const struct image *image, const struct dl_phdr_info *info) {
    const struct elf_file *file = &image->file;
    for (size_t i = 0; i < info->dlpi_phnum; i++) {
        Elf64_Phdr segment;
        if (!elf_file_segment(file, i, &segment) ||
            memcmp(&segment, &info->dlpi_phdr[i], sizeof segment) != 0)
            return false;
    }
    uintptr_t stamp;
    return memory_read_word(&file->memory, image->layout.stamp_address, &stamp) &&
           stamp == image->layout.stamp;
}

static void open_file(struct image *image, const struct dl_phdr_info *info) {
    // The kernel maps the vDSO's whole file, section headers last.
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    if (is_vdso(info)) {
        elf_file_borrow(&image->file, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr));
        return;
    }
    if (elf_file_open(&image->file, path_to_open(info)) && is_loaded_file(image, info))
        return;
    elf_file_close(&image->file);
    if (salvage_mapped_file(&image->file, info) && is_loaded_file(image, info))
        return;
    elf_file_close(&image->file);
    salvage_exports(&image->file, info, info->dlpi_addr + image->layout.stamp_address);
}

void image_hold_file(struct image *image, const struct dl_phdr_info *info) {
    open_file(image, info);
    if (!image->file.data)
        return;
    uintptr_t header = image->layout.eh_frame_hdr;
    if (!header || !eh_frame_has_table(NULL, info->dlpi_addr + header))
        image->eh_frame_index = cfi_index_of_eh_frame(&image->file, &image->layout);
    image->debug_frame_index = cfi_index_of_debug_frame(&image->file, &image->layout);
    elf_file_drop_pages(&image->file);
}

void image_release_file(struct image *image) {
    elf_file_close(&image->file);
    cfi_index_destroy(image->eh_frame_index);
    cfi_index_destroy(image->debug_frame_index);
    image->eh_frame_index = image->debug_frame_index = 0;
}

uint64_t image_indexed_start(const struct image *image, uint64_t offset) {
    struct module indexes = {.eh_frame_index = image->eh_frame_index,
                             .debug_frame_index = image->debug_frame_index};
    struct eh_entry entry;
    return cfi_index_find(NULL, &indexes, offset, &entry) == EH_FOUND ? entry.code.start : offset;
}

static size_t uuid_length(const char *text) {
    static const size_t groups[] = {8, 4, 4, 4, 12};
    size_t at = 0;
    for (size_t i = 0; i < ARRAY_LEN(groups); i++) {
        if ((i > 0 && text[at++] != '-') || strspn(text + at, "0123456789abcdef") != groups[i])
            return 0;
        at += groups[i];
    }
    return at;
}

void image_add_stable_name(struct buffer *out, const char *path) {
    enum {
        SHORTEST_RANDOM_NUMBER = 9 // longer than a date
    };
    const char *slash = strrchr(path, '/');
    size_t start = out->size;
    for (const char *text = slash ? slash + 1 : path; *text;) {
        size_t digits = strspn(text, "0123456789");
        size_t random = MAX(uuid_length(text), digits >= SHORTEST_RANDOM_NUMBER ? digits : 0);
        if (random == 0) {
            buffer_add_byte(out, *text++);
            continue;
        }
        text += random;
        if (out->size > start && strchr("-_", out->data[out->size - 1]))
            out->size--;
    }
}

// What to call the object's file, if not what the loader does. The caller frees it.
static char *true_path(const struct dl_phdr_info *info) {
    static const char memfd[] = "/memfd:";
    const char *name = info->dlpi_name;
    if (!name[0])
        return realpath(own_program, NULL);
    // The number of a descriptor says nothing, and differs from run to run.
    char path[PATH_MAX];
    bool is_descriptor =
        (strncmp(name, "/proc/", 6) == 0 || strncmp(name, "/dev/", 5) == 0) && strstr(name, "/fd/");
    if (!is_descriptor || !salvage_path(info, path, sizeof path))
        return NULL;
    return strdup(strncmp(path, memfd, strlen(memfd)) == 0 ? path + strlen(memfd) : path);
}

struct image *image_create(const struct dl_phdr_info *info, const struct module *module,
                           const struct elf_build_id *id) {
    AUTO_FREE char *better = true_path(info);
    const char *path = better && *better ? better : path_to_open(info);
    AUTO_BUFFER struct buffer name = {0};
    image_add_stable_name(&name, path);

    size_t path_size = strlen(path) + 1;
    struct image *image = calloc(1, sizeof *image + path_size + name.size + 1);
    if (!image)
        return NULL;
    image->path = memcpy(image + 1, path, path_size);
    image->name = memcpy(image->path + path_size, buffer_text(&name), name.failed ? 0 : name.size);
    image->build_id = *id;
    image->layout = (struct module){
        .start = module->start - module->bias,
        .end = module->end - module->bias,
        .eh_frame_hdr = module->eh_frame_hdr ? module->eh_frame_hdr - module->bias : 0,
        .stamp_address = module->stamp_address - module->bias,
        .stamp = module->stamp,
    };
    return image;
}
