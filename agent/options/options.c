#include "agent/options/options.h"

#include <signal.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "agent/options/option_table.h"
#include "native/base/clock.h"

void options_warn(struct options *options, const char *format, ...) {
    char message[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    buffer_add(&options->warnings, message, strlen(message) + 1);
}

static void warn_of_unknown(struct options *options, const char *name) {
    for (const char *const *ignored = option_names_ignored; *ignored; ignored++) {
        if (strcasecmp(name, *ignored) == 0) {
            options_warn(options, "option '%s' is not supported, and is ignored", name);
            return;
        }
    }
    options_warn(options, "unknown option '%.100s' is ignored; did you mean '%s'?", name,
                 option_table_nearest(name));
}

static bool apply(struct options *options, const char *name, const char *value,
                  struct error *error) {
    const struct option_row *row = option_table_find(name);
    struct error cause;
    if (!row) {
        if (value || !event_options_add(options, name, &cause)) // an event may stand by itself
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
    *options = (struct options){.events.signo = SIGURG,
                                .chunk_ns = 3600 * NS_PER_S,
                                .chunk_size = 100 << 20,
                                .memory_limit = 256 << 20,
                                .depth = 8192,
                                .log_level = LOG_INFO,
                                .text = strdup(text ? text : "")};
    if (!options->text)
        return error_set(error, "out of memory for the options");

    bool valid = true;
    struct error later;
    char *rest;
    for (char *name = strtok_r(options->text, ",", &rest); name;
         name = strtok_r(NULL, ",", &rest)) {
        char *value = strchr(name, '=');
        if (value)
            *value++ = '\0';
        for (char *comma = value; comma && (comma = strchr(comma, OPTIONS_COMMA));)
            *comma = ',';
        valid &= apply(options, name, value, valid ? error : &later);
    }
    valid &= event_options_finish(options, valid ? error : &later);
    if (!options->output.flat && !options->output.traces)
        options->output.flat = options->output.traces = DEFAULT_TEXT_LIMIT;
    if (options->quiet)
        options->log_level = MAX(options->log_level, LOG_WARN);
    return valid;
}

void options_deinit(struct options *options) {
    naming_options_deinit(&options->naming);
    buffer_deinit(&options->warnings);
    free(options->text);
    options->text = NULL;
}
