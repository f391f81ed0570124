#include "agent/formats/read/jfr_types.h"

#include <string.h>

enum {
    NESTING_LIMIT = 16,
    CLASS_LIMIT = 1 << 16
};

void jfr_types_deinit(struct jfr_types *types) {
    VEC_EACH (class, &types->classes) {
        VEC_DEINIT(&class->fields);
        VEC_DEINIT(&class->low_constants);
        idmap_deinit(&class->constants);
    }
    VEC_DEINIT(&types->classes);
    idmap_deinit(&types->ids);
    string_pool_deinit(&types->texts);
    *types = (struct jfr_types){0};
}

struct jfr_class *jfr_types_by_name(const struct jfr_types *types, const char *name) {
    VEC_EACH (class, &types->classes)
        if (strcmp(string_pool_get(&types->texts, class->name), name) == 0)
            return class;
    return NULL;
}

// Surrogates come out as the JVM's modified UTF-8, which string pools mend.
static void add_char(struct buffer *out, uint16_t code) {
    if (code >= 0x800)
        buffer_add_byte(out, 0xe0 | code >> 12);
    if (code >= 0x80)
        buffer_add_byte(out, code >= 0x800 ? 0x80 | (code >> 6 & 0x3f) : 0xc0 | code >> 6);
    buffer_add_byte(out, code >= 0x80 ? 0x80 | (code & 0x3f) : code);
}

bool jfr_read_string(struct cursor *cursor, struct buffer *out, uint64_t *id) {
    enum {
        EMPTY = 1,
        CONSTANT,
        UTF8,
        CHARS,
        LATIN1
    };
    uint8_t encoding = cursor_byte(cursor);
    cursor->failed |= encoding > LATIN1;
    if (encoding <= EMPTY || cursor->failed)
        return false;
    uint64_t size = *id = jfr_read_number(cursor);
    if (encoding == UTF8) {
        const uint8_t *bytes = cursor_take(cursor, size);
        if (bytes && out)
            buffer_add(out, bytes, size);
    } else if (encoding != CONSTANT) {
        for (; size > 0 && !cursor->failed; size--) {
            uint64_t code = encoding == CHARS ? jfr_read_number(cursor) : cursor_byte(cursor);
            if (out)
                add_char(out, (uint16_t)code);
        }
    }
    return encoding == CONSTANT;
}

// NOLINTBEGIN(misc-no-recursion): types nest, up to NESTING_LIMIT
static int64_t read_field(struct cursor *cursor, const struct jfr_field *field, int depth);

// Every value takes a byte at least, so the work is bounded by the input.
static int64_t read_value(struct cursor *cursor, const struct jfr_class *class, int depth) {
    int64_t offset = (int64_t)cursor->at;
    switch (class->encoding) {
    case ENCODING_LONG:
        return (int64_t)jfr_read_number(cursor);
    case ENCODING_INT:
        return (int32_t)jfr_read_number(cursor);
    case ENCODING_SHORT:
        return (int16_t)jfr_read_number(cursor);
    case ENCODING_BYTE:
        return cursor_byte(cursor);
    case ENCODING_FLOAT:
    case ENCODING_DOUBLE:
        cursor_take(cursor, class->encoding == ENCODING_FLOAT ? 4 : 8);
        return 0;
    case ENCODING_STRING:
        jfr_read_string(cursor, NULL, &(uint64_t){0});
        return offset;
    default:
        cursor->failed |= depth > NESTING_LIMIT || class->fields.count == 0;
        for (size_t i = 0; i < class->fields.count && !cursor->failed; i++) {
            if (class->fields.items[i].is_number)
                jfr_read_number(cursor);
            else
                read_field(cursor, &class->fields.items[i], depth + 1);
        }
        return offset;
    }
}

static int64_t read_field(struct cursor *cursor, const struct jfr_field *field, int depth) {
    if (!field->is_array)
        return field->is_pooled ? (int64_t)jfr_read_number(cursor)
                                : read_value(cursor, field->class, depth);
    int64_t offset = (int64_t)cursor->at;
    for (uint64_t count = jfr_read_number(cursor); count > 0 && !cursor->failed; count--) {
        if (field->is_pooled)
            jfr_read_number(cursor);
        else
            read_value(cursor, field->class, depth);
    }
    return offset;
}
// NOLINTEND(misc-no-recursion)

int64_t jfr_read_field(struct cursor *cursor, const struct jfr_field *field) {
    return read_field(cursor, field, 0);
}

void jfr_read_record(struct cursor *cursor, const struct jfr_class *class,
                     struct jfr_record *record) {
    record->class = class;
    if (class->fields.count == 0)
        read_value(cursor, class, 0);
    for (size_t i = 0; i < class->fields.count; i++) {
        const struct jfr_field *field = &class->fields.items[i];
        record->values[field->slot] = field->is_number ? (int64_t)jfr_read_number(cursor)
                                      : cursor->failed ? 0
                                                       : read_field(cursor, field, 0);
    }
}

// The metadata is a tree of elements with attributes, whose texts stand in a table before it.
struct tree {
    struct jfr_types *types;
    struct cursor *cursor;
    VEC(uint32_t) texts;
};

struct element {
    const char *tag;
    uint32_t name;
    uint64_t id;
    bool is_pooled;
    bool is_array;
    uint64_t children;
};

static uint32_t take_text(struct tree *tree) {
    uint64_t index = jfr_read_number(tree->cursor);
    tree->cursor->failed |= index >= tree->texts.count;
    return index < tree->texts.count ? tree->texts.items[index] : 0;
}

static struct element take_element(struct tree *tree) {
    const struct string_pool *texts = &tree->types->texts;
    struct element element = {string_pool_get(texts, take_text(tree))};
    for (uint64_t left = jfr_read_number(tree->cursor); left > 0 && !tree->cursor->failed; left--) {
        const char *key = string_pool_get(texts, take_text(tree));
        uint32_t value = take_text(tree);
        if (strcmp(key, "name") == 0)
            element.name = value;
        else if (strcmp(key, "id") == 0 || strcmp(key, "class") == 0)
            element.id = strtoull(string_pool_get(texts, value), NULL, 10);
        else if (strcmp(key, "constantPool") == 0)
            element.is_pooled = strcmp(string_pool_get(texts, value), "true") == 0;
        else if (strcmp(key, "dimension") == 0)
            element.is_array = strcmp(string_pool_get(texts, value), "0") != 0;
    }
    element.children = jfr_read_number(tree->cursor);
    return element;
}

static enum jfr_slot slot_named(const char *name) {
    static const char *const names[SLOT_COUNT][3] = {
#define X(slot, ...) [SLOT_##slot] = {__VA_ARGS__},
        JFR_SLOTS(X)
#undef X
    };
    for (int slot = 0; slot < SLOT_COUNT; slot++)
        for (size_t i = 0; i < ARRAY_LEN(names[0]) && names[slot][i]; i++)
            if (strcmp(name, names[slot][i]) == 0)
                return (enum jfr_slot)slot;
    return SLOT_NONE;
}

static enum jfr_encoding encoding_of(const char *name) {
    static const struct {
        const char *name;
        enum jfr_encoding encoding;
    } primitives[] = {{"boolean", ENCODING_BYTE},
                      {"byte", ENCODING_BYTE},
                      {"char", ENCODING_SHORT},
                      {"short", ENCODING_SHORT},
                      {"int", ENCODING_INT},
                      {"long", ENCODING_LONG},
                      {"float", ENCODING_FLOAT},
                      {"double", ENCODING_DOUBLE},
                      {"java.lang.String", ENCODING_STRING}};
    for (size_t i = 0; i < ARRAY_LEN(primitives); i++)
        if (strcmp(name, primitives[i].name) == 0)
            return primitives[i].encoding;
    return ENCODING_FIELDS;
}

static bool add_element(struct jfr_types *types, const struct element *element) {
    const char *name = string_pool_get(&types->texts, element->name);
    if (strcmp(element->tag, "class") == 0)
        return types->classes.count < CLASS_LIMIT &&
               VEC_PUSH(&types->classes, (struct jfr_class){element->name, encoding_of(name)}) &&
               idmap_put(&types->ids, element->id, (uint32_t)types->classes.count);
    if (strcmp(element->tag, "field") != 0 || types->classes.count == 0)
        return true;
    return VEC_PUSH(&types->classes.items[types->classes.count - 1].fields,
                    (struct jfr_field){element->id, NULL, slot_named(name), element->is_pooled,
                                       element->is_array});
}

static bool link_fields(struct jfr_types *types) {
    for (uint64_t id = 0; id < ARRAY_LEN(types->by_low_id); id++) {
        uint32_t number = idmap_get(&types->ids, id);
        types->by_low_id[id] = number ? &types->classes.items[number - 1] : NULL;
    }
    VEC_EACH (class, &types->classes) {
        VEC_EACH (field, &class->fields) {
            if (!(field->class = jfr_types_by_id(types, field->class_id)))
                return false;
            field->is_number =
                !field->is_array && (field->is_pooled || field->class->encoding == ENCODING_LONG);
            if (class->slots[field->slot]) // the first of a name wins
                field->slot = SLOT_NONE;
            class->slots[field->slot] = field;
        }
    }
    types->string = jfr_types_by_name(types, "java.lang.String");
    return true;
}

bool jfr_types_read(struct jfr_types *types, struct cursor *cursor) {
    for (int i = 0; i < 3; i++) // its time, duration and id
        jfr_read_number(cursor);
    struct tree tree = {types, cursor};
    AUTO_BUFFER struct buffer text = {0};
    for (uint64_t left = jfr_read_number(cursor); left > 0 && !cursor->failed; left--) {
        text.size = 0;
        jfr_read_string(cursor, &text, &(uint64_t){0});
        cursor->failed |=
            !VEC_PUSH(&tree.texts, string_pool_add(&types->texts, text.data, text.size));
    }
    // A field follows its class, so the tree can be read as a list.
    for (uint64_t left = 1; left > 0 && !cursor->failed; left--) {
        struct element element = take_element(&tree);
        cursor->failed |= element.children > cursor_left(cursor) || !add_element(types, &element);
        left += element.children;
    }
    VEC_DEINIT(&tree.texts);
    return !cursor->failed && link_fields(types);
}
