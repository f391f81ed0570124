// The types that a chunk of JFR declares, and the reading of values by them. Fields are found by
// name, so that every writer's layout will do.
#pragma once

#include "native/base/cursor.h"
#include "native/base/string_pool.h"

// The fields that we read, of whichever type. The second and third names are aliases.
#define JFR_SLOTS(X)                                                                               \
    X(TIME, "startTime")                                                                           \
    X(DURATION, "duration", "samplingPeriod")                                                      \
    X(THREAD, "eventThread", "sampledThread")                                                      \
    X(STACK, "stackTrace")                                                                         \
    X(STATE, "state")                                                                              \
    X(CLASS, "objectClass", "monitorClass", "parkedClass")                                         \
    X(SIZE, "allocationSize", "size")                                                              \
    X(WEIGHT, "weight", "tlabSize")                                                                \
    X(ADDRESS, "address", "baseAddress")                                                           \
    X(SAMPLES, "samples")                                                                          \
    X(EVENT, "event")                                                                              \
    X(LABELS, "labels", "parent")                                                                  \
    X(ID, "id", "pid", "javaThreadId")                                                             \
    X(NAME, "name", "jvmName", "osName")                                                           \
    X(VALUE, "value", "message", "formatVersion")                                                  \
    X(KEY, "key", "group", "javaName")                                                             \
    X(TID, "osThreadId")                                                                           \
    X(TYPE, "type")                                                                                \
    X(METHOD, "method")                                                                            \
    X(LINE, "lineNumber")                                                                          \
    X(BCI, "bytecodeIndex", "baseOffset")                                                          \
    X(DESCRIPTOR, "descriptor")                                                                    \
    X(MODIFIERS, "modifiers")                                                                      \
    X(TRUNCATED, "truncated")                                                                      \
    X(FRAMES, "frames")                                                                            \
    X(KIND, "kind", "carrier")                                                                     \
    X(FILE, "file", "frameClass")                                                                  \
    X(LIBRARY, "library")                                                                          \
    X(TOP, "topAddress")                                                                           \
    X(VERSION, "jvmVersion", "buildId")                                                            \
    X(SUBJECT, "subject", "javaArguments")                                                         \
    X(UNIT, "unit")                                                                                \
    X(INTERVAL, "interval")                                                                        \
    X(ENGINE, "engine")                                                                            \
    X(TEXT, "string", "description")

enum jfr_slot {
    SLOT_NONE,
#define X(slot, ...) SLOT_##slot,
    JFR_SLOTS(X)
#undef X
    SLOT_COUNT
};

enum jfr_encoding {
    ENCODING_FIELDS,
    ENCODING_BYTE,
    ENCODING_SHORT,
    ENCODING_INT,
    ENCODING_LONG,
    ENCODING_FLOAT,
    ENCODING_DOUBLE,
    ENCODING_STRING
};

struct jfr_field {
    uint64_t class_id;
    struct jfr_class *class;
    enum jfr_slot slot;
    bool is_pooled;
    bool is_array;
    bool is_number; // one variable-length integer
};

struct jfr_class {
    uint32_t name;
    enum jfr_encoding encoding;
    VEC(struct jfr_field) fields;
    const struct jfr_field *slots[SLOT_COUNT]; // NULL for those that it lacks

    // For the chunk and its reader:
    VEC(uint32_t) low_constants; // their numbers by id, which spares most lookups a hash
    struct idmap constants;      // those of the other ids
    uint64_t constant_count;
    uint64_t event_count;
    size_t first_event; // its offset
    int role;
};

// A zeroed one is empty.
struct jfr_types {
    struct string_pool texts;
    VEC(struct jfr_class) classes;
    struct idmap ids;
    struct jfr_class *by_low_id[512];
    struct jfr_class *string;
};

// A value is a number, a constant's id, or else the offset at which it stands.
struct jfr_record {
    const struct jfr_class *class;
    int64_t values[SLOT_COUNT];
};

// `cursor` is past the metadata event's type. Returns false if that is damaged.
bool jfr_types_read(struct jfr_types *types, struct cursor *cursor);
void jfr_types_deinit(struct jfr_types *types);

// Both give NULL if there is none.
struct jfr_class *jfr_types_by_name(const struct jfr_types *types, const char *name);
static inline struct jfr_class *jfr_types_by_id(const struct jfr_types *types, uint64_t id) {
    if (id < ARRAY_LEN(types->by_low_id))
        return types->by_low_id[id];
    uint32_t number = idmap_get(&types->ids, id);
    return number ? &types->classes.items[number - 1] : NULL;
}

// Seven bits to a byte, but all eight in a ninth.
static inline uint64_t jfr_read_number(struct cursor *cursor) {
    uint64_t value = 0;
    for (unsigned shift = 0; cursor->at < cursor->size; shift += 7) {
        uint64_t byte = cursor->data[cursor->at++];
        if (byte < 0x80 || shift == 56)
            return value | byte << shift;
        value |= (byte & 0x7f) << shift;
    }
    cursor->failed = true;
    return 0;
}

// Appends it to `out`, unless that is NULL. Returns true for one that is a constant, with its `id`.
bool jfr_read_string(struct cursor *cursor, struct buffer *out, uint64_t *id);

int64_t jfr_read_field(struct cursor *cursor, const struct jfr_field *field);
// Sets only the values that the class has.
void jfr_read_record(struct cursor *cursor, const struct jfr_class *class,
                     struct jfr_record *record);

static inline bool jfr_has(const struct jfr_record *record, enum jfr_slot slot) {
    return record->class && record->class->slots[slot];
}

// 0 if the record lacks it.
static inline int64_t jfr_value(const struct jfr_record *record, enum jfr_slot slot) {
    return jfr_has(record, slot) ? record->values[slot] : 0;
}
