#include "agent/recorder/notes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "agent/profile/quality.h"
#include "native/base/clock.h"

enum {
    FEW_SAMPLES = 10
};

void notes_add_list(struct profile *profile, enum log_level level, const char *format,
                    va_list arguments) {
    char text[1536];
    vsnprintf(text, sizeof text, format, arguments);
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

static void explain(struct buffer *out, const struct profile *profile,
                    const struct profile_event *event, int64_t cpu_ns) {
    const char *name = profile_text(profile, event->name);
    double interval_ms = (double)event->interval / NS_PER_MS;
    if (strcmp(name, "cpu") == 0)
        buffer_printf(out,
                      "the process used %" PRId64
                      " ms of CPU, and the interval is %g ms; try a shorter interval=",
                      cpu_ns / NS_PER_MS, interval_ms);
    else if (strcmp(name, "wall") == 0 || strcmp(name, "offcpu") == 0)
        buffer_printf(out,
                      "the recording took %" PRId64
                      " ms, and the interval is %g ms; try a shorter %s=, or check filter=",
                      profile->duration_ns / NS_PER_MS, interval_ms, name);
    else if (event->unit == UNIT_BYTES)
        buffer_printf(out,
                      "%s takes one for each %" PRId64 " bytes allocated; try a smaller %s=", name,
                      event->interval, name);
    else if (event->unit == UNIT_EVENTS)
        buffer_printf(out, "it takes %" PRId64 " %s to make one; try a smaller interval=",
                      event->interval, name);
    else if (strncmp(name, "trace:", 6) == 0)
        buffer_printf(out, "no call of %s returned after %g ms or more", name + 6, interval_ms);
    else
        buffer_printf(out, "%s saw no thread wait for %g ms; there was no contention", name,
                      interval_ms);
}

void notes_on_shortage(struct profile *profile, enum log_level level, int64_t cpu_ns) {
    int64_t *counts = calloc(profile->events.count + 1, sizeof *counts);
    VEC_EACH (total, &profile->totals.list)
        if (counts)
            counts[total->event] += total->count;
    for (uint32_t id = 1; counts && id <= profile->events.count; id++) {
        const struct profile_event *event = profile_event(profile, id);
        const char *name = profile_text(profile, event->name);
        // Waits and calls are each measured, so a few of them are an answer. So is an empty view.
        bool is_measured = strstr(name, "lock") || strncmp(name, "trace:", 6) == 0;
        if (counts[id] >= (is_measured ? 1 : FEW_SAMPLES) ||
            (strchr(name, ':') && strncmp(name, "trace:", 6) != 0))
            continue;
        AUTO_BUFFER struct buffer cause = {0};
        explain(&cause, profile, event, cpu_ns);
        if (counts[id] == 0)
            notes_add(profile, level, "no samples: %s", buffer_text(&cause));
        else
            notes_add(profile, level, "only %" PRId64 " sample%s: %s", counts[id],
                      counts[id] == 1 ? "" : "s", buffer_text(&cause));
    }
    free(counts);
    if (profile_is_damaged(profile))
        notes_add(profile, LOG_ERROR, "memory ran out, so samples or names are missing");
}

void notes_log_result(const struct profile *profile, const char *path) {
    AUTO_QUALITY struct quality quality = {0};
    if (quality_init(&quality, profile, 0))
        log_write(LOG_INFO, "wrote %s: %" PRIu64 " samples, %.1f%% with whole stacks", path,
                  quality.total, quality_percent(&quality, quality.whole));
}
