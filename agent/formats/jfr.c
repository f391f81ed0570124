#include "agent/formats/jfr.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>

#include "agent/profile/quality.h"

enum {
    FORMAT_VERSION = 1, // of what we add to JFR; see docs/outputs.md
    HEADER_SIZE = 68,
};

// A tick is a microsecond since the start, which is fine enough and keeps events small.
static int64_t ticks(int64_t ns) {
    return ns / 1000;
}

static void add_big_endian(struct buffer *out, uint64_t value, int size) {
    while (size-- > 0)
        buffer_add_byte(out, (uint8_t)(value >> 8 * size));
}

static void add_header(struct buffer *out, const struct profile *profile, uint64_t size,
                       uint64_t checkpoint_offset) {
    enum {
        COMPRESSED_INTEGERS = 1
    };
    buffer_add(out, "FLR\0\0\2\0\0", 8); // version 2.0
    const uint64_t fields[] = {size,
                               checkpoint_offset,
                               HEADER_SIZE /* the metadata comes first */,
                               (uint64_t)profile->start_epoch_ns,
                               (uint64_t)profile->duration_ns,
                               0 /* ticks at the start */,
                               (uint64_t)ticks(1000000000)};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        add_big_endian(out, fields[i], 8);
    add_big_endian(out, COMPRESSED_INTEGERS, 4);
}

static void add_opening_events(struct buffer *out, const struct profile *profile) {
    char interval[24];
    snprintf(interval, sizeof interval, "%" PRId64, profile->interval_ns);
    const char *const settings[][2] = {{"enabled", "true"},
                                       {"event", profile_text(profile, profile->event)},
                                       {"interval", interval},
                                       {"engine", profile_text(profile, profile->engine)}};
    for (size_t i = 0; i < ARRAY_LEN(settings); i++)
        jfr_add_event(out, JFR_ACTIVE_SETTING,
                      JFR_VALUES({0}, {JFR_EXECUTION_SAMPLE}, {.text = settings[i][0]},
                                 {.text = settings[i][1]}));
    jfr_add_event(out, JFR_RECORDING,
                  JFR_VALUES({0}, {FORMAT_VERSION}, {.text = STRADDLE_VERSION}));
    jfr_add_event(out, JFR_JVM_INFORMATION,
                  JFR_VALUES({0}, {.text = profile_text(profile, profile->jvm_name)},
                             {.text = profile_text(profile, profile->jvm_version)}, {.text = NULL},
                             {.text = NULL}, {.text = profile_text(profile, profile->command)},
                             {profile->start_epoch_ns / 1000000}, {profile->pid}));
}

static void add_news(struct jfr_writer *writer, struct buffer *out, const struct profile *profile) {
    int64_t now = ticks(profile->duration_ns);
    VEC_EACH (sample, &profile->timeline) {
        uint32_t thread = jfr_constants_thread(&writer->constants, profile, sample->thread);
        uint32_t stack = jfr_constants_stack(&writer->constants, profile, sample->stack);
        // The event has no weight, so a sample of several intervals is several events.
        for (uint64_t i = 0; i < sample->count; i++)
            jfr_add_event(
                out, JFR_EXECUTION_SAMPLE,
                JFR_VALUES({ticks(sample->time_ns)}, {thread}, {stack}, {JFR_STATE_DEFAULT}));
    }
    while (writer->modules_written < profile->modules.list.count) {
        const struct profile_module *module =
            &profile->modules.list.items[writer->modules_written++];
        jfr_add_event(out, JFR_NATIVE_LIBRARY,
                      JFR_VALUES({now}, {.text = profile_text(profile, module->path)},
                                 {(int64_t)module->start}, {(int64_t)module->end},
                                 {.text = profile_text(profile, module->name)},
                                 {.text = profile_text(profile, module->build_id)}));
    }
    for (; writer->notes_written < profile->notes.count; writer->notes_written++)
        jfr_add_event(
            out, JFR_NOTE,
            JFR_VALUES({now}, {.text = profile_text(profile,
                                                    profile->notes.items[writer->notes_written])}));
}

static void add_share(struct buffer *out, const struct profile *profile,
                      const struct quality *quality, const char *reason, uint64_t count) {
    jfr_add_event(out, JFR_SAMPLE_QUALITY,
                  JFR_VALUES({ticks(profile->duration_ns)}, {.text = reason}, {(int64_t)count},
                             {.real = (float)(quality_percent(quality, count) / 100)}));
}

static void add_quality(struct buffer *out, const struct profile *profile) {
    AUTO_QUALITY struct quality quality = {0};
    out->failed |= !quality_init(&quality, profile);
    add_share(out, profile, &quality, "whole", quality.whole);
    VEC_EACH (reason, &quality.reasons)
        add_share(out, profile, &quality, profile_text(profile, reason->marker), reason->count);
}

static bool write_at(int fd, uint64_t offset, const struct buffer *bytes) {
    return lseek(fd, (off_t)offset, SEEK_SET) >= 0 && buffer_write(bytes, fd);
}

bool jfr_writer_flush(struct jfr_writer *writer, int fd, const struct profile *profile, bool last) {
    AUTO_BUFFER struct buffer body = {0};
    uint64_t offset = MAX(writer->size, (uint64_t)HEADER_SIZE);
    if (writer->size == 0) {
        jfr_add_metadata(&body);
        add_opening_events(&body, profile);
    }
    add_news(writer, &body, profile);
    if (last)
        add_quality(&body, profile);
    uint64_t here = offset + body.size;
    int64_t distance = writer->checkpoint_offset ? (int64_t)(writer->checkpoint_offset - here) : 0;
    if (jfr_constants_add_checkpoint(&writer->constants, &body, ticks(profile->duration_ns),
                                     distance))
        writer->checkpoint_offset = here;

    AUTO_BUFFER struct buffer header = {0};
    add_header(&header, profile, offset + body.size, writer->checkpoint_offset);
    if (write_at(fd, offset, &body) && write_at(fd, 0, &header)) {
        writer->size = offset + body.size;
        return true;
    }
    int cause = errno;
    if (ftruncate(fd, (off_t)writer->size) == 0)
        errno = cause;
    return false;
}

void jfr_writer_deinit(struct jfr_writer *writer) {
    jfr_constants_deinit(&writer->constants);
}
