#include "agent/profile/label.h"

#include <string.h>

// The length of a class's name without what differs from run to run.
static size_t stable_length(const char *name, size_t length) {
    // What follows these is generated.
    static const char *const stems[] = {"$$Lambda",
                                        "LambdaForm$MH",
                                        "LambdaForm$DMH",
                                        "LambdaForm$BMH",
                                        "$$EnhancerByCGLIB",
                                        "$$FastClassByCGLIB",
                                        "$$EnhancerBySpringCGLIB",
                                        "$$FastClassBySpringCGLIB",
                                        "$$EnhancerByGuice",
                                        "$ByteBuddy$",
                                        "$MockitoMock$",
                                        "$HibernateProxy$"};
    // These end in a serial number.
    static const char *const numbered[] = {"$Proxy", "GeneratedMethodAccessor",
                                           "ConstructorAccessor"};
    for (size_t i = 0; i < ARRAY_LEN(stems); i++) {
        const char *stem = strstr(name, stems[i]);
        if (stem)
            return (size_t)(stem - name) + strlen(stems[i]);
    }
    for (const char *address = name; (address = strstr(address, "0x")); address++)
        if (address > name && strchr("+./", address[-1]) &&
            strspn(address + 2, "0123456789abcdef") >= 2)
            return (size_t)(address - 1 - name);
    size_t stem = length;
    while (stem > 0 && name[stem - 1] >= '0' && name[stem - 1] <= '9')
        stem--;
    for (size_t i = 0; i < ARRAY_LEN(numbered); i++)
        if (stem >= strlen(numbered[i]) &&
            memcmp(name + stem - strlen(numbered[i]), numbered[i], strlen(numbered[i])) == 0)
            return stem;
    return length;
}

void label_add_class(struct buffer *out, const char *name, const struct label_style *style) {
    size_t length = style->normalized ? stable_length(name, strlen(name)) : strlen(name);
    const char *end = name + length;
    const char *slash = style->simple ? memrchr(name, '/', length) : NULL;
    bool is_proxy = style->normalized && strncmp(name, "jdk/proxy", 9) == 0;
    if (slash) {
        name = slash + 1;
    } else if (is_proxy) { // the package has a number too
        buffer_add_text(out, style->dotted ? "jdk.proxy" : "jdk/proxy");
        name += 9 + strspn(name + 9, "0123456789");
    }
    for (; name < end; name++)
        buffer_add_byte(out, *name == '/' && style->dotted ? '.' : *name);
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
        label_add_class(out, profile_text(profile, function->class_name), style);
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
