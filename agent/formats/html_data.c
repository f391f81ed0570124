#include "agent/formats/html_data.h"

#include <string.h>

#include "agent/profile/plumbing.h"
#include "native/base/utf8.h"

const char *const html_kind_names[FRAME_KIND_COUNT] = {
    [FRAME_INTERPRETED] = "interpreted",
    [FRAME_C1] = "c1",
    [FRAME_C2] = "c2",
    [FRAME_INLINED] = "inlined",
    [FRAME_JAVA] = "java",
    [FRAME_NATIVE] = "native",
    [FRAME_NATIVE_INLINED] = "native inlined",
    [FRAME_JVM] = "jvm",
    [FRAME_STUB] = "stub",
    [FRAME_KERNEL] = "kernel",
    [FRAME_MARKER] = "marker",
    [FRAME_DETAIL] = "detail",
    [FRAME_THREAD] = "thread",
};
_Static_assert(FRAME_KIND_COUNT == 13, "name the new kind above and in agent/viewer/kinds.js");
_Static_assert(UNIT_NANOSECONDS == 0 && UNIT_BYTES == 1 && UNIT_EVENTS == 2, "saved pages");

// The page holds only what its totals use. Each of these maps the profile's ids to the page's,
// which keep their order; 0 is for what is left out.
enum table {
    MODULES,
    FUNCTIONS,
    FRAMES,
    STACKS,
    THREADS,
    LABELS,
    TOTALS,
    TABLE_COUNT
};

struct writer {
    struct buffer *out;
    const struct profile *profile;
    uint32_t *ids[TABLE_COUNT];
    size_t counts[TABLE_COUNT];
    uint32_t *text_ids;
    VEC(uint32_t) texts; // in the order of their first use
    struct string_pool names;
};

#define ADD_ROW(writer, ...)                                                                       \
    add_row((writer)->out, (const int64_t[]){__VA_ARGS__},                                         \
            sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t))

void html_add_string(struct buffer *out, const char *text) {
    buffer_add_byte(out, '"');
    while (*text) {
        size_t size = 0;
        bool is_ascii = true;
        for (unsigned char byte; (byte = text[size]) >= ' ' && !strchr("\"\\<", byte); size++)
            is_ascii &= byte < 0x80;
        if (is_ascii)
            buffer_add(out, text, size);
        else
            utf8_add_valid(out, text, size);
        text += size;
        if (*text)
            buffer_printf(out, "\\u%04x", (unsigned char)*text++);
    }
    buffer_add_byte(out, '"');
}

static void add_row(struct buffer *out, const int64_t *numbers, size_t count) {
    char digits[8 * 13];
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = (uint64_t)numbers[i] << 1 ^ (numbers[i] < 0 ? UINT64_MAX : 0);
        for (; bits >= 32; bits >>= 5)
            digits[size++] = HTML_DIGITS[32 | (bits & 31)];
        digits[size++] = HTML_DIGITS[bits];
    }
    buffer_add(out, digits, size);
}

// Moves `id` on to the next of the profile's that the page holds.
static bool next_kept(const struct writer *writer, enum table table, uint32_t *id) {
    while (++*id <= writer->counts[table])
        if (writer->ids[table][*id])
            return true;
    return false;
}

// Ends the table before it.
static void begin_table(struct writer *writer, const char *name) {
    buffer_printf(writer->out, "\",\n\"%s\":\"", name);
}

static uint32_t text_id(struct writer *writer, uint32_t text) {
    if (text && !writer->text_ids[text]) {
        writer->out->failed |= !VEC_PUSH(&writer->texts, text);
        writer->text_ids[text] = (uint32_t)writer->texts.count;
    }
    return writer->text_ids[text];
}

static void number_what_is_used(struct writer *writer, const bool *chosen, bool keeps_labels) {
    const struct profile *profile = writer->profile;
    uint32_t **ids = writer->ids;
    for (uint32_t id = 1; id <= writer->counts[TOTALS]; id++) {
        const struct profile_total *total = profile_total(profile, id);
        if (chosen[id])
            ids[TOTALS][id] = ids[STACKS][total->stack] = ids[THREADS][total->thread] = 1;
        ids[LABELS][total->labels] |= chosen[id] || keeps_labels;
    }
    for (size_t id = writer->counts[LABELS]; id > 0; id--)
        ids[LABELS][profile_label(profile, id)->parent] |= ids[LABELS][id];
    for (size_t id = writer->counts[STACKS]; id > 0; id--) {
        ids[STACKS][profile_stack(profile, id)->parent] |= ids[STACKS][id];
        ids[FRAMES][profile_stack(profile, id)->frame] |= ids[STACKS][id];
    }
    for (uint32_t id = 0; next_kept(writer, FRAMES, &id);)
        ids[FUNCTIONS][profile_frame(profile, id)->function] = 1;
    for (uint32_t id = 0; next_kept(writer, FUNCTIONS, &id);)
        ids[MODULES][profile_function(profile, id)->module] = 1;
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        uint32_t next = 0;
        ids[table][0] = 0;
        for (uint32_t id = 0; next_kept(writer, table, &id);)
            ids[table][id] = ++next;
    }
}

static void add_code(struct writer *writer, const struct label_style *style) {
    const struct profile *profile = writer->profile;
    buffer_add_text(writer->out, ",\n\"modules\":\"");
    for (uint32_t id = 0; next_kept(writer, MODULES, &id);) {
        const struct profile_module *module = profile_module(profile, id);
        uint32_t name = text_id(writer, module->name);
        uint32_t path = text_id(writer, module->path);
        ADD_ROW(writer, name, path, text_id(writer, module->build_id), module->is_system,
                module->is_jvm, (int64_t)module->start, (int64_t)module->end,
                (int64_t)module->start_offset);
    }
    begin_table(writer, "functions");
    for (uint32_t id = 0; next_kept(writer, FUNCTIONS, &id);) {
        const struct profile_function *function = profile_function(profile, id);
        uint32_t name = text_id(writer, function->name);
        uint32_t class_name = text_id(writer, function->class_name);
        ADD_ROW(writer, name, class_name, text_id(writer, function->signature),
                writer->ids[MODULES][function->module], function->modifiers, function->is_mangled);
    }
    begin_table(writer, "frames");
    AUTO_BUFFER struct buffer name = {0};
    for (uint32_t id = 0; next_kept(writer, FRAMES, &id);) {
        const struct profile_frame *frame = profile_frame(profile, id);
        name.size = 0;
        label_add_frame(&name, profile, frame, style);
        if (name.size == 0)
            buffer_add_byte(&name, ' '); // the empty name's id is the root's
        ADD_ROW(writer, writer->ids[FUNCTIONS][frame->function], frame->kind, frame->line,
                frame->offset, text_id(writer, frame->file),
                string_pool_add(&writer->names, name.data, name.size));
    }
    writer->out->failed |= name.failed || writer->names.bytes.failed;
    begin_table(writer, "stacks");
    for (uint32_t id = 0; next_kept(writer, STACKS, &id);) {
        const struct profile_stack *stack = profile_stack(profile, id);
        ADD_ROW(writer, writer->ids[STACKS][id] - writer->ids[STACKS][stack->parent],
                writer->ids[FRAMES][stack->frame]);
    }
}

static bool ends_in_java(const struct profile *profile, uint32_t stack) {
    return frame_kind_is_java(profile_frame(profile, profile_stack(profile, stack)->frame)->kind);
}

// Plumbing is a run of frames just before a Java frame. So it is enough to tell, for such a frame,
// which stack it stands on without them. What goes depends only on the frames back to the Java
// frame before.
static void add_plumbing(struct writer *writer) {
    const struct profile *profile = writer->profile;
    VEC(uint32_t) frames = {0};
    begin_table(writer, "plumbing");
    for (uint32_t id = 0; next_kept(writer, STACKS, &id);) {
        uint32_t parent = profile_stack(profile, id)->parent;
        if (!parent || !ends_in_java(profile, id) || ends_in_java(profile, parent))
            continue;
        size_t count = 1;
        for (uint32_t below = parent; below; below = profile_stack(profile, below)->parent) {
            count++;
            if (ends_in_java(profile, below))
                break;
        }
        if (!VEC_RESERVE(&frames, count)) {
            writer->out->failed = true;
            break;
        }
        for (size_t at = count, stack = id; at > 0; stack = profile_stack(profile, stack)->parent)
            frames.items[--at] = profile_stack(profile, stack)->frame;
        size_t hidden = count - plumbing_hide(profile, frames.items, count);
        for (size_t i = 0; i < hidden; i++)
            parent = profile_stack(profile, parent)->parent;
        if (hidden > 0)
            ADD_ROW(writer, writer->ids[STACKS][id], writer->ids[STACKS][parent]);
    }
    VEC_DEINIT(&frames);
}

static void add_context(struct writer *writer) {
    const struct profile *profile = writer->profile;
    begin_table(writer, "threads");
    for (uint32_t id = 0; next_kept(writer, THREADS, &id);) {
        const struct profile_thread *thread = profile_thread(profile, id);
        uint32_t os_name = text_id(writer, thread->os_name);
        ADD_ROW(writer, thread->tid, os_name, text_id(writer, thread->java_name), thread->java_id);
    }
    begin_table(writer, "events");
    VEC_EACH (event, &profile->events) {
        uint32_t name = text_id(writer, event->name);
        ADD_ROW(writer, name, event->unit, text_id(writer, event->engine), event->interval);
    }
    begin_table(writer, "labelSets");
    for (uint32_t id = 0; next_kept(writer, LABELS, &id);) {
        const struct profile_label *label = profile_label(profile, id);
        uint32_t key = text_id(writer, label->key);
        ADD_ROW(writer, writer->ids[LABELS][label->parent], key, text_id(writer, label->value));
    }
    begin_table(writer, "counters");
    VEC_EACH (counter, &profile->counters.list) {
        uint32_t group = text_id(writer, counter->group);
        uint32_t subject = text_id(writer, counter->subject);
        ADD_ROW(writer, group, subject, text_id(writer, counter->name), counter->value);
    }
}

static void add_samples(struct writer *writer) {
    const struct profile *profile = writer->profile;
    uint32_t **ids = writer->ids;
    int64_t last = 0;
    begin_table(writer, "totals");
    for (uint32_t id = 0; next_kept(writer, TOTALS, &id);) {
        const struct profile_total *total = profile_total(profile, id);
        ADD_ROW(writer, total->event, ids[THREADS][total->thread], ids[LABELS][total->labels],
                ids[STACKS][total->stack] - last, total->count, total->weight);
        last = ids[STACKS][total->stack];
    }
    last = 0;
    begin_table(writer, "moments");
    VEC_EACH (moment, &profile->moments) {
        if (!ids[TOTALS][moment->total])
            continue;
        uint64_t interval =
            profile_event(profile, profile_total(profile, moment->total)->event)->interval;
        ADD_ROW(writer, ids[TOTALS][moment->total], moment->slot - last, moment->count,
                (int64_t)((uint64_t)moment->weight - (uint64_t)moment->count * interval));
        last = moment->slot;
    }
}

static void add_texts(struct writer *writer) {
    struct buffer *out = writer->out;
    buffer_add_text(out, "\",\n\"labels\":[\"all\"");
    for (uint32_t id = 1; id < string_pool_end(&writer->names); id++) {
        buffer_add_byte(out, ',');
        html_add_string(out, string_pool_get(&writer->names, id));
    }
    buffer_add_text(out, "],\n\"strings\":[\"\"");
    VEC_EACH (text, &writer->texts) {
        buffer_add_byte(out, ',');
        html_add_string(out, profile_text(writer->profile, *text));
    }
    buffer_add_text(out, "],\n\"kinds\":[");
    for (size_t kind = 0; kind < FRAME_KIND_COUNT; kind++)
        buffer_printf(out, "%s\"%s\"", kind ? "," : "", html_kind_names[kind]);
    buffer_add_byte(out, ']');
}

bool html_add_tables(struct buffer *out, const struct profile *profile, const bool *chosen,
                     const struct label_style *style, bool keeps_labels) {
    struct writer writer = {out, profile,
                            .counts = {[MODULES] = profile->modules.list.count,
                                       [FUNCTIONS] = profile->functions.list.count,
                                       [FRAMES] = profile->frames.list.count,
                                       [STACKS] = profile->stacks.list.count,
                                       [THREADS] = profile->threads.count,
                                       [LABELS] = profile->labels.list.count,
                                       [TOTALS] = profile->totals.list.count}};
    size_t used = string_pool_end(&profile->strings);
    size_t size = used;
    for (enum table table = 0; table < TABLE_COUNT; table++)
        size += writer.counts[table] + 1;
    AUTO_FREE uint32_t *ids = writer.text_ids = calloc(size, sizeof *ids);
    if (!ids)
        return false;
    for (enum table table = 0; table < TABLE_COUNT; table++) {
        writer.ids[table] = ids + used;
        used += writer.counts[table] + 1;
    }
    number_what_is_used(&writer, chosen, keeps_labels);
    add_code(&writer, style);
    add_plumbing(&writer);
    add_context(&writer);
    add_samples(&writer);
    add_texts(&writer);
    VEC_DEINIT(&writer.texts);
    string_pool_deinit(&writer.names);
    return !out->failed;
}
