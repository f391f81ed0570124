// straddle convert: one saved profile, in other formats.
#include "agent/cli/command.h"
#include "agent/cli/saved.h"

static struct saved_flags given;
static const struct flag flags[] = {SAVED_FLAGS(given), {NULL}};

static int run(int argc, char **argv) {
    AUTO_SAVED struct saved saved = {0};
    AUTO_PROFILE struct profile profile = {0};
    struct error error;
    if (!saved_parse(&saved, argc, argv, flags, &given, &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (saved.flags.words.count != 1)
        return command_fail(COMMAND_BAD_USAGE,
                            "convert takes one input, as in `straddle convert IN -f OUT`%s",
                            saved.flags.words.count ? "; `straddle merge` takes several" : "");
    const char *path = saved.flags.words.items[0];
    if (!saved_read(&saved, path, &profile, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    if (saved_is_empty(&profile))
        saved_warn(&saved, "%s: it has no samples%s", path,
                   given.from || given.to ? " in that time" : "");
    return saved_write(&saved, &profile, NULL, &error)
               ? 0
               : command_fail(COMMAND_FAILED, "%s", error.message);
}

static void print_help(void) {
    flags_print_help(flags, (const char *const[]){"Output", "Names", NULL});
}

COMMAND(convert, "convert", "IN [-f OUT]... [options]",
        "Convert JFR, HTML, pprof, collapsed stacks or `perf script` text to any output format.",
        run, print_help)
