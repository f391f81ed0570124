#include "agent/options/option_table.h"

#include <errno.h>
#include <string.h>

#include "agent/options/option_value.h"

void naming_options_deinit(struct naming_options *naming) {
    while (naming->debug_folders.count > 0)
        free((char *)naming->debug_folders.items[--naming->debug_folders.count]);
}

struct symbolizer_options naming_options_for_symbolizer(const struct naming_options *naming) {
    static const char *const spared[] = {"libjvm.so", "libstraddle.so", NULL};
    return (struct symbolizer_options){
        .folders = naming->debug_folders,
        .has_no_helper = naming->debug_info == DEBUG_INFO_OFF,
        .spared_images = naming->debug_info == DEBUG_INFO_JVM ? NULL : spared,
        .memory_limit = (uint64_t)naming->helper_memory_bytes,
    };
}

OPTION(set_helper_memory) {
    int64_t *bytes = &options->naming.helper_memory_bytes;
    return option_value_bytes(value, bytes, error) &&
           (*bytes >= 1 << 20 || error_set(error, "it must be at least 1m"));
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
    {"debuginfo", "on|off|jvm", option_set_choice, offsetof(struct options, naming.debug_info), "Read [inlined native functions and lines](names.md) in a helper process. `on`, the default, leaves out libjvm's and Straddle's own; `jvm` reads those too; `off` starts no helper."},
    {"debugmem", "SIZE", set_helper_memory, 0, "The most memory that this helper may take (512m)."},
    {NULL},
};
// clang-format on
