#include "agent/formats/read/html.h"

#include <inttypes.h>
#include <string.h>

#include "agent/formats/html_data.h"
#include "agent/formats/read/html_json.h"

enum {
    MEMBER_LIMIT = 64,
    EVENT_LIMIT = 4096,
    LABEL_LIMIT = 256, // in one set
    WIDEST_ROW = 8
};

// In the order in which they use each other.
enum table {
    STRINGS,
    KINDS,
    MODULES,
    FUNCTIONS,
    FRAMES,
    STACKS,
    THREADS,
    EVENTS,
    LABELS,
    TOTALS,
    MOMENTS,
    COUNTERS,
    TABLE_COUNT
};

struct reader {
    struct profile *profile;
    struct {
        char name[16];
        struct cursor value;
    } members[MEMBER_LIMIT];
    size_t member_count;
    VEC(uint32_t) ids[TABLE_COUNT]; // the profile's, by the page's
    VEC(struct profile_sample) totals;
    struct buffer text;
    int64_t slot_ns;
    uint64_t sum; // of the differences in the table's rows so far
    bool is_damaged;
};

static bool find_members(struct reader *reader, struct cursor json) {
    for (bool is_first = true; html_json_next(&json, "{}", is_first); is_first = false) {
        html_json_name(&json, &reader->text);
        struct cursor value = html_json_skip(&json);
        if (reader->member_count == MEMBER_LIMIT)
            return false;
        if (reader->text.size >= sizeof reader->members->name)
            continue;
        memcpy(reader->members[reader->member_count].name, buffer_text(&reader->text),
               reader->text.failed ? 0 : reader->text.size);
        reader->members[reader->member_count++].value = value;
    }
    return !json.failed;
}

// A member that is missing fails at its first read.
static struct cursor member(const struct reader *reader, const char *name) {
    for (size_t i = 0; i < reader->member_count; i++)
        if (strcmp(reader->members[i].name, name) == 0)
            return reader->members[i].value;
    return cursor_of("", 0);
}

static int64_t read_integer(struct reader *reader, const char *name) {
    struct cursor json = member(reader, name);
    int64_t value = html_json_integer(&json);
    reader->is_damaged |= json.failed;
    return value;
}

static uint32_t take_text(struct reader *reader, struct cursor *json) {
    html_json_string(json, &reader->text);
    reader->is_damaged |= json->failed;
    return string_pool_add(&reader->profile->strings, reader->text.data, reader->text.size);
}

static uint32_t read_text(struct reader *reader, const char *name) {
    struct cursor json = member(reader, name);
    return take_text(reader, &json);
}

static void add_id(struct reader *reader, enum table table, uint32_t id) {
    reader->profile->out_of_memory |= !VEC_PUSH(&reader->ids[table], id);
}

static uint32_t optional(struct reader *reader, enum table table, int64_t id) {
    bool is_known = id >= 0 && (uint64_t)id < reader->ids[table].count;
    reader->is_damaged |= !is_known;
    return is_known ? reader->ids[table].items[id] : 0;
}

static uint32_t required(struct reader *reader, enum table table, int64_t id) {
    uint32_t found = optional(reader, table, id);
    reader->is_damaged |= !found;
    return found;
}

static uint32_t kind_named(const char *name) {
    for (uint32_t kind = 0; kind < FRAME_THREAD; kind++)
        if (strcmp(html_kind_names[kind], name) == 0)
            return kind;
    return FRAME_DETAIL;
}

static void read_texts(struct reader *reader) {
    struct profile *profile = reader->profile;
    struct cursor strings = member(reader, "strings");
    for (bool is_first = true; html_json_next(&strings, "[]", is_first); is_first = false)
        add_id(reader, STRINGS, take_text(reader, &strings));
    struct cursor kinds = member(reader, "kinds");
    for (bool is_first = true; html_json_next(&kinds, "[]", is_first); is_first = false) {
        html_json_string(&kinds, &reader->text);
        add_id(reader, KINDS, kind_named(buffer_text(&reader->text)));
    }
    struct cursor notes = member(reader, "notes");
    for (bool is_first = true; html_json_next(&notes, "[]", is_first); is_first = false) {
        uint32_t note = take_text(reader, &notes);
        profile->out_of_memory |= !VEC_PUSH(&profile->notes, note);
    }
    reader->is_damaged |= strings.failed || kinds.failed || notes.failed;

    profile->command = read_text(reader, "command");
    profile->jvm_name = read_text(reader, "jvmName");
    profile->jvm_version = read_text(reader, "jvmVersion");
    profile->pid = (int32_t)read_integer(reader, "pid");
    profile->start_epoch_ns = read_integer(reader, "startNs");
    profile->duration_ns = read_integer(reader, "durationNs");
    reader->slot_ns = read_integer(reader, "slotNs");
    reader->is_damaged |= reader->slot_ns < 0 || profile->duration_ns < 0;
    // Narrower slots would leave gaps between the page's.
    if (!profile->slot_ns && reader->slot_ns > 0)
        profile->slot_ns = reader->slot_ns;
}

static uint32_t take_module(struct reader *reader, const int64_t *row) {
    struct profile_module module = {.name = optional(reader, STRINGS, row[0]),
                                    .path = optional(reader, STRINGS, row[1]),
                                    .build_id = optional(reader, STRINGS, row[2]),
                                    .is_system = row[3] != 0,
                                    .is_jvm = row[4] != 0,
                                    .start = (uint64_t)row[5],
                                    .end = (uint64_t)row[6],
                                    .start_offset = (uint64_t)row[7]};
    return profile_add_module(reader->profile, module);
}

static uint32_t take_function(struct reader *reader, const int64_t *row) {
    struct profile_function function = {.name = optional(reader, STRINGS, row[0]),
                                        .class_name = optional(reader, STRINGS, row[1]),
                                        .signature = optional(reader, STRINGS, row[2]),
                                        .module = optional(reader, MODULES, row[3]),
                                        .modifiers = (uint16_t)row[4],
                                        .is_mangled = row[5] != 0};
    return profile_add_function(reader->profile, function);
}

static uint32_t take_frame(struct reader *reader, const int64_t *row) {
    struct profile_frame frame = {.function = required(reader, FUNCTIONS, row[0]),
                                  .kind = optional(reader, KINDS, row[1]),
                                  .line = (uint32_t)row[2],
                                  .offset = (int32_t)row[3],
                                  .file = optional(reader, STRINGS, row[4])};
    return profile_add_frame(reader->profile, frame);
}

static uint32_t take_stack(struct reader *reader, const int64_t *row) {
    int64_t parent = (int64_t)(reader->ids[STACKS].count - (uint64_t)row[0]);
    return profile_add_stack(reader->profile, optional(reader, STACKS, parent),
                             required(reader, FRAMES, row[1]));
}

static uint32_t take_thread(struct reader *reader, const int64_t *row) {
    struct profile_thread thread = {.tid = (int32_t)row[0],
                                    .os_name = optional(reader, STRINGS, row[1]),
                                    .java_name = optional(reader, STRINGS, row[2]),
                                    .java_id = row[3]};
    return profile_add_thread(reader->profile, thread);
}

static uint32_t take_event(struct reader *reader, const int64_t *row) {
    struct profile_event event = {.name = optional(reader, STRINGS, row[0]),
                                  .unit = (uint32_t)row[1],
                                  .engine = optional(reader, STRINGS, row[2]),
                                  .interval = row[3]};
    reader->is_damaged |=
        event.unit > UNIT_EVENTS || event.interval < 0 || reader->ids[EVENTS].count > EVENT_LIMIT;
    return profile_add_event(reader->profile, event);
}

static uint32_t take_labels(struct reader *reader, const int64_t *row) {
    uint32_t parent = optional(reader, LABELS, row[0]);
    size_t count = 0;
    for (uint32_t id = parent; id; id = profile_label(reader->profile, id)->parent)
        count++;
    reader->is_damaged |= count >= LABEL_LIMIT;
    return profile_set_label(reader->profile, parent, optional(reader, STRINGS, row[1]),
                             optional(reader, STRINGS, row[2]));
}

// Its count and weight are the sums of its moments.
static uint32_t take_total(struct reader *reader, const int64_t *row) {
    reader->sum += (uint64_t)row[3];
    struct profile_sample sample = {.event = required(reader, EVENTS, row[0]),
                                    .thread = required(reader, THREADS, row[1]),
                                    .labels = optional(reader, LABELS, row[2]),
                                    .stack = required(reader, STACKS, (int64_t)reader->sum)};
    reader->profile->out_of_memory |= !VEC_PUSH(&reader->totals, sample);
    return (uint32_t)reader->totals.count;
}

static uint32_t take_moment(struct reader *reader, const int64_t *row) {
    uint32_t total = required(reader, TOTALS, row[0]);
    uint64_t slot = reader->sum += (uint64_t)row[1];
    int64_t time_ns;
    reader->is_damaged |=
        __builtin_mul_overflow(slot, reader->slot_ns, &time_ns) || slot >= PROFILE_SLOTS;
    if (reader->is_damaged)
        return 0;
    struct profile_sample sample = reader->totals.items[total - 1];
    uint64_t interval = profile_event(reader->profile, sample.event)->interval;
    sample.time_ns = time_ns;
    sample.count = row[2];
    sample.weight = (int64_t)((uint64_t)row[3] + (uint64_t)row[2] * interval);
    return profile_add_sample(reader->profile, sample);
}

static uint32_t take_counter(struct reader *reader, const int64_t *row) {
    // The profile takes no text that points into its own strings.
    AUTO_BUFFER struct buffer texts = {0};
    size_t starts[3];
    for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
        starts[i] = texts.size;
        buffer_add_text(&texts, profile_text(reader->profile, optional(reader, STRINGS, row[i])));
        buffer_add_byte(&texts, '\0');
    }
    int64_t *value = texts.failed ? NULL
                                  : profile_counter(reader->profile, texts.data + starts[0],
                                                    texts.data + starts[1], texts.data + starts[2]);
    if (value)
        *value = add_saturating(*value, row[3]);
    reader->profile->out_of_memory |= !value;
    return 0;
}

static const struct {
    const char *name;
    size_t width;
    uint32_t (*take)(struct reader *reader, const int64_t *row);
} tables[TABLE_COUNT] = {
    [MODULES] = {"modules", 8, take_module},  [FUNCTIONS] = {"functions", 6, take_function},
    [FRAMES] = {"frames", 6, take_frame},     [STACKS] = {"stacks", 2, take_stack},
    [THREADS] = {"threads", 4, take_thread},  [EVENTS] = {"events", 4, take_event},
    [LABELS] = {"labelSets", 3, take_labels}, [TOTALS] = {"totals", 6, take_total},
    [MOMENTS] = {"moments", 4, take_moment},  [COUNTERS] = {"counters", 4, take_counter},
};

static int digit_value(uint8_t digit) {
    return digit >= 'a' && digit <= 'z'   ? digit - 'a' + 26
           : digit >= 'A' && digit <= 'Z' ? digit - 'A'
           : digit >= '0' && digit <= '9' ? digit - '0' + 52
           : digit == '+'                 ? 62
           : digit == '/'                 ? 63
                                          : -1;
}

static int64_t take_number(struct cursor *digits) {
    uint64_t bits = 0;
    for (unsigned shift = 0; shift < 64; shift += 5) {
        int value = digit_value(cursor_byte(digits));
        if (value < 0)
            break;
        bits |= (uint64_t)(value & 31) << shift;
        if (value < 32)
            return (int64_t)(bits >> 1 ^ -(bits & 1));
    }
    digits->failed = true;
    return 0;
}

static bool read_table(struct reader *reader, enum table table, struct error *error) {
    struct cursor digits = member(reader, tables[table].name);
    reader->is_damaged |= cursor_byte(&digits) != '"';
    reader->sum = 0;
    add_id(reader, table, 0);
    size_t rows = 0;
    while (cursor_left(&digits) > 0 && digits.data[digits.at] != '"' && !reader->is_damaged &&
           !profile_is_damaged(reader->profile)) {
        int64_t row[WIDEST_ROW];
        for (size_t i = 0; i < tables[table].width; i++)
            row[i] = take_number(&digits);
        reader->is_damaged |= digits.failed;
        uint32_t id = tables[table].take(reader, row);
        if (table < MOMENTS)
            add_id(reader, table, id);
        rows++;
    }
    return !reader->is_damaged ||
           error_set(error, "the page's data is damaged, in row %zu of its %s", rows,
                     tables[table].name);
}

static bool read_data(struct reader *reader, struct cursor json, struct error *error) {
    if (!find_members(reader, json))
        return error_set(error, "the page's data is cut short or damaged");
    int64_t version = read_integer(reader, "version");
    if (version != HTML_DATA_VERSION)
        return error_set(
            error, "the page's data has version %" PRId64 ", and this Straddle reads version %d",
            version, HTML_DATA_VERSION);
    read_texts(reader);
    if (reader->is_damaged)
        return error_set(error, "the page's data is damaged, in its header or its texts");
    for (enum table table = MODULES; table < TABLE_COUNT; table++)
        if (!read_table(reader, table, error))
            return false;
    return true;
}

bool read_html(struct profile *profile, const char *data, size_t size, struct error *error) {
    const char *start = memmem(data, size, HTML_DATA_START, strlen(HTML_DATA_START));
    if (!start)
        return error_set(error, "this page holds no Straddle profile; of another profiler's, "
                                "convert the JFR file or the collapsed stacks");
    start += strlen(HTML_DATA_START);
    struct reader reader = {profile};
    bool is_read = read_data(&reader, cursor_of(start, size - (size_t)(start - data)), error);
    if (profile_is_damaged(profile) || reader.text.failed)
        is_read = error_set(error, "out of memory");
    for (enum table table = 0; table < TABLE_COUNT; table++)
        VEC_DEINIT(&reader.ids[table]);
    VEC_DEINIT(&reader.totals);
    buffer_deinit(&reader.text);
    return is_read;
}
