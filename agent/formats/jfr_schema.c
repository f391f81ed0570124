#include "agent/formats/jfr_schema.h"

#include <stdio.h>
#include <string.h>

#include "native/base/string_pool.h"

enum {
    PLAIN,
    POOLED, // the id of a constant
    ARRAY
};

struct field {
    const char *name;
    enum jfr_type type;
    int form;
    const char *label;
    enum jfr_type annotation; // 0 for none
    const char *annotation_value;
};

struct type {
    const char *name;
    const char *super;
    const char *label;
    const char *category;
    struct field fields[9];
};

#define EVENT "jdk.jfr.Event"
#define ANNOTATION "java.lang.annotation.Annotation"
#define START_TIME                                                                                 \
    { "startTime", JFR_LONG, PLAIN, "Start Time", JFR_TIMESTAMP, "TICKS" }

#define DURATION                                                                                   \
    { "duration", JFR_LONG, PLAIN, "Duration", JFR_TIMESPAN, "TICKS" }
#define EVENT_THREAD                                                                               \
    { "eventThread", JFR_THREAD, POOLED, "Event Thread" }
#define STACK_TRACE                                                                                \
    { "stackTrace", JFR_STACK_TRACE, POOLED, "Stack Trace" }
#define ADDRESS                                                                                    \
    { "address", JFR_LONG, PLAIN, "Address", JFR_MEMORY_ADDRESS }

// jfr-converter reads the fields of the JDK's types by position, so their order is fixed.
// clang-format off
static const struct type types[JFR_TYPE_END] = {
    [JFR_BOOLEAN] = {"boolean"},
    [JFR_FLOAT] = {"float"},
    [JFR_INT] = {"int"},
    [JFR_LONG] = {"long"},
    [JFR_STRING] = {"java.lang.String"},
    [JFR_CLASS] = {"java.lang.Class", .fields = {
        {"classLoader", JFR_CLASS_LOADER, POOLED}, {"name", JFR_SYMBOL, POOLED},
        {"package", JFR_PACKAGE, POOLED}, {"modifiers", JFR_INT}}},
    [JFR_THREAD] = {"java.lang.Thread", .fields = {
        {"osName", JFR_STRING}, {"osThreadId", JFR_LONG},
        {"javaName", JFR_STRING}, {"javaThreadId", JFR_LONG}}},
    [JFR_CLASS_LOADER] = {"jdk.types.ClassLoader", .fields = {
        {"type", JFR_CLASS, POOLED}, {"name", JFR_SYMBOL, POOLED}}},
    [JFR_FRAME_TYPE] = {"jdk.types.FrameType", .fields = {{"description", JFR_STRING}}},
    [JFR_THREAD_STATE] = {"jdk.types.ThreadState", .fields = {{"name", JFR_STRING}}},
    [JFR_STACK_TRACE] = {"jdk.types.StackTrace", .fields = {
        {"truncated", JFR_BOOLEAN}, {"frames", JFR_STACK_FRAME, ARRAY}}},
    [JFR_STACK_FRAME] = {"jdk.types.StackFrame", .fields = {
        {"method", JFR_METHOD, POOLED}, {"lineNumber", JFR_INT},
        {"bytecodeIndex", JFR_INT}, {"type", JFR_FRAME_TYPE, POOLED}}},
    [JFR_METHOD] = {"jdk.types.Method", .fields = {
        {"type", JFR_CLASS, POOLED}, {"name", JFR_SYMBOL, POOLED},
        {"descriptor", JFR_SYMBOL, POOLED}, {"modifiers", JFR_INT}, {"hidden", JFR_BOOLEAN}}},
    [JFR_PACKAGE] = {"jdk.types.Package", .fields = {{"name", JFR_SYMBOL, POOLED}}},
    [JFR_SYMBOL] = {"jdk.types.Symbol", .fields = {{"string", JFR_STRING}}},
    [JFR_LABEL_SET] = {"straddle.types.Label", .fields = {
        {"key", JFR_STRING}, {"value", JFR_STRING}, {"parent", JFR_LABEL_SET, POOLED}}},

    [JFR_LABEL] = {"jdk.jfr.Label", ANNOTATION, .fields = {{"value", JFR_STRING}}},
    [JFR_CATEGORY] = {"jdk.jfr.Category", ANNOTATION, .fields = {{"value", JFR_STRING, ARRAY}}},
    [JFR_CONTENT_TYPE] = {"jdk.jfr.ContentType", ANNOTATION},
    [JFR_TIMESTAMP] = {"jdk.jfr.Timestamp", ANNOTATION, .fields = {{"value", JFR_STRING}}},
    [JFR_PERCENTAGE] = {"jdk.jfr.Percentage", ANNOTATION},
    [JFR_TIMESPAN] = {"jdk.jfr.Timespan", ANNOTATION, .fields = {{"value", JFR_STRING}}},
    [JFR_DATA_AMOUNT] = {"jdk.jfr.DataAmount", ANNOTATION, .fields = {{"value", JFR_STRING}}},
    [JFR_MEMORY_ADDRESS] = {"jdk.jfr.MemoryAddress", ANNOTATION},

    [JFR_EXECUTION_SAMPLE] = {"jdk.ExecutionSample", EVENT, "Method Profiling Sample", "Java Virtual Machine", {
        START_TIME,
        {"sampledThread", JFR_THREAD, POOLED, "Thread"},
        {"stackTrace", JFR_STACK_TRACE, POOLED, "Stack Trace"},
        {"state", JFR_THREAD_STATE, POOLED, "Thread State"}}},
    [JFR_ACTIVE_SETTING] = {"jdk.ActiveSetting", EVENT, "Recording Setting", "Flight Recorder", {
        START_TIME,
        {"id", JFR_LONG, PLAIN, "Event Id"},
        {"name", JFR_STRING, PLAIN, "Setting Name"},
        {"value", JFR_STRING, PLAIN, "Setting Value"}}},
    [JFR_JVM_INFORMATION] = {"jdk.JVMInformation", EVENT, "JVM Information", "Java Virtual Machine", {
        START_TIME,
        {"jvmName", JFR_STRING, PLAIN, "JVM Name"},
        {"jvmVersion", JFR_STRING, PLAIN, "JVM Version"},
        {"jvmArguments", JFR_STRING, PLAIN, "JVM Command Line Arguments"},
        {"jvmFlags", JFR_STRING, PLAIN, "JVM Settings File Arguments"},
        {"javaArguments", JFR_STRING, PLAIN, "Java Application Arguments"},
        {"jvmStartTime", JFR_LONG, PLAIN, "JVM Start Time", JFR_TIMESTAMP, "MILLISECONDS_SINCE_EPOCH"},
        {"pid", JFR_LONG, PLAIN, "Process Identifier"}}},
    [JFR_NATIVE_LIBRARY] = {"jdk.NativeLibrary", EVENT, "Native Library", "Java Virtual Machine", {
        START_TIME,
        {"name", JFR_STRING, PLAIN, "Name"},
        {"baseAddress", JFR_LONG, PLAIN, "Base Address", JFR_MEMORY_ADDRESS},
        {"topAddress", JFR_LONG, PLAIN, "Top Address", JFR_MEMORY_ADDRESS},
        {"frameClass", JFR_STRING, PLAIN, "Class of its Frames"},
        {"buildId", JFR_STRING, PLAIN, "Build Id"},
        {"baseOffset", JFR_LONG, PLAIN, "Offset of the Base Address"}}},
    [JFR_RECORDING] = {"straddle.Recording", EVENT, "Recording", "Straddle", {
        START_TIME,
        {"formatVersion", JFR_INT, PLAIN, "Format Version"},
        {"agentVersion", JFR_STRING, PLAIN, "Agent Version"}}},
    [JFR_SAMPLE_QUALITY] = {"straddle.SampleQuality", EVENT, "Sample Quality", "Straddle", {
        START_TIME,
        {"reason", JFR_STRING, PLAIN, "Reason"},
        {"samples", JFR_LONG, PLAIN, "Samples"},
        {"share", JFR_FLOAT, PLAIN, "Share", JFR_PERCENTAGE}}},
    [JFR_NOTE] = {"straddle.Note", EVENT, "Note", "Straddle", {
        START_TIME,
        {"message", JFR_STRING, PLAIN, "Message"}}},
    [JFR_ALLOCATION] = {"jdk.ObjectAllocationInNewTLAB", EVENT, "Allocation in new TLAB", "Java Application", {
        START_TIME, EVENT_THREAD, STACK_TRACE,
        {"objectClass", JFR_CLASS, POOLED, "Object Class"},
        {"allocationSize", JFR_LONG, PLAIN, "Allocation Size", JFR_DATA_AMOUNT, "BYTES"},
        {"tlabSize", JFR_LONG, PLAIN, "TLAB Size", JFR_DATA_AMOUNT, "BYTES"}}},
    [JFR_MONITOR_ENTER] = {"jdk.JavaMonitorEnter", EVENT, "Java Monitor Blocked", "Java Application", {
        START_TIME, DURATION, EVENT_THREAD, STACK_TRACE,
        {"monitorClass", JFR_CLASS, POOLED, "Monitor Class"},
        {"previousOwner", JFR_THREAD, POOLED, "Previous Monitor Owner"},
        ADDRESS}},
    [JFR_THREAD_PARK] = {"jdk.ThreadPark", EVENT, "Java Thread Park", "Java Application", {
        START_TIME, DURATION, EVENT_THREAD, STACK_TRACE,
        {"parkedClass", JFR_CLASS, POOLED, "Class Parked On"},
        {"timeout", JFR_LONG, PLAIN, "Park Timeout", JFR_TIMESPAN, "NANOSECONDS"},
        {"until", JFR_LONG, PLAIN, "Park Until", JFR_TIMESTAMP, "MILLISECONDS_SINCE_EPOCH"},
        ADDRESS}},
    [JFR_MALLOC] = {"profiler.Malloc", EVENT, "malloc", "Native Memory", {
        START_TIME, EVENT_THREAD, STACK_TRACE, ADDRESS,
        {"size", JFR_LONG, PLAIN, "Size", JFR_DATA_AMOUNT, "BYTES"}}},
    [JFR_FREE] = {"profiler.Free", EVENT, "free", "Native Memory", {
        START_TIME, EVENT_THREAD, STACK_TRACE, ADDRESS}},
    [JFR_NATIVE_LOCK] = {"profiler.NativeLock", EVENT, "Native Lock", "Native Locks", {
        START_TIME, DURATION, EVENT_THREAD, STACK_TRACE, ADDRESS}},
    [JFR_EVENT] = {"straddle.Event", EVENT, "Sampled Event", "Straddle", {
        START_TIME,
        {"id", JFR_INT, PLAIN, "Id"},
        {"name", JFR_STRING, PLAIN, "Name"},
        {"unit", JFR_STRING, PLAIN, "Unit"},
        {"interval", JFR_LONG, PLAIN, "Interval"},
        {"engine", JFR_STRING, PLAIN, "Engine"},
        {"carrier", JFR_STRING, PLAIN, "Carrier"}}},
    [JFR_SAMPLE] = {"straddle.Sample", EVENT, "Sample", "Straddle", {
        START_TIME, EVENT_THREAD, STACK_TRACE,
        {"event", JFR_INT, PLAIN, "Sampled Event"},
        {"samples", JFR_LONG, PLAIN, "Samples"},
        {"weight", JFR_LONG, PLAIN, "Weight"},
        ADDRESS}},
    [JFR_LABELS] = {"straddle.Labels", EVENT, "Labels", "Straddle", {
        START_TIME, EVENT_THREAD,
        {"event", JFR_INT, PLAIN, "Sampled Event"},
        {"labels", JFR_LABEL_SET, POOLED, "Labels"}}},
    [JFR_NATIVE_METHOD] = {"straddle.NativeMethod", EVENT, "Native Method", "Straddle", {
        START_TIME,
        {"method", JFR_METHOD, POOLED, "Method"},
        {"kind", JFR_STRING, PLAIN, "Kind"},
        {"file", JFR_STRING, PLAIN, "Source File"},
        {"library", JFR_INT, PLAIN, "Library"}}},
    [JFR_COUNTER] = {"straddle.Counter", EVENT, "Counter", "Straddle", {
        START_TIME,
        {"group", JFR_STRING, PLAIN, "Group"},
        {"subject", JFR_STRING, PLAIN, "Subject"},
        {"name", JFR_STRING, PLAIN, "Name"},
        {"value", JFR_LONG, PLAIN, "Value"}}},
};
// clang-format on

static size_t field_count(const struct type *type) {
    size_t count = 0;
    while (type->fields[count].name)
        count++;
    return count;
}

// Seven bits to a byte, but all eight in a ninth.
static size_t encode_number(uint8_t bytes[9], uint64_t value) {
    size_t size = 0;
    for (; size < 8 && value >= 0x80; value >>= 7)
        bytes[size++] = (uint8_t)(value | 0x80);
    bytes[size++] = (uint8_t)value;
    return size;
}

void jfr_add_number(struct buffer *out, uint64_t value) {
    uint8_t bytes[9];
    buffer_add(out, bytes, encode_number(bytes, value));
}

static void add_string(struct buffer *out, const char *text) {
    enum {
        ABSENT = 0,
        UTF8 = 3
    };
    buffer_add_byte(out, text ? UTF8 : ABSENT);
    if (text) {
        jfr_add_number(out, strlen(text));
        buffer_add_text(out, text);
    }
}

void jfr_add_fields(struct buffer *out, enum jfr_type type, const union jfr_value *values,
                    size_t count) {
    out->failed |= count != field_count(&types[type]);
    for (size_t i = 0; i < count && !out->failed; i++) {
        const struct field *field = &types[type].fields[i];
        if (field->type == JFR_STRING) {
            add_string(out, values[i].text);
        } else if (field->type == JFR_FLOAT) {
            uint32_t bits;
            memcpy(&bits, &values[i].real, sizeof bits);
            bits = __builtin_bswap32(bits);
            buffer_add(out, &bits, sizeof bits);
        } else {
            jfr_add_number(out, field->type == JFR_INT ? (uint32_t)values[i].number
                                                       : (uint64_t)values[i].number);
        }
    }
}

size_t jfr_begin_event(struct buffer *out, enum jfr_type type) {
    size_t start = out->size;
    jfr_add_number(out, (uint64_t)jfr_type_id(type));
    return start;
}

void jfr_end_event(struct buffer *out, size_t start) {
    // The size counts its own bytes.
    size_t body = out->size - start;
    uint8_t bytes[9];
    size_t size = 1;
    while (encode_number(bytes, body + size) != size)
        size++;
    buffer_add(out, bytes, size);
    if (out->failed)
        return;
    memmove(out->data + start + size, out->data + start, body);
    memcpy(out->data + start, bytes, size);
}

void jfr_add_event(struct buffer *out, enum jfr_type type, const union jfr_value *values,
                   size_t count) {
    size_t start = jfr_begin_event(out, type);
    jfr_add_fields(out, type, values, count);
    jfr_end_event(out, start);
}

// The metadata is a tree of elements with attributes, whose texts stand in a table before it.
struct tree {
    struct string_pool texts;
    struct buffer bytes;
};

static void add_text(struct tree *tree, const char *text) {
    jfr_add_number(&tree->bytes, string_pool_add(&tree->texts, text, strlen(text)));
}

// `attributes` are pairs of a name and a value; a pair without a value is left out.
static void add_element(struct tree *tree, const char *name, const char *const (*attributes)[2],
                        size_t count, size_t children) {
    size_t present = 0;
    for (size_t i = 0; i < count; i++)
        present += attributes[i][1] != NULL;
    add_text(tree, name);
    jfr_add_number(&tree->bytes, present);
    for (size_t i = 0; i < count; i++) {
        if (attributes[i][1]) {
            add_text(tree, attributes[i][0]);
            add_text(tree, attributes[i][1]);
        }
    }
    jfr_add_number(&tree->bytes, children);
}

struct id_text {
    char text[12];
};

static struct id_text id_text(enum jfr_type type) {
    struct id_text id;
    snprintf(id.text, sizeof id.text, "%d", jfr_type_id(type));
    return id;
}

static void add_annotation(struct tree *tree, enum jfr_type type, const char *value) {
    struct id_text id = id_text(type);
    const char *const attributes[][2] = {
        {"class", id.text}, {types[type].fields[0].form == ARRAY ? "value-0" : "value", value}};
    add_element(tree, "annotation", attributes, ARRAY_LEN(attributes), 0);
}

static void add_field(struct tree *tree, const struct field *field) {
    struct id_text id = id_text(field->type);
    const char *const attributes[][2] = {{"name", field->name},
                                         {"class", id.text},
                                         {"constantPool", field->form == POOLED ? "true" : NULL},
                                         {"dimension", field->form == ARRAY ? "1" : NULL}};
    add_element(tree, "field", attributes, ARRAY_LEN(attributes),
                !!field->label + !!field->annotation);
    if (field->label)
        add_annotation(tree, JFR_LABEL, field->label);
    if (field->annotation)
        add_annotation(tree, field->annotation, field->annotation_value);
}

static void add_type(struct tree *tree, enum jfr_type number) {
    const struct type *type = &types[number];
    struct id_text id = id_text(number);
    size_t fields = field_count(type);
    // Readers show a simple type as its one value.
    bool is_simple = number == JFR_SYMBOL || number == JFR_FRAME_TYPE || number == JFR_THREAD_STATE;
    bool is_content_type = number >= JFR_TIMESTAMP && number <= JFR_MEMORY_ADDRESS;
    const char *const attributes[][2] = {{"name", type->name},
                                         {"id", id.text},
                                         {"superType", type->super},
                                         {"simpleType", is_simple ? "true" : NULL}};
    add_element(tree, "class", attributes, ARRAY_LEN(attributes),
                fields + !!type->label + !!type->category + is_content_type);
    for (size_t i = 0; i < fields; i++)
        add_field(tree, &type->fields[i]);
    if (type->label)
        add_annotation(tree, JFR_LABEL, type->label);
    if (type->category)
        add_annotation(tree, JFR_CATEGORY, type->category);
    if (is_content_type)
        add_annotation(tree, JFR_CONTENT_TYPE, NULL);
}

void jfr_add_metadata(struct buffer *out) {
    struct tree tree = {0};
    add_element(&tree, "root", NULL, 0, 2);
    add_element(&tree, "metadata", NULL, 0, JFR_TYPE_END - JFR_BOOLEAN);
    for (enum jfr_type type = JFR_BOOLEAN; type < JFR_TYPE_END; type++)
        add_type(&tree, type);
    add_element(&tree, "region", (const char *const[][2]){{"locale", "en_US"}, {"gmtOffset", "0"}},
                2, 0);

    size_t start = jfr_begin_event(out, JFR_METADATA);
    buffer_add(out, (const uint8_t[]){0, 0}, 2); // its time and duration
    // The JDK's reader keeps the types of the chunk before unless the id differs, so this one is
    // far from those of the JDK's recorder.
    jfr_add_number(out, 0x53545241);
    jfr_add_number(out, string_pool_end(&tree.texts));
    for (uint32_t id = 0; id < string_pool_end(&tree.texts); id++)
        add_string(out, string_pool_get(&tree.texts, id));
    buffer_add(out, tree.bytes.data, tree.bytes.size);
    jfr_end_event(out, start);
    out->failed |= tree.bytes.failed || tree.texts.bytes.failed;
    string_pool_deinit(&tree.texts);
    buffer_deinit(&tree.bytes);
}
