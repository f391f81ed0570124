#include "native/symbols/debug_file.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

struct search {
    struct elf_file *debug;
    const struct image *image;
    char link[256]; // the debug file's name, or empty
    uint32_t checksum;
    struct buffer *stale;
};

// The section holds a name, padding to four bytes, and the CRC-32 of the debug file.
static void read_link(struct search *search, const struct elf_file *stripped) {
    Elf64_Shdr section;
    if (!elf_file_find_named_section(stripped, ".gnu_debuglink", &section) || section.sh_size < 8 ||
        section.sh_size > sizeof search->link ||
        !elf_file_read(stripped, search->link, section.sh_offset, section.sh_size - 4) ||
        !elf_file_read(stripped, &search->checksum, section.sh_offset + section.sh_size - 4, 4))
        search->link[0] = '\0';
}

static bool is_same_build(const struct search *search) {
    const struct elf_build_id *wanted = &search->image->build_id;
    if (wanted->size > 0) {
        struct elf_build_id found = elf_file_build_id(search->debug);
        return found.size == wanted->size && memcmp(found.bytes, wanted->bytes, wanted->size) == 0;
    }
    uLong checksum = 0;
    Bytef piece[16384];
    for (size_t at = 0; at < search->debug->size; at += sizeof piece) {
        size_t size = MIN(sizeof piece, search->debug->size - at);
        if (!elf_file_read(search->debug, piece, at, size))
            return false;
        checksum = crc32(checksum, piece, (uInt)size);
    }
    return search->link[0] && checksum == search->checksum;
}

PRINTF_LIKE(2) static bool try_path(struct search *search, const char *format, ...) {
    char path[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (strcmp(path, search->image->path) == 0 || !elf_file_open(search->debug, path))
        return false;
    bool is_same = is_same_build(search);
    if (is_same && elf_file_find_section(search->debug, SHT_SYMTAB, &(Elf64_Shdr){0})) {
        search->stale->size = 0;
        return true;
    }
    if (!is_same && search->stale->size == 0)
        buffer_add_text(search->stale, path);
    elf_file_close(search->debug);
    return false;
}

static bool try_folder(struct search *search, const char *folder, const char *id) {
    const char *path = search->image->path;
    const char *name = search->image->name;
    const char *slash = strrchr(path, '/');
    if (*id &&
        (try_path(search, "%s/.build-id/%.2s/%s.debug", folder, id, id + 2) ||
         try_path(search, "%s/%s.debug", folder, name) || try_path(search, "%s/%s", folder, name)))
        return true;
    return search->link[0] && (try_path(search, "%s/%s", folder, search->link) ||
                               (slash && try_path(search, "%s/%.*s/%s", folder, (int)(slash - path),
                                                  path, search->link)));
}

bool debug_file_open(struct elf_file *debug, const struct image *image,
                     const struct elf_file *stripped, const struct debug_folders *folders,
                     struct buffer *stale) {
    struct search search = {.debug = debug, .image = image, .stale = stale};
    read_link(&search, stripped);
    struct elf_build_id_text id = elf_build_id_text(&image->build_id);
    for (size_t i = 0; i < folders->count; i++)
        if (try_folder(&search, folders->items[i], id.text))
            return true;
    if (try_folder(&search, "/usr/lib/debug", id.text))
        return true;
    const char *slash = strrchr(image->path, '/');
    int length = slash ? (int)(slash - image->path) : 0;
    return slash && search.link[0] &&
           (try_path(&search, "%.*s/%s", length, image->path, search.link) ||
            try_path(&search, "%.*s/.debug/%s", length, image->path, search.link));
}
