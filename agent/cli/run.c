// `straddle run`: profiles a program and its children from their start, through the preloaded
// agent.
#include <errno.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/cli/attach/remote.h"
#include "agent/cli/command.h"
#include "agent/cli/local_output.h"
#include "agent/cli/outside/held.h"
#include "agent/cli/outside/watch.h"
#include "agent/cli/run/child.h"
#include "agent/cli/run/gather.h"
#include "native/base/clock.h"

#define ROUND_NS (20 * NS_PER_MS)

// As a shell has them.
enum {
    CANNOT_PROFILE = 125,
    CANNOT_EXECUTE = 126,
    NOT_FOUND = 127
};

static const char *given_outside; // filled once, by the one command that runs

static const struct flag own_flags[] = {
    {"outside", 0, NULL, &given_outside,
     "Preload nothing, and profile from outside, as for a static program."},
    {NULL},
};

static bool check_options(const struct saved *saved, struct error *error) {
    const struct options *options = &saved->options;
    const char *unfit = options->loop              ? "loop"
                        : options->http            ? "http"
                        : options->events.jfr_sync ? "jfrsync"
                                                   : NULL;
    if (saved->flags.words.count == 0)
        return error_set(error, "give a command, as in: straddle run -f profile.html -- ./program");
    return !unfit ||
           error_set(error, "--%s does not work with `run`; give it to the agent itself", unfit);
}

static bool make_preload(struct buffer *preload, struct error *error) {
    const char *others = getenv("LD_PRELOAD");
    buffer_printf(preload, "%s%s", others ? others : "", others && *others ? ":" : "");
    size_t start = preload->size;
    if (!remote_find_own_library(preload, error))
        return false;
    return !strpbrk(buffer_text(preload) + start, ": ") ||
           error_set(error, "%s cannot be preloaded, because its path has a space or a colon",
                     buffer_text(preload) + start);
}

static int64_t cpu_ns_of(const struct rusage *usage) {
    return (usage->ru_utime.tv_sec + usage->ru_stime.tv_sec) * NS_PER_S +
           (usage->ru_utime.tv_usec + usage->ru_stime.tv_usec) * NS_PER_US;
}

// The standard output is the program's, so text goes to stderr.
static bool write_profile(struct saved *saved, struct gather *gather, const struct child *child,
                          struct error *error) {
    struct profile *profile = gather->intake.profile;
    int64_t cpu_ns = child->has_ended ? cpu_ns_of(&child->usage) : 0;
    gather_finish(gather, cpu_ns);
    if (gather->hub->shared->process_count == 0) {
        static const char note[] = "no samples: the agent was loaded into no process; is the "
                                   "program 32-bit, or built for another C library?";
        profile_add_note(profile, note);
        log_write(LOG_WARN, note);
    }
    if (saved->flags.files.count == 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    return local_output_write(saved, profile, cpu_ns, error);
}

static int pass_status(struct child *child, bool has_failed) {
    while (!child->has_ended)
        child_watch(child, NS_PER_S);
    int status = child_pass_status(child);
    return status == 0 && has_failed ? CANNOT_PROFILE : status;
}

static int follow(struct saved *saved, const char *program) {
    // Other threads use these until the command ends.
    static struct hub hub;
    static struct gather gather;
    static struct profile profile;
    const struct options *options = &saved->options;
    AUTO_BUFFER struct buffer preload = {0};
    struct child child;
    struct error error;
    if (!make_preload(&preload, &error) ||
        !hub_init(&hub, options, buffer_text(&saved->flags.options), &error) ||
        !gather_init(&gather, &hub, options, &profile, &error))
        return command_fail(CANNOT_PROFILE, "%s", error.message);
    const char *environment[] = {"LD_PRELOAD", buffer_text(&preload), SHARED_ENVIRONMENT,
                                 hub.setting, NULL};
    if (!child_start(&child, program, saved->flags.words.items, environment, &error))
        return command_fail(CANNOT_EXECUTE, "%s", error.message);
    if (!hub_serve(&hub, &error))
        command_fail(CANNOT_PROFILE, "%s", error.message);
    guard_set_policy(GUARD_ALWAYS);
    profile.keeps_timeline = saved->keeps_timeline;
    profile.pid = child.pid;
    profile.command = profile_add_text(&profile, saved->flags.words.items[0]);

    int64_t end_ns =
        options->timeout_ns ? clock_ns(CLOCK_MONOTONIC) + options->timeout_ns : INT64_MAX;
    while (!child.has_ended && clock_ns(CLOCK_MONOTONIC) < end_ns) {
        const struct sample_ring *ring = &gather.intake.store->ring;
        child_watch(&child, ring->pushed - ring->popped > SAMPLE_RING_CAPACITY / 16 ? 0 : ROUND_NS);
        gather_some(&gather);
    }
    bool is_written = write_profile(saved, &gather, &child, &error);
    if (!is_written)
        command_fail(CANNOT_PROFILE, "%s", error.message);
    return pass_status(&child, !is_written || hub.has_failure);
}

static int watch_from_outside(struct saved *saved, const char *program) {
    const struct options *options = &saved->options;
    struct stat status;
    struct child child;
    struct error error;
    AUTO_CLOSE int gate = -1;
    if (stat(program, &status) == 0 && (status.st_mode & S_ISUID) && status.st_uid != getuid())
        return command_fail(CANNOT_PROFILE,
                            "%s is set-user-ID, so it cannot be profiled from its start; as root, "
                            "give its PID to `straddle`",
                            program);
    if (!given_outside)
        log_write(LOG_INFO,
                  "%s is static, so no agent can be preloaded, and it is profiled from outside",
                  program);
    if (!watch_check_options(options, &error))
        return command_fail(CANNOT_PROFILE, "%s", error.message);
    if (!held_start(&child, program, saved->flags.words.items, &gate, &error))
        return command_fail(CANNOT_EXECUTE, "%s", error.message);
    struct watch *watch = watch_start(
        &(struct watch_setup){options, child.pid, true, saved->keeps_timeline, program}, &error);
    if (!watch)
        return command_fail(CANNOT_PROFILE, "%s", error.message);
    held_release(gate);

    int64_t end_ns =
        options->timeout_ns ? clock_ns(CLOCK_MONOTONIC) + options->timeout_ns : INT64_MAX;
    while (!child.has_ended && clock_ns(CLOCK_MONOTONIC) < end_ns) {
        child_watch(&child, ROUND_NS);
        watch_tend(watch);
    }
    struct profile *profile = watch_catch_up(watch, true);
    if (saved->flags.files.count == 0)
        dup2(STDERR_FILENO, STDOUT_FILENO);
    bool is_written = local_output_write(saved, profile, watch_cpu_ns(watch), &error);
    if (!is_written)
        command_fail(CANNOT_PROFILE, "%s", error.message);
    return pass_status(&child, !is_written);
}

static int run(int argc, char **argv) {
    AUTO_SAVED struct saved saved = {0};
    AUTO_SAVED_PATHS saved_paths paths = {0};
    struct error error;
    if (!flags_parse(&saved.flags, argc, argv, own_flags, &error) ||
        !local_output_prepare(&saved, &paths, &error) || !check_options(&saved, &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    const char *name = saved.flags.words.items[0];
    AUTO_FREE char *program = VEC_PUSH(&saved.flags.words, NULL) ? child_find_program(name) : NULL;
    if (!program)
        return command_fail(errno == ENOENT ? NOT_FOUND : CANNOT_EXECUTE, "cannot run %s: %s", name,
                            strerror(errno));
    return !given_outside && child_takes_preload(program) ? follow(&saved, program)
                                                          : watch_from_outside(&saved, program);
}

static void print_help(void) {
    flags_print_help(own_flags,
                     (const char *const[]){"Events", "Recording", "Names", "Output", NULL});
}

COMMAND(run, "run", "[OPTIONS] -- COMMAND...",
        "Profile a program and its children from their start.", run, print_help)
