#include "agent/formats/read/spelling.h"

#include <ctype.h>
#include <string.h>

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

uint32_t spelling_module(struct profile *profile, const char *name, const char *path,
                         const char *build_id, struct profile_module place) {
    if (!name)
        name = strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
    struct profile_module module = place;
    module.is_system = starts_with(name, "libc.so") || starts_with(name, "libpthread.so");
    module.is_jvm = strcmp(name, "libjvm.so") == 0 || strcmp(name, "libjli.so") == 0;
    module.name = profile_add_text(profile, name);
    module.path = profile_add_text(profile, path);
    module.build_id = profile_add_text(profile, build_id);
    return profile_add_module(profile, module);
}

uint32_t spelling_plain_frame(struct profile *profile, enum frame_kind kind, const char *name) {
    uint32_t function = profile_add_function(
        profile, (struct profile_function){.name = profile_add_text(profile, name)});
    return profile_add_frame(profile, (struct profile_frame){function, kind, 0, -1});
}

static bool is_marker(const char *name) {
    static const char *const starts[] = {"[truncated]",      "[java only]", "[unsampled]",
                                         "[signal blocked]", "[broken: ",   "[lost: "};
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        if (starts_with(name, starts[i]))
            return true;
    return false;
}

// The start of the last part of a dotted or slashed name.
static const char *last_part(const char *name, const char *end) {
    while (end > name && end[-1] != '/' && end[-1] != '.')
        end--;
    return end;
}

// The dot between the class and the method, if this is spelled like a Java method.
static const char *java_dot(const char *name, size_t size) {
    size = MIN(size, strcspn(name, "("));
    const char *dot = memrchr(name, '.', size);
    if (!dot || dot == name || *name == '/' || dot + 1 == name + size || isdigit((uint8_t)dot[1]) ||
        strcspn(name, " `[<:") < (size_t)(dot - name) || memchr(dot, '+', name + size - dot) ||
        strcmp(dot, ".so") == 0)
        return NULL;
    bool is_class = memchr(name, '/', dot - name) || memchr(name, '$', dot - name) ||
                    isupper((uint8_t)*last_part(name, dot));
    return is_class ? dot : NULL;
}

// async-profiler ends the stack of an allocation or a lock in a class, as if that were inlined.
static bool is_class(const char *name, size_t size) {
    const char *hidden = memmem(name, size, "/0x", 3);
    const char *end = hidden ? hidden : name + size;
    return strcspn(name, "/:( <") >= (size_t)(end - name) &&
           ((size > 2 && memcmp(name + size - 2, "[]", 2) == 0) ||
            isupper((uint8_t)*last_part(name, end)));
}

struct profile_frame spelling_frame(struct profile *profile, const char *name, uint32_t module,
                                    bool is_leaf) {
    static const char letters[] = "01jik";
    static const enum frame_kind kinds[] = {FRAME_INTERPRETED, FRAME_C1, FRAME_C2, FRAME_INLINED,
                                            FRAME_KERNEL};
    size_t size = strlen(name);
    const char *letter = size > 4 && starts_with(name + size - 4, "_[") && name[size - 1] == ']'
                             ? strchr(letters, name[size - 2])
                             : NULL;
    size -= letter ? 4 : 0;
    enum frame_kind kind = letter ? kinds[letter - letters] : FRAME_JAVA;
    const char *dot = kind == FRAME_KERNEL ? NULL : java_dot(name, size);
    struct profile_function function = {0};
    if (kind == FRAME_INLINED && is_leaf && is_class(name, size)) {
        kind = FRAME_DETAIL;
    } else if (dot) {
        function.class_name = string_pool_add(&profile->strings, name, (size_t)(dot - name));
        size -= (size_t)(dot + 1 - name);
        name = dot + 1;
    } else if (is_marker(name)) {
        kind = FRAME_MARKER;
    } else if (kind != FRAME_KERNEL) {
        bool is_jvm = module && profile_module(profile, module)->is_jvm;
        kind = kind == FRAME_INLINED ? FRAME_NATIVE_INLINED : is_jvm ? FRAME_JVM : FRAME_NATIVE;
        function.module = module;
        function.is_mangled = memmem(name, size, "::", 2) != NULL;
    }
    function.name = string_pool_add(&profile->strings, name, size);
    return (struct profile_frame){profile_add_function(profile, function), kind, 0, -1};
}

void spelling_add_class(struct buffer *out, const char *binary_name) {
    static const char *const primitives[] = {"Zboolean", "Bbyte", "Cchar",  "Sshort",
                                             "Iint",     "Jlong", "Ffloat", "Ddouble"};
    size_t dimensions = strspn(binary_name, "[");
    const char *name = binary_name + dimensions;
    size_t size = strlen(name);
    const char *primitive = NULL;
    for (size_t i = 0; dimensions && size == 1 && i < ARRAY_LEN(primitives); i++)
        if (*name == primitives[i][0])
            primitive = primitives[i] + 1;
    if (primitive) {
        name = primitive;
        size = strlen(name);
    } else if (dimensions && *name == 'L' && name[size - 1] == ';') {
        name++;
        size -= 2;
    } else {
        name = binary_name;
        size += dimensions;
        dimensions = 0;
    }
    // A hidden class is `a/B.0x1` inside the JVM, and `a.B/0x1` to Java.
    for (size_t i = 0; i < size; i++)
        buffer_add_byte(out, name[i] == '/' ? '.' : name[i] == '.' ? '/' : name[i]);
    while (dimensions-- > 0)
        buffer_add_text(out, "[]");
}
