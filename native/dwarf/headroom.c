#include "native/dwarf/headroom.h"

#include <string.h>

#include "native/base/buffer.h"

struct version {
    const char *controller; // as a line of the membership file has it
    const char *folder;
    const char *limit;
    const char *usage;
    const char *cache[2];
};

static const struct version versions[] = {
    {"::", "", "memory.max", "memory.current", {"\ninactive_file ", "\nactive_file "}},
    {":memory:",
     "/memory",
     "memory.limit_in_bytes",
     "memory.usage_in_bytes",
     {"\ntotal_inactive_file ", "\ntotal_active_file "}},
};

static uint64_t read_number(const char *folder, const char *name, const char *key,
                            uint64_t otherwise) {
    AUTO_BUFFER struct buffer path = {0};
    AUTO_BUFFER struct buffer content = {0};
    buffer_printf(&path, "%s/%s", folder, name);
    const char *found =
        buffer_read_file(&content, buffer_text(&path)) ? strstr(buffer_text(&content), key) : NULL;
    if (!found)
        return otherwise;
    char *end;
    uint64_t number = strtoull(found + strlen(key), &end, 10);
    return end == found + strlen(key) ? otherwise : number;
}

static uint64_t headroom_of(const char *folder, const struct version *version) {
    uint64_t limit = read_number(folder, version->limit, "", UINT64_MAX);
    if (limit > INT64_MAX / 2)
        return UINT64_MAX;
    uint64_t used = read_number(folder, version->usage, "", 0);
    for (size_t i = 0; i < ARRAY_LEN(version->cache); i++) {
        uint64_t cached = read_number(folder, "memory.stat", version->cache[i], 0);
        used -= MIN(used, cached);
    }
    return limit - MIN(limit, used);
}

uint64_t headroom_bytes(const char *membership, const char *mount) {
    AUTO_BUFFER struct buffer lines = {0};
    uint64_t least = UINT64_MAX;
    if (!buffer_read_file(&lines, membership))
        return least;
    for (const struct version *version = versions; version < versions + ARRAY_LEN(versions);
         version++) {
        const char *group = strstr(buffer_text(&lines), version->controller);
        if (!group)
            continue;
        group += strlen(version->controller);
        // Each group up to the root, which is all that a container may see of the path.
        for (size_t length = strcspn(group, "\n") + 1; length-- > 0;) {
            if (!strchr("/\n", group[length]))
                continue;
            AUTO_BUFFER struct buffer folder = {0};
            buffer_printf(&folder, "%s%s%.*s", mount, version->folder, (int)length, group);
            uint64_t headroom = headroom_of(buffer_text(&folder), version);
            least = MIN(least, headroom);
        }
    }
    return least;
}
