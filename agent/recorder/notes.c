#include "agent/recorder/notes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "agent/profile/quality.h"
#include "agent/profile/shortage.h"

void notes_add_list(struct profile *profile, enum log_level level, const char *format,
                    va_list arguments) {
    char text[1536];
    vsnprintf(text, sizeof text, format, arguments);
    // One that is repeated, as in each forked child of `straddle run`, must not allocate.
    VEC_EACH (note, &profile->notes)
        if (strcmp(profile_text(profile, *note), text) == 0)
            return;
    if (profile_add_note(profile, text))
        log_write(level, "%s", text);
}

void notes_add(struct profile *profile, enum log_level level, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    notes_add_list(profile, level, format, arguments);
    va_end(arguments);
}

// The program's name: the main class or jar, or else the executable. Arguments are left out, since
// they can hold secrets and a profile gets passed around.
static uint32_t describe_command(struct profile *profile, const struct jvm_info *jvm) {
    const char *command = jvm && jvm->command[0] ? jvm->command : program_invocation_short_name;
    return string_pool_add(&profile->strings, command, strcspn(command, " "));
}

void notes_at_start(struct profile *profile, const struct options *options,
                    const struct jvm_info *jvm) {
    profile->pid = getpid();
    profile->command = describe_command(profile, jvm);
    if (jvm) {
        profile->jvm_name = profile_add_text(profile, jvm->name);
        profile->jvm_version = profile_add_text(profile, jvm->version);
    }

    // These were logged when the options were read.
    for (size_t at = 0; at < options->warnings.size; at += strlen(options->warnings.data + at) + 1)
        profile_add_note(profile, options->warnings.data + at);

    if (jvm && !jvm->vm->is_recognised)
        notes_add(
            profile, LOG_WARN,
            "this JVM's layout is not recognised (%s), so AsyncGetCallTrace supplies the Java "
            "frames, and stacks are marked [java only]",
            jvm->unrecognised.message);
}

void notes_on_shortage(struct profile *profile, enum log_level level, int64_t cpu_ns) {
    size_t known = profile->notes.count;
    shortage_add_notes(profile, cpu_ns);
    for (; known < profile->notes.count; known++)
        log_write(level, "%s", profile_text(profile, profile->notes.items[known]));
}

void notes_log_result(const struct profile *profile, const char *path) {
    AUTO_QUALITY struct quality quality = {0};
    if (quality_init(&quality, profile, 0))
        log_write(LOG_INFO, "wrote %s: %" PRIu64 " samples, %.1f%% with whole stacks", path,
                  quality.total, quality_percent(&quality, quality.whole));
}
