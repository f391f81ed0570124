// pprof's profile.proto, gzipped. Each event has two sample types: its samples, and their weight.
// The few kinds of field that it needs are encoded here, as the agent links no protobuf library.
#include "agent/formats/pprof.h"

#include <string.h>

#include "agent/formats/format.h"
#include "agent/formats/number.h"
#include "agent/profile/selection.h"
#include "native/base/hash.h"

struct writer {
    const struct profile *profile;
    struct selection selection;
    struct buffer out;
    struct buffer sample; // these four hold a message while it is built
    struct buffer location;
    struct buffer inner;
    struct buffer packed;
    struct string_pool strings;
    struct idmap functions; // by name and file
    struct idmap locations; // by the hash of their frames
    bool *is_mapped;        // by mapping
};

// Mappings are the profile's modules, and then these.
static const char *const made_up_mappings[] = {PPROF_JAVA_MAPPING, PPROF_STUB_MAPPING,
                                               PPROF_KERNEL_MAPPING, PPROF_DETAIL_MAPPING};

static void add_varint(struct buffer *out, uint64_t value) {
    uint8_t bytes[10];
    size_t size = 0;
    for (; value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    buffer_add(out, bytes, size);
}

static void add_number(struct buffer *out, unsigned field, uint64_t value) {
    if (value) {
        add_varint(out, field << 3 | WIRE_NUMBER);
        add_varint(out, value);
    }
}

static void add_bytes(struct buffer *out, unsigned field, const char *data, size_t size) {
    add_varint(out, field << 3 | WIRE_BYTES);
    add_varint(out, size);
    buffer_add(out, data, size);
}

// Empties `message`.
static void add_message(struct buffer *out, unsigned field, struct buffer *message) {
    add_bytes(out, field, message->data, message->size);
    out->failed |= message->failed;
    message->size = 0;
}

static uint32_t string_of(struct writer *writer, const char *text) {
    return string_pool_add(&writer->strings, text, strlen(text));
}

static void add_text(struct writer *writer, struct buffer *out, unsigned field, uint32_t text) {
    add_number(out, field, string_of(writer, profile_text(writer->profile, text)));
}

static uint32_t new_id(struct writer *writer, struct idmap *ids, uint64_t key) {
    uint32_t id = (uint32_t)ids->count + 1;
    writer->out.failed |= !idmap_put(ids, key, id);
    return id;
}

// A Java class's source file, as it usually is.
static uint32_t file_of(struct writer *writer, const struct profile_frame *frame) {
    const struct profile *profile = writer->profile;
    if (!frame_kind_is_java(frame->kind) || frame->file || !frame->line)
        return string_of(writer, profile_text(profile, frame->file));
    const char *class =
        profile_text(profile, profile_function(profile, frame->function)->class_name);
    AUTO_BUFFER struct buffer path = {0};
    buffer_printf(&path, "%.*s.java", (int)strcspn(class, "$"), class);
    return string_of(writer, buffer_text(&path));
}

// It has no system name, or pprof would simplify its name once more.
static uint32_t function_of(struct writer *writer, uint32_t frame) {
    uint32_t name = string_of(
        writer, string_pool_get(&writer->selection.names, writer->selection.frames[frame].name));
    uint32_t file = file_of(writer, profile_frame(writer->profile, frame));
    uint32_t id = idmap_get(&writer->functions, idmap_pair(name, file));
    if (id)
        return id;
    id = new_id(writer, &writer->functions, idmap_pair(name, file));
    add_number(&writer->inner, PPROF_ID, id);
    add_number(&writer->inner, PPROF_FUNCTION_NAME, name);
    add_number(&writer->inner, PPROF_FUNCTION_FILE, file);
    add_message(&writer->out, PPROF_FUNCTION, &writer->inner);
    return id;
}

// A module whose place is not known gets one that no process has.
static struct profile_module placed_module(const struct profile *profile, uint32_t id) {
    struct profile_module module = *profile_module(profile, id);
    if (!module.start) {
        module.start = (UINT64_C(1) << 60) + ((uint64_t)id << 32);
        module.end = module.start + INT32_MAX;
        module.start_offset = 0;
    }
    return module;
}

static uint32_t mapping_of(const struct profile *profile, const struct profile_frame *frame) {
    static const uint32_t by_kind[FRAME_KIND_COUNT] = {
        [FRAME_STUB] = 2, [FRAME_KERNEL] = 3, [FRAME_DETAIL] = 4};
    uint32_t module = profile_function(profile, frame->function)->module;
    uint32_t made_up = frame_kind_is_java(frame->kind) ? 1 : by_kind[frame->kind];
    return module ? module : made_up ? (uint32_t)profile->modules.list.count + made_up : 0;
}

// `frames` are a function and those inlined into it.
static uint32_t location_of(struct writer *writer, const uint32_t *frames, size_t count) {
    const struct profile *profile = writer->profile;
    uint64_t key = hash_bytes(0, frames, count * sizeof *frames);
    uint32_t id = idmap_get(&writer->locations, key);
    if (id)
        return id;
    id = new_id(writer, &writer->locations, key);
    const struct profile_frame *outer = profile_frame(profile, frames[0]);
    uint32_t mapping = mapping_of(profile, outer);
    writer->is_mapped[mapping] = true;
    add_number(&writer->location, PPROF_ID, id);
    add_number(&writer->location, PPROF_LOCATION_MAPPING, mapping);
    if (profile_function(profile, outer->function)->module && outer->offset >= 0) {
        struct profile_module module = placed_module(profile, mapping);
        add_number(&writer->location, PPROF_LOCATION_ADDRESS,
                   module.start - module.start_offset + (uint64_t)outer->offset);
    }
    while (count-- > 0) {
        uint32_t function = function_of(writer, frames[count]);
        add_number(&writer->inner, PPROF_LINE_FUNCTION, function);
        add_number(&writer->inner, PPROF_LINE_NUMBER, profile_frame(profile, frames[count])->line);
        add_message(&writer->location, PPROF_LOCATION_LINE, &writer->inner);
    }
    add_message(&writer->out, PPROF_LOCATION, &writer->location);
    return id;
}

static bool is_inlined_into(const struct profile *profile, uint32_t frame, uint32_t caller) {
    const struct profile_frame *inner = profile_frame(profile, frame);
    return (inner->kind == FRAME_INLINED || inner->kind == FRAME_NATIVE_INLINED) &&
           mapping_of(profile, inner) == mapping_of(profile, profile_frame(profile, caller));
}

static void add_label(struct writer *writer, const char *key, uint32_t text, int64_t number) {
    if (!text && !number)
        return;
    add_number(&writer->inner, PPROF_LABEL_KEY, string_of(writer, key));
    add_text(writer, &writer->inner, PPROF_LABEL_TEXT, text);
    add_number(&writer->inner, PPROF_LABEL_NUMBER, (uint64_t)number);
    add_message(&writer->sample, PPROF_SAMPLE_LABEL, &writer->inner);
}

static void add_sample(struct writer *writer, const struct profile_total *total) {
    const struct profile *profile = writer->profile;
    const uint32_t *frames = writer->selection.stack.items;
    for (size_t end = writer->selection.stack.count, start; end > 0; end = start) {
        for (start = end - 1;
             start > 0 && is_inlined_into(profile, frames[start], frames[start - 1]);)
            start--;
        add_varint(&writer->packed, location_of(writer, frames + start, end - start));
    }
    add_message(&writer->sample, PPROF_SAMPLE_LOCATIONS, &writer->packed);
    for (uint32_t event = 1; event <= profile->events.count; event++) {
        add_varint(&writer->packed, event == total->event ? (uint64_t)total->count : 0);
        add_varint(&writer->packed, event == total->event ? (uint64_t)total->weight : 0);
    }
    add_message(&writer->sample, PPROF_SAMPLE_VALUES, &writer->packed);
    const struct profile_thread *thread = profile_thread(profile, total->thread);
    add_label(writer, PPROF_THREAD_KEY, thread->java_name ? thread->java_name : thread->os_name, 0);
    add_label(writer, PPROF_TID_KEY, 0, thread->tid);
    for (uint32_t id = total->labels; id; id = profile_label(profile, id)->parent)
        add_label(writer, profile_text(profile, profile_label(profile, id)->key),
                  profile_label(profile, id)->value, 0);
    add_message(&writer->out, PPROF_SAMPLE, &writer->sample);
}

static void add_mapping(struct writer *writer, uint32_t id) {
    const struct profile *profile = writer->profile;
    struct buffer *message = &writer->inner;
    add_number(message, PPROF_ID, id);
    if (id > profile->modules.list.count) {
        add_number(message, PPROF_MAPPING_FILE,
                   string_of(writer, made_up_mappings[id - profile->modules.list.count - 1]));
    } else {
        struct profile_module module = placed_module(profile, id);
        add_number(message, PPROF_MAPPING_START, module.start);
        add_number(message, PPROF_MAPPING_LIMIT, module.end);
        add_number(message, PPROF_MAPPING_OFFSET, module.start_offset);
        add_text(writer, message, PPROF_MAPPING_FILE, module.path);
        add_text(writer, message, PPROF_MAPPING_BUILD_ID, module.build_id);
    }
    // These keep pprof from looking for the file, to name its code again.
    for (unsigned field = PPROF_MAPPING_HAS_FUNCTIONS; field <= PPROF_MAPPING_HAS_INLINED; field++)
        add_number(message, field, true);
    add_message(&writer->out, PPROF_MAPPING, message);
}

static void add_type(struct writer *writer, unsigned field, const char *name, const char *unit) {
    add_number(&writer->inner, PPROF_TYPE_NAME, string_of(writer, name));
    add_number(&writer->inner, PPROF_TYPE_UNIT, string_of(writer, unit));
    add_message(&writer->out, field, &writer->inner);
}

static void add_header(struct writer *writer, const struct format_options *options) {
    const struct profile *profile = writer->profile;
    uint32_t shown = MAX(profile_find_event(profile, options->view.event), 1U);
    if (profile->events.count == 0) // pprof refuses a file without types
        add_type(writer, PPROF_SAMPLE_TYPE, PROFILE_UNKNOWN_EVENT, "count");
    for (uint32_t id = 1; id <= profile->events.count; id++) {
        const struct profile_event *event = profile_event(profile, id);
        const char *name = profile_text(profile, event->name);
        const char *unit = event->unit == UNIT_EVENTS ? "count" : number_unit_name(event->unit);
        AUTO_BUFFER struct buffer samples = {0};
        bool is_plain = id == 1 && event->unit != UNIT_EVENTS;
        buffer_printf(&samples, "%s%s", is_plain ? "" : name, is_plain ? "samples" : "_samples");
        add_type(writer, PPROF_SAMPLE_TYPE, buffer_text(&samples), "count");
        add_type(writer, PPROF_SAMPLE_TYPE, name, unit);
        if (id == shown) {
            add_type(writer, PPROF_PERIOD_TYPE, name, unit);
            add_number(&writer->out, PPROF_PERIOD, (uint64_t)event->interval);
            add_text(writer, &writer->out, PPROF_DEFAULT_TYPE, event->name);
        }
    }
    add_number(&writer->out, PPROF_TIME, (uint64_t)profile->start_epoch_ns);
    add_number(&writer->out, PPROF_DURATION, (uint64_t)profile->duration_ns);
    VEC_EACH (note, &profile->notes)
        add_text(writer, &writer->out, PPROF_COMMENT, *note);
}

static void writer_deinit(struct writer *writer) {
    struct buffer *buffers[] = {&writer->out, &writer->sample, &writer->location, &writer->inner,
                                &writer->packed};
    for (size_t i = 0; i < ARRAY_LEN(buffers); i++)
        buffer_deinit(buffers[i]);
    selection_deinit(&writer->selection);
    string_pool_deinit(&writer->strings);
    idmap_deinit(&writer->functions);
    idmap_deinit(&writer->locations);
    free(writer->is_mapped);
}

bool pprof_render(struct buffer *out, const struct profile *profile,
                  const struct format_options *options) {
    struct view_options view_options = options->view;
    view_options.style.lines = false; // they have their own field
    uint32_t mappings = (uint32_t)(profile->modules.list.count + ARRAY_LEN(made_up_mappings));
    CLEANUP(writer_deinit) struct writer writer = {profile, .is_mapped = calloc(mappings + 1, 1)};
    if (!writer.is_mapped)
        return false;
    selection_init(&writer.selection, profile, &view_options);
    add_header(&writer, options);
    VEC_EACH (total, &profile->totals.list)
        if (selection_take(&writer.selection, total))
            add_sample(&writer, total);
    // pprof takes the first mapping for the program.
    for (int is_library = 0; is_library <= 1; is_library++)
        for (uint32_t id = 1; id <= mappings; id++)
            if (writer.is_mapped[id] &&
                is_library ==
                    (id > profile->modules.list.count ||
                     strstr(profile_text(profile, profile_module(profile, id)->name), ".so")))
                add_mapping(&writer, id);
    for (uint32_t id = 0; id < string_pool_end(&writer.strings); id++) {
        const char *text = string_pool_get(&writer.strings, id);
        add_bytes(&writer.out, PPROF_STRING, text, strlen(text));
    }
    return !selection_is_damaged(&writer.selection) && !writer.strings.bytes.failed &&
           format_add_gzipped(out, &writer.out);
}
