#include "agent/recorder/options.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "agent/recorder/option_table.h"
#include "agent/recorder/option_value.h"
#include "native/base/clock.h"

void options_warn(struct options *options, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    buffer_add(&options->warnings, message, strlen(message) + 1);
}

static const struct option_row *find_row(const char *name) {
    for (size_t i = 0; i < option_row_count; i++)
        if (strcasecmp(name, option_rows[i].name) == 0)
            return &option_rows[i];
    return NULL;
}

static void warn_of_unknown(struct options *options, const char *name) {
    for (const char *const *ignored = option_names_ignored; *ignored; ignored++) {
        if (strcasecmp(name, *ignored) == 0) {
            options_warn(options, "option '%s' is not supported, and is ignored", name);
            return;
        }
    }
    const char *nearest = option_rows[0].name;
    for (size_t i = 1; i < option_row_count; i++)
        if (option_value_distance(name, option_rows[i].name) < option_value_distance(name, nearest))
            nearest = option_rows[i].name;
    options_warn(options, "unknown option '%.100s' is ignored; did you mean '%s'?", name, nearest);
}

static bool apply(struct options *options, const char *name, const char *value,
                  struct error *error) {
    const struct option_row *row = find_row(name);
    const struct option_row *event = find_row("event");
    struct error cause;
    if (!row) {
        if (value || !event->apply(options, event, name, &cause)) // an event may stand by itself
            warn_of_unknown(options, name);
        return true;
    }
    if (!row->value && value)
        return error_set(error, "option '%s' takes no value, but has '%s'", row->name, value);
    if (row->value && (value ? !*value : row->value[0] != '['))
        return error_set(error, "option '%s' needs a value: %s=%s", row->name, row->name,
                         row->value);
    return row->apply(options, row, value, &cause) ||
           error_set(error, "bad value in %s=%.200s: %.500s", row->name, value, cause.message);
}

bool options_parse(struct options *options, const char *text, struct error *error) {
    enum {
        DEFAULT_TEXT_LIMIT = 200
    };
    *options = (struct options){.interval_ns = 10 * NS_PER_MS,
                                .signo = SIGURG,
                                .depth = 8192,
                                .log_level = LOG_INFO,
                                .text = strdup(text ? text : "")};
    if (!options->text)
        return error_set(error, "out of memory for the options");

    bool valid = true;
    char *rest;
    for (char *name = strtok_r(options->text, ",", &rest); name;
         name = strtok_r(NULL, ",", &rest)) {
        char *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        struct error later;
        valid &= apply(options, name, value, valid ? error : &later);
    }
    if (!options->output.flat && !options->output.traces)
        options->output.flat = options->output.traces = DEFAULT_TEXT_LIMIT;
    if (options->quiet)
        options->log_level = MAX(options->log_level, LOG_WARN);
    return valid;
}

void options_deinit(struct options *options) {
    while (options->debug_folders.count > 0)
        free((char *)options->debug_folders.items[--options->debug_folders.count]);
    buffer_deinit(&options->warnings);
    free(options->text);
    options->text = NULL;
}
