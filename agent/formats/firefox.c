// The Firefox Profiler's processed format, version 47, which its later versions upgrade. Each
// thread has its own tables, and each table is a set of columns.
#include "agent/formats/format.h"

#include <inttypes.h>
#include <string.h>

#include "agent/formats/number.h"

static const char *const categories[][2] = {{"Other", "grey"},    {"Java", "blue"},
                                            {"Native", "orange"}, {"JVM", "yellow"},
                                            {"Kernel", "purple"}, {"Gap", "red"}};

struct sample {
    uint64_t track; // its thread and the text of its process
    int64_t time_ns;
    int64_t amount;
    uint32_t node;
};

typedef VEC(int64_t) column;

// Indexes are stored plus one.
struct tables {
    struct idmap stack_of_node;
    struct idmap function_of_label;
    struct idmap frame_ids;
    column prefixes, stack_frames, stack_categories;
    column frame_functions, frame_categories;
    column labels, is_java;
    column path;
    bool out_of_memory;
};

struct writer {
    const struct profile *profile;
    struct view view;
    const char *weight_type;
    VEC(struct sample) samples;
};

static int64_t category_of(enum frame_kind kind) {
    static const int64_t others[FRAME_KIND_COUNT] = {
        [FRAME_NATIVE] = 2, [FRAME_NATIVE_INLINED] = 2, [FRAME_JVM] = 3,
        [FRAME_STUB] = 3,   [FRAME_KERNEL] = 4,         [FRAME_MARKER] = 5};
    return frame_kind_is_java(kind) ? 1 : others[kind];
}

static void tables_deinit(struct tables *tables) {
    column *columns[] = {&tables->prefixes,         &tables->stack_frames,
                         &tables->stack_categories, &tables->frame_functions,
                         &tables->frame_categories, &tables->labels,
                         &tables->is_java,          &tables->path};
    for (size_t i = 0; i < ARRAY_LEN(columns); i++)
        VEC_DEINIT(columns[i]);
    idmap_deinit(&tables->stack_of_node);
    idmap_deinit(&tables->function_of_label);
    idmap_deinit(&tables->frame_ids);
}

// Gives `key` the next row of the table that `first` is a column of.
static uint32_t add_row(struct tables *tables, struct idmap *ids, uint64_t key, column *first,
                        int64_t value) {
    tables->out_of_memory |=
        !VEC_PUSH(first, value) || !idmap_put(ids, key, (uint32_t)first->count);
    return (uint32_t)first->count;
}

static int64_t frame_of(struct tables *tables, const struct view_node *node) {
    uint32_t function = idmap_get(&tables->function_of_label, node->label);
    if (!function) {
        function =
            add_row(tables, &tables->function_of_label, node->label, &tables->labels, node->label);
        tables->out_of_memory |= !VEC_PUSH(&tables->is_java, frame_kind_is_java(node->kind));
    }
    uint64_t key = idmap_pair(function, (uint32_t)category_of(node->kind));
    uint32_t frame = idmap_get(&tables->frame_ids, key);
    if (!frame) {
        frame = add_row(tables, &tables->frame_ids, key, &tables->frame_functions,
                        (int64_t)function - 1);
        tables->out_of_memory |= !VEC_PUSH(&tables->frame_categories, category_of(node->kind));
    }
    return (int64_t)frame - 1;
}

static int64_t stack_of(struct tables *tables, const struct view *view, uint32_t id) {
    for (; id && !idmap_get(&tables->stack_of_node, id); id = view->nodes.items[id].parent)
        tables->out_of_memory |= !VEC_PUSH(&tables->path, id);
    int64_t stack = idmap_get(&tables->stack_of_node, id);
    while (tables->path.count > 0) {
        id = (uint32_t)tables->path.items[--tables->path.count];
        const struct view_node *node = &view->nodes.items[id];
        stack = add_row(tables, &tables->stack_of_node, id, &tables->prefixes, stack - 1);
        int64_t frame = frame_of(tables, node);
        tables->out_of_memory |= !VEC_PUSH(&tables->stack_frames, frame) ||
                                 !VEC_PUSH(&tables->stack_categories, category_of(node->kind));
    }
    return stack - 1;
}

static void add_item(struct buffer *out, size_t index, const char *text) {
    buffer_add_text(out, index ? "," : "");
    buffer_add_text(out, text);
}

// A negative value is null.
static void add_column(struct buffer *out, const char *name, const column *values) {
    buffer_printf(out, ",\"%s\":[", name);
    for (size_t i = 0; i < values->count; i++)
        add_item(out, i,
                 values->items[i] < 0 ? "null"
                                      : number_per_run((uint64_t)values->items[i], 1).text);
    buffer_add_byte(out, ']');
}

// Adds a column of nothing but `value` for each of the `names`, which stand between spaces.
static void add_constants(struct buffer *out, const char *names, size_t count, const char *value) {
    while (*names) {
        size_t size = strcspn(names, " ");
        buffer_printf(out, ",\"%.*s\":[", (int)size, names);
        for (size_t i = 0; i < count; i++)
            add_item(out, i, value);
        buffer_add_byte(out, ']');
        names += size + (names[size] == ' ');
    }
}

static void begin_table(struct buffer *out, const char *name, size_t count) {
    buffer_printf(out, "},\"%s\":{\"length\":%zu", name, count);
}

static void add_tables(struct buffer *out, const struct tables *tables, const struct view *view) {
    begin_table(out, "stackTable", tables->prefixes.count);
    add_column(out, "prefix", &tables->prefixes);
    add_column(out, "frame", &tables->stack_frames);
    add_column(out, "category", &tables->stack_categories);
    add_constants(out, "subcategory", tables->prefixes.count, "0");

    size_t count = tables->frame_functions.count;
    begin_table(out, "frameTable", count);
    add_column(out, "func", &tables->frame_functions);
    add_column(out, "category", &tables->frame_categories);
    add_constants(out, "address", count, "-1");
    add_constants(out, "subcategory inlineDepth innerWindowID", count, "0");
    add_constants(out, "nativeSymbol implementation line column", count, "null");

    count = tables->labels.count;
    begin_table(out, "funcTable", count);
    buffer_add_text(out, ",\"name\":[");
    for (size_t i = 0; i < count; i++)
        add_item(out, i, number_per_run(i, 1).text);
    // The page can show only what it takes for JavaScript, or only the rest.
    buffer_add_text(out, "],\"isJS\":[");
    for (size_t i = 0; i < tables->is_java.count; i++)
        add_item(out, i, tables->is_java.items[i] ? "true" : "false");
    buffer_add_byte(out, ']');
    add_constants(out, "relevantForJS", count, "false");
    add_constants(out, "resource", count, "-1");
    add_constants(out, "fileName lineNumber columnNumber", count, "null");

    begin_table(out, "markers", 0);
    add_constants(out, "category data endTime name phase startTime", 0, "");
    begin_table(out, "resourceTable", 0);
    add_constants(out, "lib name host type", 0, "");
    begin_table(out, "nativeSymbols", 0);
    add_constants(out, "address functionSize libIndex name", 0, "");
    buffer_add_text(out, "},\"stringArray\":[");
    for (size_t i = 0; i < count; i++) {
        add_item(out, i, "");
        format_add_json(out, string_pool_get(&view->labels, (uint32_t)tables->labels.items[i]));
    }
    buffer_add_text(out, "]}");
}

static void add_thread(struct buffer *out, const struct writer *writer,
                       const struct sample *samples, size_t count) {
    const struct profile *profile = writer->profile;
    const struct profile_thread *thread = profile_thread(profile, (uint32_t)(samples->track >> 32));
    uint32_t process = (uint32_t)samples->track;
    uint32_t name = thread->java_name ? thread->java_name : thread->os_name;
    buffer_add_text(out, "{\"name\":");
    format_add_json(out, name ? profile_text(profile, name) : "thread");
    buffer_add_text(out, ",\"processName\":");
    format_add_json(out, profile_text(profile, process ? process : profile->command));
    buffer_add_text(out, ",\"pid\":");
    format_add_json(out,
                    process ? profile_text(profile, process) : number_short(profile->pid).text);
    buffer_printf(
        out,
        ",\"tid\":%d,\"isMainThread\":false,\"processType\":\"default\",\"processStartupTime\":0,"
        "\"processShutdownTime\":null,\"registerTime\":0,\"unregisterTime\":null,\"pausedRanges\":["
        "],"
        "\"samples\":{\"length\":%zu,\"weightType\":\"%s\",\"time\":[",
        thread->tid, count, writer->weight_type);
    for (size_t i = 0; i < count; i++)
        add_item(out, i, number_short((double)samples[i].time_ns / 1e6).text);
    buffer_add_text(out, "],\"weight\":[");
    bool is_time = strcmp(writer->weight_type, "tracing-ms") == 0;
    for (size_t i = 0; i < count; i++)
        add_item(
            out, i,
            number_fixed((double)samples[i].amount / (is_time ? 1e6 : 1), is_time ? 6 : 0).text);
    buffer_add_text(out, "],\"stack\":[");
    CLEANUP(tables_deinit) struct tables tables = {0};
    for (size_t i = 0; i < count; i++)
        add_item(
            out, i,
            number_per_run((uint64_t)stack_of(&tables, &writer->view, samples[i].node), 1).text);
    buffer_add_byte(out, ']');
    add_tables(out, &tables, &writer->view);
    out->failed |= tables.out_of_memory;
}

static bool add_sample(struct writer *writer, uint32_t id, int64_t time_ns, int64_t count,
                       int64_t weight) {
    const struct profile *profile = writer->profile;
    if (!id || !writer->view.leaves.items[id - 1] || (count == 0 && weight == 0))
        return true;
    const struct profile_total *total = profile_total(profile, id);
    uint64_t track =
        idmap_pair(total->thread, profile_find_label(profile, total->labels, "process"));
    bool is_counted = strcmp(writer->weight_type, "samples") == 0;
    return (is_counted && count == 0) ||
           VEC_PUSH(&writer->samples, (struct sample){track, time_ns, is_counted ? count : weight,
                                                      writer->view.leaves.items[id - 1]});
}

static int compare_samples(const void *left, const void *right) {
    const struct sample *a = left;
    const struct sample *b = right;
    return a->track != b->track ? (a->track < b->track ? -1 : 1)
                                : (a->time_ns > b->time_ns) - (a->time_ns < b->time_ns);
}

static bool collect_samples(struct writer *writer) {
    const struct profile *profile = writer->profile;
    bool is_done = true;
    if (profile->keeps_timeline && !profile->timeline_is_cut) {
        VEC_EACH (sample, &profile->timeline)
            is_done &= add_sample(writer, profile_find_total(profile, sample), sample->time_ns,
                                  sample->count, sample->weight);
    } else {
        VEC_EACH (moment, &profile->moments)
            is_done &= add_sample(writer, moment->total, moment->slot * profile->slot_ns,
                                  moment->count, moment->weight);
    }
    if (writer->samples.count > 0)
        qsort(writer->samples.items, writer->samples.count, sizeof(struct sample), compare_samples);
    return is_done;
}

// Samples are counted where each stands for the same time.
static const char *weight_type_of(const struct writer *writer,
                                  const struct format_options *options) {
    struct profile_event event = number_event(writer->profile, writer->view.event);
    const struct view_node *root = writer->view.nodes.items;
    bool is_periodic = root->total_weight == root->total * (uint64_t)event.interval;
    if (event.unit == UNIT_NANOSECONDS &&
        (options->total || !is_periodic || profile_runs(writer->profile) > 1))
        return "tracing-ms";
    return event.unit == UNIT_BYTES ? "bytes" : "samples";
}

static void add_meta(struct buffer *out, const struct writer *writer,
                     const struct format_options *options) {
    const struct profile *profile = writer->profile;
    struct profile_event event = number_event(profile, writer->view.event);
    bool has_interval = event.unit == UNIT_NANOSECONDS && event.interval >= 100000;
    AUTO_BUFFER struct buffer title = {0};
    format_add_title(&title, profile, writer->view.event, options);
    buffer_printf(out,
                  "{\"meta\":{\"version\":27,\"preprocessedProfileVersion\":47,\"interval\":%s,"
                  "\"startTime\":%" PRId64
                  ",\"processType\":0,\"stackwalk\":1,\"symbolicated\":true,\"markerSchema\":[],"
                  "\"sourceCodeIsNotOnSearchfox\":true,\"importedFrom\":\"Straddle\",\"product\":",
                  number_short(has_interval ? (double)event.interval / 1e6 : 1).text,
                  profile->start_epoch_ns / 1000000);
    format_add_json(out, buffer_text(&title));
    buffer_add_text(out, ",\"extra\":[{\"label\":\"Notes\",\"entries\":[");
    for (size_t i = 0; i < profile->notes.count; i++) {
        add_item(out, i, "{\"label\":\"Note\",\"format\":\"string\",\"value\":");
        format_add_json(out, profile_text(profile, profile->notes.items[i]));
        buffer_add_byte(out, '}');
    }
    buffer_add_text(out, "]}],\"categories\":[");
    for (size_t i = 0; i < ARRAY_LEN(categories); i++)
        buffer_printf(out, "%s{\"name\":\"%s\",\"color\":\"%s\",\"subcategories\":[\"Other\"]}",
                      i ? "," : "", categories[i][0], categories[i][1]);
    buffer_add_text(out, "]},\"libs\":[],\"pages\":[],\"counters\":[],\"threads\":[");
}

static void writer_deinit(struct writer *writer) {
    view_deinit(&writer->view);
    VEC_DEINIT(&writer->samples);
}

bool firefox_render(struct buffer *out, const struct profile *profile,
                    const struct format_options *options) {
    struct view_options view_options = options->view;
    view_options.reverse = false;
    CLEANUP(writer_deinit) struct writer writer = {profile};
    if (!view_init(&writer.view, profile, &view_options))
        return false;
    writer.weight_type = weight_type_of(&writer, options);
    if (!collect_samples(&writer))
        return false;
    AUTO_BUFFER struct buffer json = {0};
    add_meta(&json, &writer, options);
    const struct sample *samples = writer.samples.items;
    for (size_t start = 0, end = 0; start < writer.samples.count; start = end) {
        while (end < writer.samples.count && samples[end].track == samples[start].track)
            end++;
        add_item(&json, start, "");
        add_thread(&json, &writer, samples + start, end - start);
    }
    buffer_add_text(&json, "]}\n");
    return format_add_gzipped(out, &json);
}
