// The outputs of the commands on saved profiles.
#include "agent/cli/saved.h"

#include <string.h>

#include "agent/cli/new_file.h"
#include "agent/profile/merge.h"
#include "agent/profile/selection.h"

static const char *path_of(const struct saved *saved, size_t index) {
    return index < saved->flags.files.count ? saved->flags.files.items[index] : "-";
}

static bool ends_in_gz(const char *path) {
    return strlen(path) > 3 && strcmp(path + strlen(path) - 3, ".gz") == 0;
}

const struct format *saved_format(const struct saved *saved, size_t index) {
    const char *path = path_of(saved, index);
    if (saved->options.format && index + 1 >= saved->flags.files.count)
        return saved->options.format;
    AUTO_FREE char *inner = ends_in_gz(path) && !format_by_path(path)->is_gzipped
                                ? strndup(path, strlen(path) - 3)
                                : NULL;
    return format_by_path(inner ? inner : path);
}

static void drain(struct buffer *out, void *file) {
    new_file_write(file, out->data, out->size);
    out->size = 0;
}

static bool write_one(const struct saved *saved, size_t index, const struct profile *profile,
                      saved_render *render, struct error *error) {
    const char *path = path_of(saved, index);
    const struct format *format = saved_format(saved, index);
    AUTO_NEW_FILE struct new_file file = {0};
    if (!new_file_open(&file, path, error))
        return false;
    if ((format->is_gzipped || render == jfr_render) && isatty(file.fd))
        return error_set(error, "%s is not for a terminal; add -f FILE", format->name);
    bool needs_gzip = ends_in_gz(path) && !format->is_gzipped;
    struct format_options options = saved->options.output;
    options.drain = needs_gzip ? NULL : drain;
    options.drain_argument = &file;
    AUTO_BUFFER struct buffer content = {0};
    AUTO_BUFFER struct buffer gzipped = {0};
    if (!render(&content, profile, &options) ||
        (needs_gzip && !format_add_gzipped(&gzipped, &content)))
        return error_set(error, "cannot write %s: out of memory", file.name);
    drain(needs_gzip ? &gzipped : &content, &file);
    return new_file_finish(&file, error);
}

// The agent's JFR keeps everything. Here a filter is asked for its effect on the file.
static bool apply_filters(struct saved *saved, struct profile *profile, struct error *error) {
    struct view_options filter = saved->options.output.view;
    filter.event = saved->only_event;
    bool was_empty = saved_is_empty(profile);
    if (selection_has_filters(&filter) || (filter.event && profile->events.count > 1))
        merge_rewrite(profile, &(struct merge_options){.filter = &filter});
    if (!was_empty && saved_is_empty(profile)) {
        profile_add_note(profile, "no samples: none passes the filters");
        saved_warn(saved, "no sample passes the filters");
    }
    return !profile_is_damaged(profile) || error_set(error, "out of memory");
}

bool saved_write(struct saved *saved, struct profile *profile,
                 saved_render *(*choose)(const struct format *format), struct error *error) {
    if (!saved_check_event(saved, profile, error))
        return false;
    // A comparison must keep the runs of which the filters leave nothing.
    saved->options.output.view.threads |= !choose && profile->has_thread_frames;
    if (!choose && !apply_filters(saved, profile, error))
        return false;
    for (size_t i = 0; i < MAX(saved->flags.files.count, 1U); i++) {
        const struct format *format = saved_format(saved, i);
        if (!write_one(saved, i, profile, choose ? choose(format) : format->render, error))
            return false;
    }
    return true;
}
