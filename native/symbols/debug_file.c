#include "native/symbols/debug_file.h"

#include <fcntl.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <zlib.h>

struct search {
    struct elf_file *debug;
    const struct image *image;
    const struct elf_file *stripped;
    char link[256]; // the debug file's name, or empty
    uint32_t checksum;
    struct buffer *stale;
};

bool debug_file_has_section(const struct elf_file *file, const char *name) {
    Elf64_Shdr section;
    return elf_file_find_named_section(file, name, &section) && section.sh_type != SHT_NOBITS &&
           section.sh_size > 0;
}

bool debug_file_has_dwarf(const struct elf_file *file) {
    return debug_file_has_section(file, ".debug_info") ||
           debug_file_has_section(file, ".zdebug_info");
}

bool debug_file_needs_section(const char *name) {
    static const char *const needed[] = {
        "debug_info", "debug_abbrev", "debug_str",      "debug_str_offsets", "debug_line",
        "debug_addr", "debug_ranges", "debug_rnglists", "debug_line_str",    "gnu_debugaltlink"};
    for (size_t i = 0; *name == '.' && i < ARRAY_LEN(needed); i++)
        if (strcmp(name + 1 + (name[1] == 'z'), needed[i]) == 0)
            return true;
    return false;
}

bool debug_file_has_servers(void) {
    const char *servers = getenv("DEBUGINFOD_URLS");
    return servers && servers[strspn(servers, " ")];
}

static bool has_build_id(const struct elf_file *file, const struct elf_build_id *id) {
    struct elf_build_id found = elf_file_build_id(file);
    return found.size == id->size && memcmp(found.bytes, id->bytes, id->size) == 0;
}

bool debug_file_has_build_id(int fd, const struct elf_build_id *id) {
    CLEANUP(elf_file_close) struct elf_file file = {0};
    return elf_file_map(&file, fd) && has_build_id(&file, id);
}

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
    if (wanted->size > 0)
        return has_build_id(search->debug, wanted);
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

static bool adds_something(const struct elf_file *debug, const struct elf_file *stripped) {
    Elf64_Shdr section;
    return debug_file_has_dwarf(debug) || debug_file_has_section(debug, ".debug_frame") ||
           (elf_file_find_section(debug, SHT_SYMTAB, &section) &&
            !elf_file_find_section(stripped, SHT_SYMTAB, &section));
}

PRINTF_LIKE(2) static bool try_path(struct search *search, const char *format, ...) {
    char path[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    if (strcmp(path, search->image->path) == 0 || !elf_file_open(search->debug, path))
        return false;
    Elf64_Shdr last;
    bool is_sound = is_same_build(search) &&
                    elf_file_section(search->debug, search->debug->header.e_shnum - 1U, &last);
    if (is_sound && adds_something(search->debug, search->stripped)) {
        search->stale->size = 0;
        return true;
    }
    if (!is_sound && search->stale->size == 0)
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
    struct search search = {.debug = debug, .image = image, .stripped = stripped, .stale = stale};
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

PRINTF_LIKE(2) static int open_build(const struct elf_build_id *id, const char *format, ...) {
    char path[4096];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(path, sizeof path, format, arguments);
    va_end(arguments);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (debug_file_has_build_id(fd, id))
        return fd;
    cleanup_close(&fd);
    return -1;
}

int debug_file_open_shared(const char *path, const char *link, const struct elf_build_id *id,
                           const struct debug_folders *folders) {
    // A relative link starts from the file itself, not from its alias under .build-id.
    AUTO_FREE char *real = realpath(path, NULL);
    int fd = *link == '/' || !real
                 ? open_build(id, "%s", link)
                 : open_build(id, "%.*s/%s", (int)(strrchr(real, '/') - real), real, link);
    struct elf_build_id_text hex = elf_build_id_text(id);
    const char *slash = strrchr(link, '/');
    const char *within = strstr(link, "/.dwz/");
    for (size_t i = 0; fd < 0 && i <= folders->count; i++) {
        const char *folder = i < folders->count ? folders->items[i] : "/usr/lib/debug";
        fd = open_build(id, "%s/.build-id/%.2s/%s.debug", folder, hex.text, hex.text + 2);
        if (fd < 0 && within)
            fd = open_build(id, "%s%s", folder, within);
        if (fd < 0)
            fd = open_build(id, "%s/%s", folder, slash ? slash + 1 : link);
    }
    return fd;
}
