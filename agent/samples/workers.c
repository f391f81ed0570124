#include "agent/samples/workers.h"

#include <string.h>

enum origin {
    ORIGIN_UNKNOWN,
    ORIGIN_NATIVE,
    ORIGIN_JVM
};

void workers_deinit(struct workers *workers) {
    VEC_DEINIT(&workers->origins);
}

// The first frame above the C library's start of a thread decides.
static enum origin origin_of(const struct profile *profile, uint32_t stack) {
    enum origin origin = ORIGIN_UNKNOWN;
    bool is_system = false;
    for (; stack; stack = profile_stack(profile, stack)->parent) {
        const struct profile_frame *frame =
            profile_frame(profile, profile_stack(profile, stack)->frame);
        uint32_t id = profile_function(profile, frame->function)->module;
        const struct profile_module *module = id ? profile_module(profile, id) : NULL;
        is_system = module && module->is_system;
        if (is_system)
            continue;
        // Any thread passes through our hook as it starts.
        if (!module || frame->kind == FRAME_KERNEL ||
            strncmp(profile_text(profile, module->name), "libstraddle", 11) == 0)
            origin = ORIGIN_UNKNOWN;
        else
            origin = module->is_jvm || frame->kind == FRAME_JVM ? ORIGIN_JVM : ORIGIN_NATIVE;
    }
    return is_system ? origin : ORIGIN_UNKNOWN;
}

bool workers_include(struct workers *workers, const struct profile *profile, uint32_t thread,
                     uint32_t stack) {
    if (!VEC_RESERVE(&workers->origins, (size_t)thread + 1))
        return false;
    enum origin origin = origin_of(profile, stack);
    if (origin != ORIGIN_UNKNOWN)
        workers->origins.items[thread] = (uint8_t)origin;
    return workers->origins.items[thread] == ORIGIN_NATIVE;
}
