#include "agent/formats/jfr.h"

#include <errno.h>
#include <string.h>

#include "agent/formats/format.h"
#include "agent/profile/quality.h"

enum {

    HEADER_SIZE = 68,
};

static int64_t ticks(const struct jfr_writer *writer, int64_t ns) {
    return ns / writer->samples.tick_ns;
}

static void add_big_endian(struct buffer *out, uint64_t value, int size) {
    while (size-- > 0)
        buffer_add_byte(out, (uint8_t)(value >> 8 * size));
}

static void add_header(const struct jfr_writer *writer, struct buffer *out,
                       const struct profile *profile, uint64_t size) {
    enum {
        COMPRESSED_INTEGERS = 1
    };
    buffer_add(out, "FLR\0\0\2\0\0", 8); // version 2.0
    const uint64_t fields[] = {size,
                               writer->checkpoint_offset,
                               HEADER_SIZE /* the metadata comes first */,
                               (uint64_t)profile->start_epoch_ns + (uint64_t)writer->chunk_start_ns,
                               (uint64_t)(profile->duration_ns - writer->chunk_start_ns),
                               (uint64_t)ticks(writer, writer->chunk_start_ns),
                               (uint64_t)ticks(writer, 1000000000)};
    for (size_t i = 0; i < ARRAY_LEN(fields); i++)
        add_big_endian(out, fields[i], 8);
    add_big_endian(out, COMPRESSED_INTEGERS, 4);
}

static void add_opening_events(struct buffer *out, const struct profile *profile) {
    jfr_add_event(out, JFR_RECORDING,
                  JFR_VALUES({0}, {JFR_FORMAT_VERSION}, {.text = STRADDLE_VERSION}));
    jfr_add_event(out, JFR_JVM_INFORMATION,
                  JFR_VALUES({0}, {.text = profile_text(profile, profile->jvm_name)},
                             {.text = profile_text(profile, profile->jvm_version)}, {.text = NULL},
                             {.text = NULL}, {.text = profile_text(profile, profile->command)},
                             {profile->start_epoch_ns / 1000000}, {profile->pid}));
}

static void add_samples(struct jfr_writer *writer, struct buffer *out,
                        const struct profile *profile) {
    jfr_samples_declare(&writer->samples, out, profile);
    if (writer->size > 0 || (profile->keeps_timeline && !profile->timeline_is_cut)) {
        VEC_EACH (sample, &profile->timeline)
            jfr_samples_add(&writer->samples, out, profile, sample);
        return;
    }
    VEC_EACH (moment, &profile->moments) {
        const struct profile_total *total = profile_total(profile, moment->total);
        if ((moment->count != 0 || moment->weight != 0) && total->count > 0)
            jfr_samples_add(&writer->samples, out, profile,
                            &(struct profile_sample){moment->slot * profile->slot_ns, total->event,
                                                     total->thread, total->labels, total->stack,
                                                     moment->count, moment->weight});
    }
}

static void add_news(struct jfr_writer *writer, struct buffer *out, const struct profile *profile) {
    int64_t now = ticks(writer, profile->duration_ns);
    while (writer->modules_written < profile->modules.list.count) {
        const struct profile_module *module =
            &profile->modules.list.items[writer->modules_written++];
        jfr_add_event(out, JFR_NATIVE_LIBRARY,
                      JFR_VALUES({now}, {.text = profile_text(profile, module->path)},
                                 {(int64_t)module->start}, {(int64_t)module->end},
                                 {.text = profile_text(profile, module->name)},
                                 {.text = profile_text(profile, module->build_id)},
                                 {(int64_t)module->start_offset}));
    }
    for (; writer->notes_written < profile->notes.count; writer->notes_written++)
        jfr_add_event(
            out, JFR_NOTE,
            JFR_VALUES({now}, {.text = profile_text(profile,
                                                    profile->notes.items[writer->notes_written])}));
}

static void add_share(struct buffer *out, int64_t now, const struct quality *quality,
                      const char *reason, uint64_t count) {
    jfr_add_event(out, JFR_SAMPLE_QUALITY,
                  JFR_VALUES({now}, {.text = reason}, {(int64_t)count},
                             {.real = (float)(quality_percent(quality, count) / 100)}));
}

static void add_closing_events(struct buffer *out, const struct profile *profile, int64_t now) {
    AUTO_QUALITY struct quality quality = {0};
    out->failed |= !quality_init(&quality, profile, 0);
    add_share(out, now, &quality, "whole", quality.whole);
    VEC_EACH (reason, &quality.reasons)
        add_share(out, now, &quality, profile_text(profile, reason->marker), reason->count);
    VEC_EACH (counter, &profile->counters.list)
        jfr_add_event(out, JFR_COUNTER,
                      JFR_VALUES({now}, {.text = profile_text(profile, counter->group)},
                                 {.text = profile_text(profile, counter->subject)},
                                 {.text = profile_text(profile, counter->name)}, {counter->value}));
}

// Gives the bytes to append to the file, and the header to put at the chunk's start. A new chunk's
// bytes begin with that header.
static void prepare(struct jfr_writer *writer, struct buffer *body, struct buffer *header,
                    const struct profile *profile, bool last) {
    uint64_t offset = writer->size - writer->chunk_offset;
    if (offset == 0) {
        jfr_samples_start_chunk(&writer->samples, profile);
        writer->checkpoint_offset = writer->modules_written = writer->notes_written = 0;
        buffer_add(body, (const char[HEADER_SIZE]){0}, HEADER_SIZE);
        jfr_add_metadata(body);
        add_opening_events(body, profile);
    }
    int64_t now = ticks(writer, profile->duration_ns);
    add_samples(writer, body, profile);
    add_news(writer, body, profile);
    jfr_constants_add_events(&writer->samples.constants, body);
    if (last)
        add_closing_events(body, profile, now);
    uint64_t here = offset + body->size;
    int64_t distance = writer->checkpoint_offset ? (int64_t)(writer->checkpoint_offset - here) : 0;
    if (jfr_constants_add_checkpoint(&writer->samples.constants, body, now, distance))
        writer->checkpoint_offset = here;

    add_header(writer, header, profile, offset + body->size);
    body->failed |= header->failed;
    if (offset == 0 && !body->failed)
        memcpy(body->data, header->data, HEADER_SIZE);
}

bool jfr_writer_flush(struct jfr_writer *writer, int fd, const struct profile *profile, bool last) {
    AUTO_BUFFER struct buffer body = {0};
    AUTO_BUFFER struct buffer header = {0};
    prepare(writer, &body, &header, profile, last);
    // Only a kill during the first of these writes, or between the two, tears the file.
    if (lseek(fd, (off_t)writer->size, SEEK_SET) >= 0 && buffer_write(&body, fd) &&
        pwrite(fd, header.data, HEADER_SIZE, (off_t)writer->chunk_offset) == HEADER_SIZE) {
        writer->size += body.size;
        return true;
    }
    int cause = errno;
    if (ftruncate(fd, (off_t)writer->size) == 0)
        errno = cause;
    return false;
}

void jfr_writer_end_chunk(struct jfr_writer *writer, const struct profile *profile) {
    writer->chunk_offset = writer->size;
    writer->chunk_start_ns = profile->duration_ns / 1000 * 1000; // a whole tick
}

void jfr_writer_deinit(struct jfr_writer *writer) {
    jfr_samples_deinit(&writer->samples);
    *writer = (struct jfr_writer){0};
}

bool jfr_render(struct buffer *out, const struct profile *profile,
                const struct format_options *options) {
    struct jfr_writer writer = {.samples.corrects_weights = true};
    AUTO_BUFFER struct buffer header = {0};
    prepare(&writer, out, &header, profile, true);
    jfr_writer_deinit(&writer);
    return !out->failed;
}
