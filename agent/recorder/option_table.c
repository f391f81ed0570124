#include "agent/recorder/option_table.h"

#include <errno.h>
#include <signal.h>
#include <string.h>

#include "agent/recorder/option_value.h"
#include "native/base/clock.h"

#define APPLY(name)                                                                                \
    static bool name(struct options *options, const struct option_row *row, const char *value,     \
                     struct error *error)
// NOLINTNEXTLINE(bugprone-macro-parentheses): a type
#define MEMBER(type) ((type *)((char *)options + row->member))

APPLY(set_flag) {
    *MEMBER(bool) = true;
    return true;
}

APPLY(clear_flag) {
    *MEMBER(bool) = false;
    return true;
}

APPLY(set_text) {
    *MEMBER(const char *) = value;
    return true;
}

APPLY(set_choice) {
    return option_value_choice(value, row->value, MEMBER(int), error);
}

APPLY(add_pattern) {
    struct view_patterns *patterns = MEMBER(struct view_patterns);
    if (patterns->count == ARRAY_LEN(patterns->items))
        return error_set(error, "at most %zu patterns are allowed", patterns->count);
    patterns->items[patterns->count++] = value;
    return true;
}

APPLY(add_file) {
    if (options->file_count == ARRAY_LEN(options->files))
        return error_set(error, "at most %zu files are allowed", options->file_count);
    options->files[options->file_count++] = value;
    return true;
}

APPLY(add_debug_folder) {
    struct debug_folders *folders = &options->debug_folders;
    if (folders->count == ARRAY_LEN(folders->items))
        return error_set(error, "at most %zu folders are allowed", folders->count);
    char *path = realpath(value, NULL);
    if (!path)
        return error_set(error, "%s", strerror(errno));
    folders->items[folders->count++] = path;
    return true;
}

APPLY(set_interval) {
    const int64_t shortest_ns = 100 * NS_PER_US;
    if (!option_value_interval(value, &options->interval_ns, error))
        return false;
    if (options->interval_ns < shortest_ns)
        options_warn(
            options,
            "interval=%s is raised to 100us, the shortest there is (a bare number is nanoseconds)",
            value);
    options->interval_ns = MAX(options->interval_ns, shortest_ns);
    return true;
}

APPLY(set_timeout) {
    return option_value_timeout(value, &options->timeout_ns, error);
}

APPLY(set_depth) {
    return option_value_integer(value, 1, 65536, &options->depth, error);
}

APPLY(set_signal) {
    // After a slash comes async-profiler's signal for wall-clock samples.
    AUTO_FREE char *first = strndup(value, strcspn(value, "/"));
    int64_t signo;
    if (!first || !option_value_integer(first, 1, SIGRTMAX, &signo, error))
        return error_set(error, "give a signal's number");
    if (signo != SIGURG && signo != SIGPROF && signo != SIGVTALRM && signo != SIGSTKFLT &&
        signo != SIGUSR1 && signo != SIGPWR && signo != SIGWINCH && signo < SIGRTMIN)
        return error_set(error, "the process needs that signal; try %d (SIGURG) or %d (SIGWINCH)",
                         SIGURG, SIGWINCH);
    if (signo >= SIGRTMIN) {
        // These queue up in a thread that blocks them, and on overflow the kernel sends a fatal
        // SIGIO.
        options_warn(options,
                     "signal=%s is ignored: a real-time signal can overflow and end the process",
                     value);
        return true;
    }
    if (signo != SIGURG && signo != SIGWINCH)
        options_warn(options,
                     "signal=%s ends the process if the application resets its handler or calls "
                     "exec; the default cannot",
                     value);
    options->signo = signo;
    return true;
}

APPLY(set_cstack) {
    int position;
    if (!option_value_choice(value, row->value, &position, error))
        return false;
    options->output.view.java_only = position == 0;
    options->output.view.vm_frames |= position == 1;
    return true;
}

APPLY(set_format) {
    options->format = format_by_name(row->name);
    return true;
}

APPLY(set_tree) {
    options_warn(options, "tree: this version writes a flame graph in place of the call tree");
    options->format = format_by_name("flamegraph");
    return true;
}

APPLY(set_text_limit) {
    options->format = format_by_name("text");
    *MEMBER(int64_t) = INT32_MAX;
    return !value || option_value_integer(value, 1, INT32_MAX, MEMBER(int64_t), error);
}

APPLY(set_min_width) {
    return option_value_percent(value, &options->output.min_width_percent, error);
}

APPLY(set_log_level) {
    int position;
    if (!option_value_choice(value, row->value, &position, error))
        return false;
    options->log_level = (enum log_level)MAX(position - 1, 0);
    return true;
}

#define AT(member) offsetof(struct options, member)

// clang-format off
const struct option_row option_rows[] = {
    {"start", NULL, set_flag, AT(start), "Profile from the JVM's start."},
    {"resume", NULL, set_flag, AT(start), "At the JVM's start, the same as `start`."},
    {"version", NULL, set_flag, AT(version), "Log Straddle's version."},
    {"event", "cpu|cpu-clock|itimer|ctimer", set_choice, AT(event),
     "What to sample. All four mean CPU time. `itimer` and `ctimer` use CPU timers even where perf events work. Default: `cpu`."},
    {"interval", "TIME", set_interval, 0,
     "CPU time between samples, in `ns`, `us`, `ms` or `s`. A bare number is nanoseconds. At least 100 us. Default: `10ms`."},
    {"timeout", "TIME", set_timeout, 0,
     "Stop and write the profile after this long, in `s`, `m`, `h` or `d`, or at the local time `hh:mm:ss`. Default: at exit."},
    {"alluser", NULL, set_flag, AT(all_user), "Leave out kernel frames. Time in the kernel still counts, on the stack that entered it."},
    {"signal", "NUMBER", set_signal, 0, "The signal that takes samples. Default: 23, SIGURG."},
    {"walker", "auto|asgct|vm", set_choice, AT(walker), "Where Java frames come from; see [Stacks](stacks.md#walkers). Default: `auto`."},
    {"jstackdepth", "N", set_depth, 0, "Frames to keep, up to 65536. A deeper stack keeps both ends. Default: 8192."},
    {"debugdir", "FOLDER", add_debug_folder, 0, "Look here for the [debug files](stacks.md#names) of stripped libraries. Repeatable."},

    {"file", "PATH", add_file, 0, "Where to write the profile; see [File names](outputs.md#file-names). Repeat it for up to 8 files. Default: text, in the log."},
    {"flamegraph", NULL, set_format, 0, "Write an HTML flame graph, whatever the extension."},
    {"tree", NULL, set_tree, 0, "The same as `flamegraph`, with a warning."},
    {"jfr", NULL, set_format, 0, "Write JFR."},
    {"collapsed", NULL, set_format, 0, "Write collapsed stacks."},
    {"text", NULL, set_format, 0, "Write text, with the 200 hottest stacks and functions."},
    {"flat", "[N]", set_text_limit, AT(output.flat), "Write text, with the N hottest functions, or all."},
    {"traces", "[N]", set_text_limit, AT(output.traces), "Write text, with the N hottest stacks, or all."},

    {"threads", NULL, set_flag, AT(output.view.threads), "Start each stack with its thread, as `[name tid=N]`."},
    {"include", "PATTERN", add_pattern, AT(output.view.include), "Show only stacks with such a frame. `*` at either end matches any text. Repeatable."},
    {"exclude", "PATTERN", add_pattern, AT(output.view.exclude), "Leave out stacks with such a frame. Repeatable."},
    {"vmframes", NULL, set_flag, AT(output.view.vm_frames), "Show the JVM's [plumbing](stacks.md#plumbing)."},
    {"cstack", "no|vmx|vm|dwarf|fp|lbr", set_cstack, 0, "`no` hides the native frames of Java stacks, and `vmx` is `vmframes`. The others change nothing."},
    {"simple", NULL, set_flag, AT(output.view.style.simple), "Leave out Java packages."},
    {"dot", NULL, set_flag, AT(output.view.style.dotted), "Write `java.lang` for `java/lang`."},
    {"norm", NULL, set_flag, AT(output.view.style.normalized), "Drop the numbers from the names of lambdas and hidden classes."},
    {"sig", NULL, set_flag, AT(output.view.style.signatures), "Add the descriptors of Java methods."},
    {"ann", NULL, set_flag, AT(output.view.style.annotated), "Add the tier: `_[0]` interpreted, `_[1]` C1, `_[j]` C2, `_[i]` inlined."},
    {"lines", NULL, set_flag, AT(output.view.style.lines), "Add the source lines of Java frames, as `:42`."},
    {"lib", NULL, set_flag, AT(output.view.style.libraries), "Put its library before each native function."},
    {"total", NULL, set_flag, AT(output.total), "Count nanoseconds in collapsed stacks."},
    {"samples", NULL, clear_flag, AT(output.total), "Count samples, which is the default."},
    {"title", "TEXT", set_text, AT(output.title), "The flame graph's title."},
    {"minwidth", "PERCENT", set_min_width, 0, "Draw no frame narrower than this."},
    {"reverse", NULL, set_flag, AT(output.view.reverse), "Merge stacks from the leaf, and draw them from the top."},
    {"inverted", NULL, set_flag, AT(output.inverted), "Draw the graph the other way up."},

    {"log", "PATH", set_text, AT(log), "Append messages to this file. Default: stderr."},
    {"loglevel", "trace|debug|info|warn|error|none", set_log_level, 0, "Default: `info`."},
    {"quiet", NULL, set_flag, AT(quiet), "Log only warnings and errors."},
};

const char *const option_names_ignored[] = {
    "stop", "dump", "status", "list", "check", "meminfo", "metrics",
    "wall", "alloc", "lock", "nativemem", "nativelock", "trace", "proc", "all", "live", "nofree", "tlab",
    "loop", "chunksize", "chunktime", "jfropts", "jfrsync", "memlimit", "otlp", "filter", "features",
    "sched", "clock", "begin", "end", "ttsp", "nostop", "nobatch", "libpath", "fdtransfer", "target-cpu",
    "record-cpu", "server", "mcache", "safemode", "framebuf", "width", "height", "allkernel", "summary",
    NULL,
};
// clang-format on

const size_t option_row_count = ARRAY_LEN(option_rows);
