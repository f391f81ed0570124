#include "agent/profile/label.h"

#include <string.h>

// The length of a class's name without what differs from run to run.
static size_t stable_length(const char *name) {
    const char *lambda = strstr(name, "$$Lambda");
    const char *address = strstr(name, "+0x");
    if (!address)
        address = strstr(name, ".0x"); // as JVMTI spells it
    return lambda    ? (size_t)(lambda - name) + strlen("$$Lambda")
           : address ? (size_t)(address - name)
                     : strlen(name);
}

static void add_class(struct buffer *out, const char *name, const struct label_style *style) {
    size_t length = style->normalized ? stable_length(name) : strlen(name);
    const char *slash = style->simple ? memrchr(name, '/', length) : NULL;
    for (const char *at = slash ? slash + 1 : name; at < name + length; at++)
        buffer_add_byte(out, *at == '/' && style->dotted ? '.' : *at);
}

static void add_line(struct buffer *out, const char *file, uint32_t line) {
    const char *slash = strrchr(file, '/');
    if (*file)
        buffer_printf(out, " (%s:%u)", slash ? slash + 1 : file, line);
    else
        buffer_printf(out, ":%u", line);
}

void label_add_frame(struct buffer *out, const struct profile *profile,
                     const struct profile_frame *frame, const struct label_style *style) {
    static const char *const tiers[FRAME_KIND_COUNT] = {
        [FRAME_INTERPRETED] = "_[0]", [FRAME_C1] = "_[1]",   [FRAME_C2] = "_[j]",
        [FRAME_INLINED] = "_[i]",     [FRAME_JAVA] = "_[j]", [FRAME_NATIVE_INLINED] = "_[i]"};
    const struct profile_function *function = profile_function(profile, frame->function);
    const char *name = profile_text(profile, function->name);
    const char *library =
        function->module ? profile_text(profile, profile_module(profile, function->module)->name)
                         : "";
    size_t library_length = strlen(library);
    bool names_library = strncmp(name, library, library_length) == 0 && name[library_length] == '+';

    if (frame_kind_is_java(frame->kind)) {
        add_class(out, profile_text(profile, function->class_name), style);
        buffer_add_byte(out, '.');
    } else if (style->libraries && function->module && !names_library) {
        buffer_printf(out, "%s`", library);
    }
    buffer_add_text(out, name);
    if (style->signatures)
        buffer_add_text(out, profile_text(profile, function->signature));
    if (style->lines && frame->line)
        add_line(out, profile_text(profile, frame->file), frame->line);
    if (frame->kind == FRAME_KERNEL)
        buffer_add_text(out, "_[k]");
    else if (style->annotated && tiers[frame->kind])
        buffer_add_text(out, tiers[frame->kind]);
}

void label_add_thread(struct buffer *out, const struct profile *profile,
                      const struct profile_thread *thread) {
    const char *name =
        profile_text(profile, thread->java_name ? thread->java_name : thread->os_name);
    buffer_printf(out, "[%s%stid=%d]", name, *name ? " " : "", thread->tid);
}
