#include "agent/options/option_table.h"

#include <string.h>

#include "agent/options/option_value.h"

OPTION(clear_flag) {
    *OPTION_MEMBER(bool) = false;
    return true;
}

OPTION(add_file) {
    if (options->file_count == ARRAY_LEN(options->files))
        return error_set(error, "at most %zu files are allowed", options->file_count);
    options->files[options->file_count++] = value;
    return true;
}

OPTION(set_cstack) {
    int position;
    if (!option_value_choice(value, row->value, &position, error))
        return false;
    options->output.view.java_only = position == 0;
    options->output.view.vm_frames |= position == 1;
    return true;
}

OPTION(set_format) {
    options->format = format_by_name(row->name);
    return true;
}

OPTION(set_text_limit) {
    options->format = format_by_name("text");
    *OPTION_MEMBER(int64_t) = INT32_MAX;
    return !value || option_value_integer(value, 1, INT32_MAX, OPTION_MEMBER(int64_t), error);
}

OPTION(add_label_filter) {
    const char *equals = strchr(value, '=');
    if (!equals || equals == value || !equals[1])
        return error_set(error, "expected KEY=VALUE");
    return option_add_pattern(options, row, value, error);
}

OPTION(set_min_width) {
    return option_value_percent(value, &options->output.min_width_percent, error);
}

#define AT(member) offsetof(struct options, member)

// clang-format off
const struct option_row output_option_rows[] = {
    {"file", "PATH", add_file, 0, "Where to write the profile; see [File names](outputs.md#file-names). Repeat it for up to 8 files. Default: text, in the log."},
    {"flamegraph", NULL, set_format, 0, "Write an HTML flame graph, whatever the extension."},
    {"tree", NULL, set_format, 0, "The same, opening on the call tree."},
    {"jfr", NULL, set_format, 0, "Write JFR."},
    {"collapsed", NULL, set_format, 0, "Write collapsed stacks."},
    {"pprof", NULL, set_format, 0, "Write pprof's gzipped `profile.proto`."},
    {"svg", NULL, set_format, 0, "Write a flame graph as a static picture."},
    {"firefox", NULL, set_format, 0, "Write the Firefox Profiler's gzipped JSON."},
    {"summary", NULL, set_format, 0, "Write a few lines on each event."},
    {"text", NULL, set_format, 0, "Write text, with the 200 hottest stacks and functions."},
    {"flat", "[N]", set_text_limit, AT(output.flat), "Write text, with the N hottest functions, or all."},
    {"traces", "[N]", set_text_limit, AT(output.traces), "Write text, with the N hottest stacks, or all."},

    {"show", "EVENT", option_set_text, AT(output.view.event), "The event to show first, and in formats that hold only one. Default: the first."},
    {"threads", NULL, option_set_flag, AT(output.view.threads), "Start each stack with its thread, as `[name tid=N]`."},
    {"include", "PATTERN", option_add_pattern, AT(output.view.include), "Show only stacks with such a frame. `*` at either end matches any text. Repeatable."},
    {"exclude", "PATTERN", option_add_pattern, AT(output.view.exclude), "Leave out stacks with such a frame. Repeatable."},
    {"label", "KEY=VALUE", add_label_filter, AT(output.view.labels), "Show only samples with this label. The value is a pattern. Repeat it for other values or keys."},
    {"by", "KEY", option_add_pattern, AT(output.view.label_roots), "Start each stack with this label, as `[key=value]`. `*` is all of them. Repeatable."},
    {"vmframes", NULL, option_set_flag, AT(output.view.vm_frames), "Show the JVM's [plumbing](stacks.md#plumbing)."},
    {"cstack", "no|vmx|vm|dwarf|fp|lbr", set_cstack, 0, "`no` hides the native frames of Java stacks, and `vmx` is `vmframes`. The others change nothing."},
    {"simple", NULL, option_set_flag, AT(output.view.style.simple), "Leave out Java packages."},
    {"dot", NULL, option_set_flag, AT(output.view.style.dotted), "Write `java.lang` for `java/lang`."},
    {"norm", NULL, option_set_flag, AT(output.view.style.normalized), "Drop the numbers from the names of lambdas and hidden classes."},
    {"sig", NULL, option_set_flag, AT(output.view.style.signatures), "Add the descriptors of Java methods."},
    {"ann", NULL, option_set_flag, AT(output.view.style.annotated), "Add the tier: `_[0]` interpreted, `_[1]` C1, `_[j]` C2, `_[i]` inlined."},
    {"lines", NULL, option_set_flag, AT(output.view.style.lines), "Add source lines: `:42` to Java frames, and ` (file.rs:42)` to native ones."},
    {"lib", NULL, option_set_flag, AT(output.view.style.libraries), "Put its library before each native function."},
    {"total", NULL, option_set_flag, AT(output.total), "Count nanoseconds or bytes in collapsed stacks."},
    {"samples", NULL, clear_flag, AT(output.total), "Count samples, which is the default."},
    {"title", "TEXT", option_set_text, AT(output.title), "The flame graph's title."},
    {"minwidth", "PERCENT", set_min_width, 0, "Draw no frame narrower than this."},
    {"reverse", NULL, option_set_flag, AT(output.view.reverse), "Merge stacks from the leaf, and draw them from the top."},
    {"inverted", NULL, option_set_flag, AT(output.inverted), "Draw the graph the other way up."},
    {NULL},
};
// clang-format on
