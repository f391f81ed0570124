// pprof's profile.proto. Its fields may come in any order, so each kind has its own pass.
#include "agent/formats/read/reader.h"

#include <inttypes.h>
#include <string.h>

#include "agent/formats/read/protobuf.h"
#include "agent/formats/read/spelling.h"

enum {
    NO_VALUE = -1
};

// Which of a sample's values make an event.
struct measure {
    uint32_t event;
    int count_at;
    int weight_at;
    int64_t scale;
};

struct mapping {
    uint32_t module;
    enum frame_kind kind; // FRAME_NATIVE unless the mapping tells another
    uint64_t bias;
};

struct reader {
    struct profile *profile;
    struct cursor whole;
    uint64_t numbers[PPROF_FIELD_END];
    struct string_pool strings;
    VEC(uint32_t) string_ids;
    VEC(struct protobuf_numbers) types;
    VEC(struct measure) measures;
    VEC(struct mapping) mappings;
    VEC(struct protobuf_numbers) functions;
    VEC(uint32_t) chains; // each is a count, and then the frames of a location from the leaf
    struct idmap mapping_ids, function_ids, location_ids, threads;
    VEC(uint32_t) frames;
    VEC(int64_t) values;
    const char *failure;
};

static bool fail(struct reader *reader, const char *cause) {
    reader->failure = reader->failure ? reader->failure : cause;
    return false;
}

static bool check_memory(struct reader *reader, bool is_done) {
    return is_done || fail(reader, "out of memory");
}

static const char *text_at(struct reader *reader, uint64_t index) {
    if (index < reader->string_ids.count)
        return string_pool_get(&reader->strings, reader->string_ids.items[index]);
    fail(reader, "it refers to a string that it lacks");
    return "";
}

static struct protobuf_numbers numbers_of(struct reader *reader, struct cursor message) {
    struct protobuf_numbers numbers = protobuf_numbers(message);
    if (numbers.failed)
        fail(reader, "a message is damaged");
    return numbers;
}

static void read_string(struct reader *reader, const struct protobuf_field *field) {
    check_memory(reader, VEC_PUSH(&reader->string_ids,
                                  string_pool_add(&reader->strings, (const char *)field->bytes.data,
                                                  field->bytes.size)));
}

static void read_type(struct reader *reader, const struct protobuf_field *field) {
    if (reader->types.count == 2 * (size_t)READ_EVENT_LIMIT)
        fail(reader, "it has more than 2048 sample types, the limit");
    check_memory(reader, VEC_PUSH(&reader->types, numbers_of(reader, field->bytes)));
}

static void read_comments(struct reader *reader, const struct protobuf_field *field) {
    enum {
        NOTE_LIMIT = 1000
    };
    for (struct cursor list = field->bytes;
         cursor_left(&list) > 0 && reader->profile->notes.count < NOTE_LIMIT;)
        profile_add_note(reader->profile, text_at(reader, cursor_uleb(&list)));
}

static void read_period_type(struct reader *reader, const struct protobuf_field *field) {
    reader->numbers[PPROF_PERIOD_TYPE] = numbers_of(reader, field->bytes).of[PPROF_TYPE_NAME];
}

static void read_mapping(struct reader *reader, const struct protobuf_field *field) {
    struct protobuf_numbers numbers = numbers_of(reader, field->bytes);
    const char *path = text_at(reader, numbers.of[PPROF_MAPPING_FILE]);
    struct profile_module place = {.start = numbers.of[PPROF_MAPPING_START],
                                   .end = numbers.of[PPROF_MAPPING_LIMIT],
                                   .start_offset = numbers.of[PPROF_MAPPING_OFFSET]};
    struct mapping mapping = {.bias = place.start - place.start_offset};
    mapping.kind = strcmp(path, PPROF_JAVA_MAPPING) == 0     ? FRAME_JAVA
                   : strcmp(path, PPROF_STUB_MAPPING) == 0   ? FRAME_STUB
                   : strcmp(path, PPROF_DETAIL_MAPPING) == 0 ? FRAME_DETAIL
                   : strncmp(path, "[kernel", 7) == 0        ? FRAME_KERNEL
                                                             : FRAME_NATIVE;
    if (mapping.kind == FRAME_NATIVE && *path)
        mapping.module =
            spelling_module(reader->profile, NULL, path,
                            text_at(reader, numbers.of[PPROF_MAPPING_BUILD_ID]), place);
    check_memory(reader, VEC_PUSH(&reader->mappings, mapping) &&
                             idmap_put(&reader->mapping_ids, numbers.of[PPROF_ID],
                                       (uint32_t)reader->mappings.count));
}

static void read_function(struct reader *reader, const struct protobuf_field *field) {
    struct protobuf_numbers numbers = numbers_of(reader, field->bytes);
    check_memory(reader, VEC_PUSH(&reader->functions, numbers) &&
                             idmap_put(&reader->function_ids, numbers.of[PPROF_ID],
                                       (uint32_t)reader->functions.count));
}

static struct profile_frame frame_named(struct profile *profile, const char *name,
                                        const struct mapping *mapping) {
    struct profile_frame frame = spelling_frame(profile, name, mapping->module, false);
    const char *dot = memrchr(name, '.', strcspn(name, "("));
    bool is_java = frame_kind_is_java(frame.kind);
    struct profile_function function = {.module = mapping->module};
    if (mapping->kind == FRAME_JAVA && !is_java && dot) {
        function.class_name = string_pool_add(&profile->strings, name, (size_t)(dot - name));
        name = dot + 1;
        frame.kind = FRAME_JAVA;
    } else if (mapping->module && is_java) { // Go's names look like Java's
        frame.kind = FRAME_NATIVE;
    } else if (mapping->kind > FRAME_NATIVE && frame.kind != mapping->kind) {
        frame.kind = mapping->kind;
    } else {
        return frame;
    }
    function.name = profile_add_text(profile, name);
    frame.function = profile_add_function(profile, function);
    return frame;
}

static struct profile_frame read_line(struct reader *reader, struct cursor message,
                                      const struct mapping *mapping) {
    struct protobuf_numbers line = numbers_of(reader, message);
    uint32_t id = idmap_get(&reader->function_ids, line.of[PPROF_LINE_FUNCTION]);
    if (!id) {
        fail(reader, "it refers to a function that it lacks");
        return (struct profile_frame){0};
    }
    const uint64_t *function = reader->functions.items[id - 1].of;
    uint64_t name =
        function[function[PPROF_FUNCTION_NAME] ? PPROF_FUNCTION_NAME : PPROF_FUNCTION_SYSTEM_NAME];
    struct profile_frame frame = frame_named(reader->profile, text_at(reader, name), mapping);
    frame.line = (uint32_t)line.of[PPROF_LINE_NUMBER];
    if (!frame_kind_is_java(frame.kind))
        frame.file =
            profile_add_text(reader->profile, text_at(reader, function[PPROF_FUNCTION_FILE]));
    return frame;
}

static struct profile_frame unnamed_frame(struct profile *profile, const struct mapping *mapping,
                                          uint64_t offset) {
    AUTO_BUFFER struct buffer name = {0};
    if (mapping->module)
        buffer_printf(&name, "%s+0x%" PRIx64,
                      profile_text(profile, profile_module(profile, mapping->module)->name),
                      offset);
    else
        buffer_add_text(&name, "[broken: unknown code]");
    return spelling_frame(profile, buffer_text(&name), mapping->module, false);
}

static void push_frame(struct reader *reader, struct profile_frame frame,
                       const struct mapping *mapping, uint64_t offset, bool is_inlined) {
    if (is_inlined && frame_kind_is_java(frame.kind))
        frame.kind = FRAME_INLINED;
    else if (is_inlined && (frame.kind == FRAME_NATIVE || frame.kind == FRAME_JVM))
        frame.kind = FRAME_NATIVE_INLINED;
    frame.offset = mapping->module && offset <= INT32_MAX ? (int32_t)offset : -1;
    if (!reader->failure)
        check_memory(reader, VEC_PUSH(&reader->chains, profile_add_frame(reader->profile, frame)));
}

static void read_location(struct reader *reader, const struct protobuf_field *field) {
    struct protobuf_numbers numbers = numbers_of(reader, field->bytes);
    uint32_t id = idmap_get(&reader->mapping_ids, numbers.of[PPROF_LOCATION_MAPPING]);
    struct mapping mapping = id && id <= reader->mappings.count ? reader->mappings.items[id - 1]
                                                                : (struct mapping){0, FRAME_NATIVE};
    uint64_t offset = numbers.of[PPROF_LOCATION_ADDRESS] - mapping.bias;
    size_t start = reader->chains.count + 1;
    if (!check_memory(reader,
                      VEC_PUSH(&reader->chains, 0) &&
                          idmap_put(&reader->location_ids, numbers.of[PPROF_ID], (uint32_t)start)))
        return;
    // Each line but the last is inlined into the next.
    struct profile_frame last = {0};
    struct cursor message = field->bytes;
    for (struct protobuf_field line; !reader->failure && protobuf_next(&message, &line);) {
        if (line.number != PPROF_LOCATION_LINE)
            continue;
        if (last.function)
            push_frame(reader, last, &mapping, offset, true);
        last = read_line(reader, line.bytes, &mapping);
    }
    push_frame(reader, last.function ? last : unnamed_frame(reader->profile, &mapping, offset),
               &mapping, offset, false);
    reader->chains.items[start - 1] = (uint32_t)(reader->chains.count - start);
}

static const char *type_text(struct reader *reader, size_t index, int field) {
    return text_at(reader, reader->types.items[index].of[field]);
}

// A count is taken for the samples of the type after it, as in `samples`, `cpu`.
static bool counts_next(struct reader *reader, size_t index) {
    if (index + 1 == reader->types.count ||
        strcmp(type_text(reader, index, PPROF_TYPE_UNIT), "count") != 0)
        return false;
    return strcmp(type_text(reader, index + 1, PPROF_TYPE_UNIT), "count") != 0 ||
           strstr(type_text(reader, index, PPROF_TYPE_NAME), "samples");
}

static void add_measure(struct reader *reader, int count_at, int weight_at) {
    static const struct {
        const char *name;
        enum profile_unit unit;
        int64_t scale;
    } units[] = {{"nanoseconds", UNIT_NANOSECONDS, 1},
                 {"microseconds", UNIT_NANOSECONDS, 1000},
                 {"milliseconds", UNIT_NANOSECONDS, 1000000},
                 {"seconds", UNIT_NANOSECONDS, 1000000000},
                 {"bytes", UNIT_BYTES, 1},
                 {"kilobytes", UNIT_BYTES, 1024}};
    const char *name = type_text(reader, weight_at, PPROF_TYPE_NAME);
    struct profile_event event = {profile_add_text(reader->profile, name), UNIT_EVENTS};
    struct measure measure = {0, count_at, weight_at, 1};
    for (size_t i = 0; i < ARRAY_LEN(units); i++) {
        if (strcmp(type_text(reader, weight_at, PPROF_TYPE_UNIT), units[i].name) == 0) {
            event.unit = units[i].unit;
            measure.scale = units[i].scale;
        }
    }
    if (event.unit == UNIT_EVENTS && count_at == NO_VALUE)
        measure.count_at = weight_at;
    if (strcmp(text_at(reader, reader->numbers[PPROF_PERIOD_TYPE]), name) == 0 &&
        reader->numbers[PPROF_PERIOD] < (uint64_t)(INT64_MAX / measure.scale))
        event.interval = (int64_t)reader->numbers[PPROF_PERIOD] * measure.scale;
    measure.event = profile_add_event(reader->profile, event);
    check_memory(reader, VEC_PUSH(&reader->measures, measure));
}

// The type that pprof would show comes first.
static void add_measures(struct reader *reader) {
    if (reader->types.count == 0) {
        fail(reader, "it has no sample types");
        return;
    }
    const char *shown = reader->numbers[PPROF_DEFAULT_TYPE]
                            ? text_at(reader, reader->numbers[PPROF_DEFAULT_TYPE])
                            : type_text(reader, reader->types.count - 1, PPROF_TYPE_NAME);
    for (int is_other = 0; is_other <= 1; is_other++) {
        for (size_t i = 0; i < reader->types.count; i++) {
            int count_at = counts_next(reader, i) ? (int)i++ : NO_VALUE;
            if (is_other == (strcmp(type_text(reader, i, PPROF_TYPE_NAME), shown) != 0))
                add_measure(reader, count_at, (int)i);
        }
    }
}

static void read_label(struct reader *reader, struct cursor message, struct profile_thread *thread,
                       uint32_t *labels) {
    struct profile *profile = reader->profile;
    struct protobuf_numbers label = numbers_of(reader, message);
    const char *key = text_at(reader, label.of[PPROF_LABEL_KEY]);
    AUTO_BUFFER struct buffer value = {0};
    if (label.of[PPROF_LABEL_TEXT])
        buffer_add_text(&value, text_at(reader, label.of[PPROF_LABEL_TEXT]));
    else
        buffer_printf(&value, "%" PRId64, (int64_t)label.of[PPROF_LABEL_NUMBER]);
    if (strcmp(key, PPROF_TID_KEY) == 0 && !label.of[PPROF_LABEL_TEXT]) {
        thread->tid = (int32_t)label.of[PPROF_LABEL_NUMBER];
    } else if (strcmp(key, PPROF_THREAD_KEY) == 0 && !thread->os_name) {
        thread->os_name = profile_add_text(profile, buffer_text(&value));
    } else {
        uint32_t name = profile_add_text(profile, key);
        *labels = profile_set_label(profile, *labels, name,
                                    profile_add_text(profile, buffer_text(&value)));
    }
}

static void push_location(struct reader *reader, uint64_t id) {
    uint32_t start = idmap_get(&reader->location_ids, id);
    if (!start)
        fail(reader, "it refers to a location that it lacks");
    for (size_t i = 0; start && i < reader->chains.items[start - 1]; i++)
        check_memory(reader, VEC_PUSH(&reader->frames, reader->chains.items[start + i]));
    if (reader->frames.count > READ_DEPTH_LIMIT)
        fail(reader, "it has a stack of more than 131072 frames, the limit");
}

static void add_samples(struct reader *reader, struct profile_thread thread, uint32_t labels) {
    struct profile *profile = reader->profile;
    struct profile_sample sample = {.labels = labels};
    uint64_t key = idmap_pair((uint32_t)thread.tid, thread.os_name);
    if (!(sample.thread = idmap_get(&reader->threads, key)))
        check_memory(reader, (sample.thread = profile_add_thread(profile, thread)) &&
                                 idmap_put(&reader->threads, key, sample.thread));
    for (size_t i = reader->frames.count; i-- > 0;)
        sample.stack = profile_add_stack(profile, sample.stack, reader->frames.items[i]);
    if (!sample.stack)
        sample.stack = profile_add_stack(
            profile, 0, spelling_plain_frame(profile, FRAME_MARKER, "[broken: no stack]"));
    VEC_EACH (measure, &reader->measures) {
        sample.event = measure->event;
        sample.count = measure->count_at == NO_VALUE ? 0 : reader->values.items[measure->count_at];
        if (__builtin_mul_overflow(reader->values.items[measure->weight_at], measure->scale,
                                   &sample.weight))
            fail(reader, "it has a value that does not fit in 63 bits");
        if (sample.count < 0 || sample.weight < 0)
            profile_add_note(profile, "the file's negative values are left out");
        else if ((sample.count = MAX(sample.count, sample.weight > 0)))
            profile_add_sample(profile, sample);
    }
}

static void read_sample(struct reader *reader, const struct protobuf_field *sample) {
    struct profile_thread thread = {0};
    uint32_t labels = 0;
    size_t label_count = 0;
    reader->frames.count = reader->values.count = 0;
    struct cursor message = sample->bytes;
    for (struct protobuf_field field; !reader->failure && protobuf_next(&message, &field);) {
        if (field.number == PPROF_SAMPLE_LABEL && ++label_count > READ_LABEL_LIMIT)
            fail(reader, "a sample has more than 256 labels, the limit");
        if (field.number == PPROF_SAMPLE_LABEL)
            read_label(reader, field.bytes, &thread, &labels);
        while (field.number == PPROF_SAMPLE_LOCATIONS && cursor_left(&field.bytes) > 0 &&
               !reader->failure)
            push_location(reader, cursor_uleb(&field.bytes));
        while (field.number == PPROF_SAMPLE_VALUES && cursor_left(&field.bytes) > 0 &&
               reader->values.count <= reader->types.count && !reader->failure)
            check_memory(reader, VEC_PUSH(&reader->values, (int64_t)cursor_uleb(&field.bytes)));
        message.failed |= field.bytes.failed;
    }
    if (message.failed || reader->values.count != reader->types.count)
        fail(reader, "a sample is damaged");
    if (!reader->failure)
        add_samples(reader, thread, labels);
}

static bool read_fields(struct reader *reader, uint64_t number,
                        void (*take)(struct reader *, const struct protobuf_field *),
                        struct error *error) {
    struct cursor message = reader->whole;
    for (struct protobuf_field field; !reader->failure && protobuf_next(&message, &field);) {
        if (field.number < PPROF_FIELD_END && field.wire_type == WIRE_NUMBER)
            reader->numbers[field.number] = field.value;
        if (field.number != number)
            continue;
        take(reader, &field);
        if (!read_check_memory(reader->profile, error))
            return false;
    }
    if (message.failed || reader->string_ids.count == 0)
        return error_set(error, "it is not JFR, HTML, pprof, collapsed stacks or `perf script` "
                                "text, or it is a pprof file cut short");
    return !reader->failure || error_set(error, "it is a damaged pprof file: %s", reader->failure);
}

static void reader_deinit(struct reader *reader) {
    string_pool_deinit(&reader->strings);
    VEC_DEINIT(&reader->string_ids);
    VEC_DEINIT(&reader->types);
    VEC_DEINIT(&reader->measures);
    VEC_DEINIT(&reader->mappings);
    VEC_DEINIT(&reader->functions);
    VEC_DEINIT(&reader->chains);
    VEC_DEINIT(&reader->frames);
    VEC_DEINIT(&reader->values);
    idmap_deinit(&reader->mapping_ids);
    idmap_deinit(&reader->function_ids);
    idmap_deinit(&reader->location_ids);
    idmap_deinit(&reader->threads);
}

bool read_pprof(struct profile *profile, const char *data, size_t size, struct error *error) {
    CLEANUP(reader_deinit) struct reader reader = {profile, cursor_of(data, size)};
    if (!read_fields(&reader, PPROF_STRING, read_string, error) ||
        !read_fields(&reader, PPROF_SAMPLE_TYPE, read_type, error) ||
        !read_fields(&reader, PPROF_COMMENT, read_comments, error) ||
        !read_fields(&reader, PPROF_MAPPING, read_mapping, error) ||
        !read_fields(&reader, PPROF_FUNCTION, read_function, error) ||
        !read_fields(&reader, PPROF_LOCATION, read_location, error) ||
        !read_fields(&reader, PPROF_PERIOD_TYPE, read_period_type, error))
        return false;
    profile->start_epoch_ns = (int64_t)MIN(reader.numbers[PPROF_TIME], INT64_MAX / 2);
    profile->duration_ns = (int64_t)MIN(reader.numbers[PPROF_DURATION], INT64_MAX / 2);
    add_measures(&reader);
    return read_fields(&reader, PPROF_SAMPLE, read_sample, error);
}
