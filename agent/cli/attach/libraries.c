#include "agent/cli/attach/libraries.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

bool libraries_open(struct elf_file *file, const struct target *target,
                    const struct target_library *library) {
    char path[64];
    snprintf(path, sizeof path, "map_files/%" PRIxPTR "-%" PRIxPTR, library->start, library->end);
    AUTO_CLOSE int fd = openat(target->proc_fd, path, O_PATH | O_CLOEXEC);
    if (fd < 0 && !library->is_deleted)
        fd = target_open(target, library->path, O_RDONLY);
    struct stat status;
    *file = (struct elf_file){0};
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    return fd >= 0 && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           elf_file_open(file, path);
}

bool libraries_open_debug_folder(struct target_folder *folder, const struct target *target,
                                 struct error *error) {
    char key[48];
    snprintf(key, sizeof key, "debug-%d-%" PRIu64, target->pid, target->start_ticks);
    return target_folder_init(folder, target, key, FOLDER_FOR_BULK, error);
}

// Where an open ELF file came from.
static bool find_mapped_path(const struct elf_file *file, struct buffer *path) {
    AUTO_BUFFER struct buffer maps = {0};
    char start[32];
    snprintf(start, sizeof start, "\n%" PRIxPTR "-", (uintptr_t)file->data);
    const char *line =
        buffer_read_file(&maps, "/proc/self/maps") ? strstr(buffer_text(&maps), start) : NULL;
    const char *name = line ? strchr(line, '/') : NULL;
    if (name)
        buffer_add(path, name, strcspn(name, "\n"));
    return name;
}

bool libraries_open_debug_file(struct elf_file *debug, const char *root,
                               const struct target_library *library, const struct elf_file *file,
                               const struct debug_folders *folders, struct buffer *path,
                               struct buffer *stale) {
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer place = {0};
    image_add_stable_name(&name, library->path);
    buffer_printf(&place, "%s%s", root, library->path);
    struct image image = {.path = (char *)buffer_text(&place),
                          .name = (char *)buffer_text(&name),
                          .build_id = elf_file_build_id(file)};
    return debug_file_open(debug, &image, file, folders, stale) && find_mapped_path(debug, path);
}

static bool is_within(const char *path, const struct debug_folders *folders) {
    for (size_t i = 0; i < folders->count; i++)
        if (strncmp(path, folders->items[i], strlen(folders->items[i])) == 0)
            return true;
    return false;
}

// The agent looks for the library's name with `.debug`, or without a build-id for its link's name.
static void name_debug_file(struct buffer *name, const struct target_library *library,
                            const struct elf_file *file, const char *path) {
    if (elf_file_build_id(file).size == 0) {
        buffer_add_text(name, strrchr(path, '/') + 1);
        return;
    }
    image_add_stable_name(name, library->path);
    buffer_add_text(name, ".debug");
}

bool libraries_carry_debug_files(const struct target_folder *folder, const struct target *target,
                                 const struct debug_folders *folders, size_t *count,
                                 struct error *error) {
    VEC_EACH (library, &target->libraries) {
        CLEANUP(elf_file_close) struct elf_file file = {0};
        CLEANUP(elf_file_close) struct elf_file debug = {0};
        AUTO_BUFFER struct buffer stale = {0};
        AUTO_BUFFER struct buffer path = {0};
        AUTO_BUFFER struct buffer name = {0};
        if (!libraries_open(&file, target, library) ||
            !libraries_open_debug_file(&debug, "", library, &file, folders, &path, &stale))
            continue;
        // The search also covers /usr/lib/debug, whose files are large and were not asked for. A
        // link may lead anywhere, so this goes by what is found without the folders.
        CLEANUP(elf_file_close) struct elf_file usual = {0};
        AUTO_BUFFER struct buffer usual_path = {0};
        if (!is_within(buffer_text(&path), folders) &&
            libraries_open_debug_file(&usual, "", library, &file, &(struct debug_folders){0},
                                      &usual_path, &stale))
            continue;
        AUTO_CLOSE int from = open(buffer_text(&path), O_RDONLY | O_CLOEXEC);
        name_debug_file(&name, library, &file, buffer_text(&path));
        if (!target_folder_add(folder, target, buffer_text(&name), from, error))
            return false;
        ++*count;
    }
    return true;
}
