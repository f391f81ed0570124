#include "agent/options/option_table.h"

#include <errno.h>
#include <string.h>

void naming_options_deinit(struct naming_options *naming) {
    while (naming->debug_folders.count > 0)
        free((char *)naming->debug_folders.items[--naming->debug_folders.count]);
}

OPTION(add_debug_folder) {
    struct debug_folders *folders = &options->naming.debug_folders;
    if (folders->count == ARRAY_LEN(folders->items))
        return error_set(error, "at most %zu folders are allowed", folders->count);
    char *path = realpath(value, NULL);
    if (!path)
        return error_set(error, "%s", strerror(errno));
    folders->items[folders->count++] = path;
    return true;
}

// clang-format off
const struct option_row naming_option_rows[] = {
    {"debugdir", "FOLDER", add_debug_folder, 0, "Look here for the [debug files](names.md) of stripped libraries. Repeatable."},
    {NULL},
};
// clang-format on
