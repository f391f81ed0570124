#include "agent/profile/plumbing.h"

#include <string.h>

static const struct profile_module *module_of(const struct profile *profile, uint32_t id) {
    static const struct profile_module none;
    uint32_t module = profile_function(profile, profile_frame(profile, id)->function)->module;
    return module ? profile_module(profile, module) : &none;
}

static const char *name_of(const struct profile *profile, uint32_t id) {
    return profile_frame_name(profile, profile_frame(profile, id));
}

// The counters of `jni` stand in for the JVM's functions.
static bool is_jvm(const struct profile *profile, uint32_t id) {
    uint32_t kind = profile_frame(profile, id)->kind;
    return kind == FRAME_JVM || kind == FRAME_STUB || module_of(profile, id)->is_jvm ||
           strncmp(name_of(profile, id), "straddle_jni_", 13) == 0;
}

static bool is_native(const struct profile *profile, uint32_t id) {
    uint32_t kind = profile_frame(profile, id)->kind;
    return kind == FRAME_NATIVE || kind == FRAME_NATIVE_INLINED;
}

// `frames` end in the JVM's call stub, and a Java frame comes next. Returns how many to keep.
static size_t trim_call_into_java(const struct profile *profile, const uint32_t *frames,
                                  size_t count, bool is_first) {
    size_t start = count;
    while (start > 0 && is_jvm(profile, frames[start - 1]))
        start--;

    size_t own = 0; // the first frame that is the program's
    while (own < start && module_of(profile, frames[own])->is_system)
        own++;
    if (is_first && own == start)
        return 0; // a thread that the JVM or its launcher started

    // Native code called a JNI function, which has no name in a stripped JVM.
    const char *entered_by = name_of(profile, frames[start]);
    if (start > 0 && is_native(profile, frames[start - 1]) && start + 1 < count &&
        (strstr(entered_by, "jni_Call") || strstr(entered_by, "jni_NewObject") ||
         strstr(entered_by, "+0x")))
        return start + 1;

    // The JVM has a reason of its own, such as loading a class. That stays.
    count--;
    while (count > start && strncmp(name_of(profile, frames[count - 1]), "JavaCalls::", 11) == 0)
        count--;
    return count;
}

size_t plumbing_hide(const struct profile *profile, uint32_t *frames, size_t count) {
    size_t kept = 0;
    size_t root = 0; // a detail is followed by another thread's stack
    bool is_first = true;
    for (size_t i = 0; i < count; i++) {
        uint32_t frame = frames[i];
        if (frame_kind_is_java(profile_frame(profile, frame)->kind)) {
            if (kept > 0 && profile_frame(profile, frames[kept - 1])->kind == FRAME_STUB &&
                strcmp(name_of(profile, frames[kept - 1]), "call_stub") == 0)
                kept = root + trim_call_into_java(profile, frames + root, kept - root, is_first);
            is_first = false;
        }
        frames[kept++] = frame;
        if (profile_frame(profile, frame)->kind == FRAME_DETAIL) {
            root = kept;
            is_first = true;
        }
    }
    return kept;
}

size_t plumbing_keep_java(const struct profile *profile, uint32_t *frames, size_t count) {
    bool has_java = false;
    for (size_t i = 0; i < count; i++)
        has_java |= frame_kind_is_java(profile_frame(profile, frames[i])->kind);
    size_t kept = 0;
    for (size_t i = 0; i < count; i++) {
        enum frame_kind kind = profile_frame(profile, frames[i])->kind;
        if (!has_java || frame_kind_is_java(kind) || kind == FRAME_MARKER || kind == FRAME_DETAIL)
            frames[kept++] = frames[i];
    }
    return kept;
}
