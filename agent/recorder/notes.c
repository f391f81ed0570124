#include "agent/recorder/notes.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "agent/profile/quality.h"
#include "native/base/clock.h"

PRINTF_LIKE(3)
static void note(struct profile *profile, enum log_level level, const char *format, ...) {
    char text[1536];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    if (profile_add_note(profile, text))
        log_write(level, "%s", text);
}

// The program's name: the main class or jar, or else the executable. Arguments are left out, since
// they can hold secrets and a profile gets passed around.
static uint32_t describe_command(struct profile *profile, const struct jvm_info *jvm) {
    const char *command = jvm && jvm->command[0] ? jvm->command : program_invocation_short_name;
    return string_pool_add(&profile->strings, command, strcspn(command, " "));
}

void notes_at_start(struct profile *profile, const struct options *options,
                    const struct jvm_info *jvm, struct cpu_report report) {
    profile->pid = getpid();
    profile->command = describe_command(profile, jvm);
    profile->event = profile_add_text(profile, "cpu");
    profile->interval_ns = options->interval_ns;
    profile->engine =
        profile_add_text(profile, report.engine == CPU_ENGINE_TIMER ? "cpu timers" : "perf_events");
    if (jvm) {
        profile->jvm_name = profile_add_text(profile, jvm->name);
        profile->jvm_version = profile_add_text(profile, jvm->version);
    }

    // These were logged when the options were read.
    for (size_t at = 0; at < options->warnings.size; at += strlen(options->warnings.data + at) + 1)
        profile_add_note(profile, options->warnings.data + at);

    if (report.perf_errno && report.engine == CPU_ENGINE_TIMER)
        note(profile, LOG_WARN,
             "perf_events is not available (%s), so CPU timers take the samples: there are no "
             "kernel frames, and very short threads show as "
             "[unsampled]; kernel.perf_event_paranoid or a container's seccomp profile may be the "
             "cause",
             strerror(report.perf_errno));
    else if (report.perf_errno)
        note(profile, LOG_INFO,
             "no kernel frames, which need root or kernel.perf_event_paranoid=1; time in the "
             "kernel counts on the stack that entered it");
    if (jvm && !jvm->vm->is_recognised)
        note(profile, LOG_WARN,
             "this JVM's layout is not recognised (%s), so AsyncGetCallTrace supplies the Java "
             "frames, and stacks are marked [java only]",
             jvm->unrecognised.message);
}

void notes_at_end(struct profile *profile, struct cpu_report report, int64_t cpu_ns) {
    if (report.threads_on_timer > 0)
        note(profile, LOG_WARN,
             "%u threads got a CPU timer in place of a perf event; we take at most a quarter of "
             "`ulimit -n`",
             report.threads_on_timer);
    if (report.threads_unsampled > 0)
        note(profile, LOG_WARN,
             "%u threads could not be sampled; we take at most a quarter of `ulimit -n` and of "
             "`ulimit -i`",
             report.threads_unsampled);
    if (profile->totals.list.count == 0)
        note(profile, LOG_WARN,
             "no samples: the process used %" PRId64 " ms of CPU, and the interval is %" PRId64
             " ms; try a shorter interval=",
             cpu_ns / NS_PER_MS, profile->interval_ns / NS_PER_MS);
    if (profile_is_damaged(profile))
        note(profile, LOG_ERROR, "memory ran out, so samples or names are missing");
}

void notes_log_result(const struct profile *profile, const char *path) {
    AUTO_QUALITY struct quality quality = {0};
    if (quality_init(&quality, profile))
        log_write(LOG_INFO, "wrote %s: %" PRIu64 " samples, %.1f%% with whole stacks", path,
                  quality.total, quality_percent(&quality, quality.whole));
}
