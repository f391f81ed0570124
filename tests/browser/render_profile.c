// render_profile FORMAT OPTIONS: writes the profile that support/pages.py describes on stdin, in a
// format of the agent's or as `tree` or `diff`. On stderr it tells the CPU time of the writing.
#include <stdio.h>
#include <string.h>

#include "agent/formats/html.h"
#include "agent/formats/html_data.h"
#include "agent/options/options.h"
#include "native/base/clock.h"

// Fields end in this byte, and records in NUL.
#define FIELD_END "\x1f"

static const char *take(char **record) {
    const char *field = strsep(record, FIELD_END);
    return field ? field : "";
}

static int64_t take_number(char **record) {
    return strtoll(take(record), NULL, 10);
}

static uint32_t take_text(struct profile *profile, char **record) {
    return profile_add_text(profile, take(record));
}

static void add_frame(struct profile *profile, char *record) {
    struct profile_frame frame = {.offset = -1};
    struct profile_function function = {0};
    for (const char *kind = take(&record); strcmp(html_kind_names[frame.kind], kind) != 0;)
        frame.kind++;
    function.class_name = take_text(profile, &record);
    function.name = take_text(profile, &record);
    function.modifiers = (uint16_t)take_number(&record);
    frame.function = profile_add_function(profile, function);
    frame.file = take_text(profile, &record);
    frame.line = (uint32_t)take_number(&record);
    profile_add_frame(profile, frame);
}

static void add_sample(struct profile *profile, char *record) {
    struct profile_sample sample = {0};
    sample.event = (uint32_t)take_number(&record);
    sample.thread = (uint32_t)take_number(&record);
    sample.stack = (uint32_t)take_number(&record);
    sample.time_ns = take_number(&record);
    sample.count = take_number(&record);
    sample.weight = take_number(&record);
    while (record) {
        uint32_t key = take_text(profile, &record);
        sample.labels = profile_set_label(profile, sample.labels, key, take_text(profile, &record));
    }
    profile->duration_ns = MAX(profile->duration_ns, sample.time_ns);
    profile_add_sample(profile, sample);
}

static void add_record(struct profile *profile, char *record) {
    const char *type = take(&record);
    if (strcmp(type, "sample") == 0) {
        add_sample(profile, record);
    } else if (strcmp(type, "stack") == 0) {
        uint32_t parent = (uint32_t)take_number(&record);
        profile_add_stack(profile, parent, (uint32_t)take_number(&record));
    } else if (strcmp(type, "frame") == 0) {
        add_frame(profile, record);
    } else if (strcmp(type, "thread") == 0) {
        int32_t tid = (int32_t)take_number(&record);
        profile_add_thread(profile, (struct profile_thread){tid, take_text(profile, &record)});
    } else if (strcmp(type, "event") == 0) {
        uint32_t name = take_text(profile, &record);
        profile_add_event(profile, (struct profile_event){name, (uint32_t)take_number(&record)});
    } else if (strcmp(type, "counter") == 0) {
        const char *group = take(&record);
        const char *subject = take(&record);
        int64_t *value = profile_counter(profile, group, subject, take(&record));
        *value = take_number(&record);
    }
}

int main(int argc, char **argv) {
    AUTO_OPTIONS struct options options = {0};
    struct error error;
    if (argc != 3 || !options_parse(&options, argv[2], &error))
        return 2;
    AUTO_PROFILE struct profile profile = {0};
    AUTO_FREE char *record = NULL;
    for (size_t size = 0; getdelim(&record, &size, '\0', stdin) > 0;)
        add_record(&profile, record);

    AUTO_BUFFER struct buffer out = {0};
    int64_t start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    bool is_made = (strcmp(argv[1], "diff") == 0 ? html_render_diff
                    : strcmp(argv[1], "tree") == 0
                        ? html_render_tree
                        : format_by_name(argv[1])->render)(&out, &profile, &options.output);
    fprintf(stderr, "%lld\n", (long long)(clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns));
    return !(is_made && !profile_is_damaged(&profile) && buffer_write(&out, STDOUT_FILENO));
}
