#include "agent/cli/saved.h"

#include <dirent.h>
#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "agent/cli/late_names.h"
#include "agent/formats/read/reader.h"
#include "agent/profile/merge.h"

void saved_warn(struct saved *saved, const char *format, ...) {
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    uint32_t known = string_pool_end(&saved->warnings);
    uint32_t id = string_pool_add(&saved->warnings, text, strlen(text));
    AUTO_BUFFER struct buffer line = {0};
    format_add_line(&line, string_pool_get(&saved->warnings, id));
    if (id >= known)
        fprintf(stderr, "straddle: warning: %s", buffer_text(&line));
}

static bool parse_time(const char *flag, const char *text, int64_t *ns, struct error *error) {
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"", 1e9}, {"us", 1e3}, {"ms", 1e6}, {"s", 1e9}, {"m", 6e10}, {"h", 3.6e12}};
    if (!text)
        return true;
    char *unit;
    double value = strtod(text, &unit);
    for (size_t i = 0; unit > text && i < ARRAY_LEN(units); i++) {
        if (strcmp(unit, units[i].name) == 0 && value >= 0 && value * units[i].ns < 1e18) {
            *ns = (int64_t)(value * units[i].ns);
            return true;
        }
    }
    return error_set(error, "bad value in --%s %.100s: expected a time in us, ms, s, m or h", flag,
                     text);
}

bool saved_parse(struct saved *saved, int argc, char **argv, const struct flag *own,
                 const struct saved_flags *given, struct error *error) {
    struct options *options = &saved->options;
    *saved = (struct saved){0};
    if (!flags_parse(&saved->flags, argc, argv, own, error) ||
        !options_parse(options, buffer_text(&saved->flags.options), error) ||
        !parse_time("from", given->from, &saved->from_ns, error) ||
        !parse_time("to", given->to, &saved->to_ns, error))
        return false;
    if (given->to && saved->to_ns <= saved->from_ns)
        return error_set(error, "--to must be later than --from");
    for (size_t at = 0; at < options->warnings.size;
         at += strlen(options->warnings.data + at) + 1) {
        const char *warning = options->warnings.data + at;
        if (strncmp(warning, "unknown option", 14) == 0) // only -o lets one through
            return error_set(error, "-o takes flamegraph, tree, jfr, collapsed, pprof, svg, "
                                    "firefox, summary, text, flat or traces");
        saved_warn(saved, "%s", warning);
    }
    // jfrconv's users write `--alloc`.
    saved->only_event = given->event;
    if (!given->event && !options->events.is_default && options->events.count > 0)
        saved->only_event = options->events.requests[0].name;
    if (saved->only_event)
        options->output.view.event = saved->only_event;
    for (size_t i = 0; i < MAX(saved->flags.files.count, 1U); i++)
        saved->keeps_timeline |= saved_format(saved, i)->wants_timeline;
    return true;
}

void saved_deinit(struct saved *saved) {
    flags_deinit(&saved->flags);
    options_deinit(&saved->options);
    string_pool_deinit(&saved->warnings);
}

void saved_paths_deinit(saved_paths *paths) {
    VEC_EACH (path, paths)
        free(*path);
    VEC_DEINIT(paths);
}

static bool add_path(saved_paths *paths, const char *path) {
    char *copy = strdup(path);
    if (copy && VEC_PUSH(paths, copy))
        return true;
    free(copy);
    return false;
}

static bool is_input(const struct saved *saved, const char *path) {
    struct stat status;
    struct stat output;
    if (stat(path, &status) != 0)
        return true; // reading it will tell why
    VEC_EACH (file, &saved->flags.files)
        if (stat(*file, &output) == 0 && output.st_dev == status.st_dev &&
            output.st_ino == status.st_ino)
            return false;
    return S_ISREG(status.st_mode);
}

bool saved_list(const struct saved *saved, const char *path, saved_paths *paths,
                struct error *error) {
    struct stat status;
    if (stat(path, &status) != 0 || !S_ISDIR(status.st_mode))
        return add_path(paths, path) || error_set(error, "out of memory");
    struct dirent **entries;
    int count = scandir(path, &entries, NULL, versionsort);
    if (count < 0)
        return error_set(error, "%s: %s", path, strerror(errno));
    size_t before = paths->count;
    AUTO_BUFFER struct buffer name = {0};
    for (int i = 0; i < count; i++) {
        name.size = 0;
        buffer_printf(&name, "%s%s%s", path, path[strlen(path) - 1] == '/' ? "" : "/",
                      entries[i]->d_name);
        if (entries[i]->d_name[0] != '.' && is_input(saved, buffer_text(&name)))
            name.failed |= !add_path(paths, buffer_text(&name));
        free(entries[i]);
    }
    free(entries);
    if (name.failed)
        return error_set(error, "out of memory");
    return paths->count > before || error_set(error, "%s: the folder holds no files", path);
}

bool saved_read(struct saved *saved, const char *path, struct profile *profile,
                struct error *error) {
    bool has_range = saved->from_ns || saved->to_ns;
    profile->keeps_timeline = saved->keeps_timeline || has_range;
    if (!read_profile(profile, path, error))
        return false;
    if (has_range && !saved_is_empty(profile) && profile->duration_ns == 0)
        return error_set(error, "%s: its samples have no times, so --from and --to cannot apply",
                         path);
    if (saved->options.naming.debug_folders.count > 0)
        late_names_apply(profile, &saved->options.naming);
    VEC_EACH (note, &profile->notes)
        saved_warn(saved, "%s: %s", path, profile_text(profile, *note));
    // A file that lacks the event keeps its own, so that the error can name them.
    const struct view_options *view = &saved->options.output.view;
    bool has_event = saved->only_event && profile_find_event(profile, saved->only_event);
    if (has_range || (has_event && profile->events.count > 1))
        merge_rewrite(profile,
                      &(struct merge_options){
                          .filter = has_event ? &(struct view_options){.event = view->event} : NULL,
                          .from_ns = saved->from_ns,
                          .to_ns = saved->to_ns});
    return read_check_memory(profile, error);
}

bool saved_is_empty(const struct profile *profile) {
    VEC_EACH (total, &profile->totals.list)
        if (total->count > 0)
            return false;
    return true;
}

bool saved_check_event(const struct saved *saved, const struct profile *profile,
                       struct error *error) {
    const char *wanted = saved->options.output.view.event;
    if (!wanted || profile_find_event(profile, wanted))
        return true;
    AUTO_BUFFER struct buffer names = {0};
    VEC_EACH (event, &profile->events) {
        buffer_add_text(&names, names.size ? ", " : "");
        format_add_on_one_line(&names, profile_text(profile, event->name), false);
    }
    return error_set(error, "there is no event '%.100s'; the events are: %.800s", wanted,
                     names.size ? buffer_text(&names) : "none");
}

void saved_join_unknown_event(struct saved *saved, struct profile *profile) {
    uint32_t unknown = profile_find_event(profile, PROFILE_UNKNOWN_EVENT);
    const char **shown = &saved->options.output.view.event;
    uint32_t other = *shown ? profile_find_event(profile, *shown) : unknown == 1 ? 2 : 1;
    if (!unknown || profile->events.count < 2 || !other || other == unknown)
        return;
    saved_warn(saved, "collapsed stacks name no event, so their counts are taken for samples of %s",
               profile_text(profile, profile_event(profile, other)->name));
    merge_rewrite(profile, &(struct merge_options){.counted_event = other});
    *shown = saved->only_event = NULL;
}
