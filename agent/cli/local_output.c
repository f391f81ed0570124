#include "agent/cli/local_output.h"

#include <stdio.h>
#include <string.h>

#include "agent/cli/new_file.h"
#include "agent/options/path.h"
#include "agent/profile/shortage.h"

static bool prepare_file(const char **file, saved_paths *paths, struct error *error) {
    AUTO_BUFFER struct buffer path = {0};
    AUTO_NEW_FILE struct new_file trial = {0};
    if (strcmp(*file, "-") == 0)
        return true;
    if (!path_expand(&path, *file, 0, error) || !path_make_folders(buffer_text(&path), error) ||
        !new_file_open(&trial, buffer_text(&path), error))
        return false;
    char *kept = strdup(buffer_text(&path));
    if (!kept || !VEC_PUSH(paths, kept)) {
        free(kept);
        return error_set(error, "out of memory");
    }
    *file = kept;
    return true;
}

bool local_output_prepare(struct saved *saved, saved_paths *paths, struct error *error) {
    struct options *options = &saved->options;
    flags_add_option(&saved->flags.options, "start", NULL);
    if (!options_parse(options, buffer_text(&saved->flags.options), error))
        return false;
    log_set_level(options->log_level);
    for (size_t at = 0; at < options->warnings.size; at += strlen(options->warnings.data + at) + 1)
        saved_warn(saved, "%s", options->warnings.data + at);
    VEC_EACH (file, &saved->flags.files)
        if (!prepare_file(file, paths, error))
            return false;
    for (size_t i = 0; i < MAX(saved->flags.files.count, 1U); i++)
        saved->keeps_timeline |= saved_format(saved, i)->wants_timeline;
    return true;
}

bool local_output_write(struct saved *saved, struct profile *profile, int64_t cpu_ns,
                        struct error *error) {
    size_t logged = profile->notes.count;
    shortage_add_notes(profile, cpu_ns);
    for (size_t i = logged; i < profile->notes.count; i++)
        log_write(LOG_WARN, "%s", profile_text(profile, profile->notes.items[i]));
    if (!saved_write(saved, profile, NULL, error))
        return false;
    if (saved->flags.files.count == 0 || saved->options.log_level > LOG_INFO)
        return true;
    AUTO_BUFFER struct buffer summary = {0};
    profile->notes.count = 0; // they have been logged
    summary_render(&summary, profile, &saved->options.output);
    VEC_EACH (file, &saved->flags.files)
        buffer_printf(&summary, "Wrote %s\n", *file);
    buffer_write(&summary, STDERR_FILENO);
    return true;
}
