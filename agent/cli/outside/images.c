#include "agent/cli/outside/images.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/stat.h>

#include "native/base/hash.h"
#include "native/unwind/cfi_index.h"

// The name may have passed to anything, so it is opened as a path alone.
static int open_if_mapped(const struct mapped_code *code, struct buffer *path,
                          struct stat *status) {
    int fd = open(buffer_text(path), O_PATH | O_CLOEXEC);
    path->size = 0;
    if (fd >= 0 && fstat(fd, status) == 0 && S_ISREG(status->st_mode) &&
        status->st_ino == code->inode)
        return fd;
    cleanup_close(&fd);
    return -1;
}

// The first way needs root, and the last is for a process that has ended.
static int open_mapped(pid_t pid, const struct mapped_code *code, struct stat *status) {
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "/proc/%d/map_files/%" PRIxPTR "-%" PRIxPTR, pid, code->start, code->end);
    int fd = open_if_mapped(code, &path, status);
    if (fd < 0) {
        buffer_printf(&path, "/proc/%d/root%s", pid, code->path);
        fd = open_if_mapped(code, &path, status);
    }
    if (fd < 0) {
        buffer_printf(&path, "/proc/%d/exe", pid);
        fd = open_if_mapped(code, &path, status);
    }
    buffer_add_text(&path, code->path);
    return fd >= 0 ? fd : open_if_mapped(code, &path, status);
}

static struct module layout_of(const struct elf_file *file) {
    struct module layout = {.start = file->data ? UINTPTR_MAX : 0};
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

// Takes over `file`, which is empty for one that is out of reach.
static uint32_t add(struct images *images, const char *path, struct elf_file *file) {
    static const char deleted[] = " (deleted)";
    size_t length = strlen(path);
    if (length > strlen(deleted) && strcmp(path + length - strlen(deleted), deleted) == 0)
        length -= strlen(deleted);
    AUTO_FREE char *name = strndup(path, length);
    struct module layout = layout_of(file);
    struct elf_build_id id = elf_file_build_id(file);
    struct image *image =
        name && images->count + 1 < IMAGES_LIMIT
            ? image_create(&(struct dl_phdr_info){.dlpi_name = name}, &layout, &id)
            : NULL;
    if (!image) {
        elf_file_close(file);
        return 0;
    }
    image->file = *file;
    if (file->data &&
        (!layout.eh_frame_hdr || !eh_frame_has_table(&file->memory, layout.eh_frame_hdr)))
        image->eh_frame_index = cfi_index_of_eh_frame(file, &image->layout);
    if (file->data)
        image->debug_frame_index = cfi_index_of_debug_frame(file, &image->layout);
    images->items[++images->count] = image;
    return images->count;
}

// All 64-bit processes have the same.
static uint32_t find_vdso(struct images *images) {
    const Elf64_Ehdr *vdso = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
    uint32_t id = idmap_get(&images->ids, 1);
    struct elf_file file;
    if (!id && vdso &&
        elf_file_borrow(&file, vdso, vdso->e_shoff + vdso->e_shnum * sizeof(Elf64_Shdr)) &&
        (id = add(images, "linux-vdso.so.1", &file)))
        idmap_put(&images->ids, 1, id);
    return id;
}

// A file may be written again in place, or its inode be used again.
static uint32_t find_file(struct images *images, pid_t pid, const struct mapped_code *code) {
    struct stat status;
    uint64_t inode_key = hash_add(hash_word(code->device), code->inode);
    int fd = open_mapped(pid, code, &status);
    uint64_t key = fd < 0 ? hash_bytes(inode_key, code->path, strlen(code->path))
                          : hash_bytes(hash_add(inode_key, (uint64_t)status.st_size),
                                       &status.st_mtim, sizeof status.st_mtim);
    uint32_t id = idmap_get(&images->ids, key);
    struct elf_file file = {0};
    char path[32];
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    if (id || fd < 0 || !elf_file_open(&file, path))
        cleanup_close(&fd);
    if (!id && (id = add(images, code->path, &file)))
        idmap_put(&images->ids, key, id);
    return id;
}

static uintptr_t bias_of(const struct elf_file *file, const struct mapped_code *code) {
    uintptr_t bias = code->start - code->offset;
    Elf64_Phdr segment;
    for (size_t i = 0; elf_file_segment(file, i, &segment); i++)
        if (segment.p_type == PT_LOAD && (segment.p_flags & PF_X) &&
            code->offset < segment.p_offset + segment.p_filesz &&
            segment.p_offset < code->offset + (code->end - code->start))
            return bias + segment.p_offset - segment.p_vaddr;
    return bias;
}

bool images_load(struct images *images, pid_t pid, const struct mapped_code *code,
                 struct module *module) {
    bool is_vdso = strcmp(code->path, "[vdso]") == 0 && code->start > UINT32_MAX;
    uint32_t id = is_vdso                               ? find_vdso(images)
                  : code->inode && code->path[0] == '/' ? find_file(images, pid, code)
                                                        : 0;
    if (!id)
        return false;
    const struct image *image = images->items[id];
    uintptr_t bias = bias_of(&image->file, code);
    *module = (struct module){
        .start = code->start,
        .end = code->end,
        .bias = bias,
        .eh_frame_hdr = image->layout.eh_frame_hdr ? bias + image->layout.eh_frame_hdr : 0,
        .eh_frame_index = image->eh_frame_index,
        .debug_frame_index = image->debug_frame_index,
        .image = id};
    return true;
}

static struct source_image get(void *self, uint32_t id) {
    const struct image *image = ((struct images *)self)->items[id];
    return (struct source_image){image, image->file, UINTPTR_MAX};
}

struct image_source images_source(struct images *images) {
    return (struct image_source){images, get};
}
