#include "agent/formats/read/jfr_chunk.h"

#include <endian.h>
#include <string.h>

#include "agent/formats/jfr_schema.h"

// Offsets in a chunk's header.
enum {
    AT_VERSION = 4,
    AT_SIZE = 8,
    AT_CHECKPOINT = 16,
    AT_METADATA = 24,
    AT_START = 32,
    AT_DURATION = 40,
    AT_START_TICKS = 48,
    AT_FREQUENCY = 56,
    AT_STATE = 64,
    AT_FLAGS = 67
};

enum {
    MAGIC_SIZE = 4
};

static const char header_start[] = {'F', 'L', 'R', 0, 0, 2, 0};

static uint64_t get_word(const void *header, size_t at) {
    uint64_t word;
    memcpy(&word, (const char *)header + at, sizeof word);
    return be64toh(word);
}

static void put_word(uint8_t *header, size_t at, uint64_t word) {
    word = htobe64(word);
    memcpy(header + at, &word, sizeof word);
}

static void chunk_deinit(struct jfr_chunk *chunk) {
    jfr_types_deinit(&chunk->types);
    VEC_DEINIT(&chunk->constants);
    *chunk = (struct jfr_chunk){0};
}

void jfr_file_deinit(struct jfr_file *file) {
    chunk_deinit(&file->chunk);
}

int64_t jfr_chunk_ns(const struct jfr_chunk *chunk, int64_t ticks) {
    double ns = (double)ticks * chunk->tick_ns;
    return ns > 4e18 ? INT64_C(4000000000000000000) : ns < -4e18 ? 0 : (int64_t)ns;
}

static struct jfr_constant *find(const struct jfr_chunk *chunk, const struct jfr_class *class,
                                 uint64_t id) {
    if (!class)
        return NULL;
    uint32_t number = id < class->low_constants.capacity ? class->low_constants.items[id] : 0;
    number = number ? number : idmap_get(&class->constants, id);
    return number ? &chunk->constants.items[number - 1] : NULL;
}

struct jfr_constant *jfr_chunk_constant(const struct jfr_chunk *chunk,
                                        const struct jfr_record *record, enum jfr_slot slot) {
    const struct jfr_field *field = record->class ? record->class->slots[slot] : NULL;
    return field && field->is_pooled ? find(chunk, field->class, (uint64_t)record->values[slot])
                                     : NULL;
}

void jfr_chunk_follow(const struct jfr_chunk *chunk, const struct jfr_record *record,
                      enum jfr_slot slot, struct jfr_record *found) {
    const struct jfr_constant *constant = jfr_chunk_constant(chunk, record, slot);
    if (!constant) {
        found->class = NULL;
        return;
    }
    struct cursor cursor = jfr_chunk_at(chunk, constant->offset);
    jfr_read_record(&cursor, record->class->slots[slot]->class, found);
}

const char *jfr_chunk_text(const struct jfr_chunk *chunk, const struct jfr_record *record,
                           enum jfr_slot slot, struct buffer *out) {
    const struct jfr_field *field = record->class ? record->class->slots[slot] : NULL;
    out->size = 0;
    if (!field || field->is_array)
        return "";
    const struct jfr_class *class = field->class;
    const struct jfr_constant *constant = jfr_chunk_constant(chunk, record, slot);
    if (class->fields.count == 1 && !class->fields.items[0].is_pooled)
        class = class->fields.items[0].class;
    if (class->encoding != ENCODING_STRING || (field->is_pooled && !constant))
        return "";
    struct cursor cursor =
        jfr_chunk_at(chunk, constant ? constant->offset : (uint64_t)record->values[slot]);
    uint64_t id;
    if (jfr_read_string(&cursor, out, &id) && (constant = find(chunk, chunk->types.string, id))) {
        cursor = jfr_chunk_at(chunk, constant->offset);
        jfr_read_string(&cursor, out, &id);
    }
    return buffer_text(out);
}

// The array has at most a few dozen places for each constant of its class.
static bool add_constant(struct jfr_chunk *chunk, struct jfr_class *class, uint64_t id,
                         size_t offset) {
    if (!VEC_PUSH(&chunk->constants, (struct jfr_constant){(uint32_t)offset}))
        return false;
    uint32_t number = (uint32_t)chunk->constants.count;
    class->constant_count++;
    if (id >= 16 * class->constant_count && id >= class->low_constants.capacity)
        return idmap_put(&class->constants, id, number);
    if (!VEC_RESERVE(&class->low_constants, id + 1))
        return false;
    class->low_constants.items[id] = number;
    return true;
}

static bool read_checkpoint(struct jfr_chunk *chunk, struct cursor *body) {
    for (int i = 0; i < 3; i++) // its time, duration and distance to the one before
        jfr_read_number(body);
    cursor_byte(body);
    for (uint64_t pools = jfr_read_number(body); pools > 0 && !body->failed; pools--) {
        struct jfr_class *class = jfr_types_by_id(&chunk->types, jfr_read_number(body));
        if (!class)
            return false;
        for (uint64_t left = jfr_read_number(body); left > 0 && !body->failed; left--) {
            uint64_t id = jfr_read_number(body);
            size_t offset = body->at;
            jfr_read_field(body, &(struct jfr_field){.class = class});
            if (!body->failed && !add_constant(chunk, class, id, offset))
                return false;
        }
    }
    return !body->failed && cursor_left(body) == 0;
}

static void cut(struct jfr_chunk *chunk, size_t size) {
    chunk->is_torn |= size < chunk->size;
    chunk->size = size;
}

// A crash can leave zeros in the place of a file's end. They would complete the event that they cut
// off, with wrong values.
static void cut_zeros(struct jfr_chunk *chunk) {
    size_t end = chunk->size;
    while (end > JFR_HEADER_SIZE && chunk->data[end - 1] == 0)
        end--;
    if (end == chunk->size)
        return;
    size_t at = JFR_HEADER_SIZE;
    size_t reached = at;
    uint64_t type;
    for (struct cursor body; jfr_chunk_next_event(chunk, &at, &type, &body);)
        reached = at;
    if (reached < chunk->size)
        cut(chunk, end);
}

// The last metadata of a chunk declares all its types.
static bool read_metadata(struct jfr_chunk *chunk) {
    size_t at = chunk->is_torn ? 0 : MIN(get_word(chunk->data, AT_METADATA), chunk->size);
    uint64_t type;
    struct cursor body;
    struct cursor found = {0};
    chunk->metadata_offset = at;
    if (at >= JFR_HEADER_SIZE && jfr_chunk_next_event(chunk, &at, &type, &body) &&
        type == JFR_METADATA)
        return jfr_types_read(&chunk->types, &body);
    chunk->is_torn = true;
    at = JFR_HEADER_SIZE;
    for (size_t start = at; jfr_chunk_next_event(chunk, &at, &type, &body); start = at) {
        if (type == JFR_METADATA) {
            found = body;
            chunk->metadata_offset = start;
        }
    }
    return found.data && jfr_types_read(&chunk->types, &found);
}

// Returns where the last checkpoint or metadata ends.
static size_t read_checkpoints(struct jfr_chunk *chunk) {
    size_t at = JFR_HEADER_SIZE;
    size_t start = at;
    size_t settled = 0;
    uint64_t type;
    for (struct cursor body; jfr_chunk_next_event(chunk, &at, &type, &body); start = at) {
        struct jfr_class *class = jfr_types_by_id(&chunk->types, type);
        if (type == JFR_CHECKPOINT && !read_checkpoint(chunk, &body))
            break;
        if (type == JFR_CHECKPOINT)
            chunk->checkpoint_offset = start;
        if (type == JFR_CHECKPOINT || type == JFR_METADATA)
            settled = at;
        else if (class && class->event_count++ == 0)
            class->first_event = start;
    }
    cut(chunk, start);
    return settled;
}

// Constants follow the events that use them, so the last events of a torn chunk may lack theirs.
static void drop_loose_events(struct jfr_chunk *chunk, size_t settled) {
    size_t at = JFR_HEADER_SIZE;
    size_t start = at;
    uint64_t type;
    chunk->duration_ns = 0;
    for (struct cursor body; jfr_chunk_next_event(chunk, &at, &type, &body); start = at) {
        const struct jfr_class *class = jfr_types_by_id(&chunk->types, type);
        bool is_whole = class && type > JFR_CHECKPOINT;
        uint64_t ticks = (uint64_t)chunk->start_ticks;
        for (size_t i = 0; is_whole && i < class->fields.count; i++) {
            const struct jfr_field *field = &class->fields.items[i];
            uint64_t value = (uint64_t)jfr_read_field(&body, field);
            ticks = field->slot == SLOT_TIME ? value : ticks;
            is_whole = !body.failed && (!field->is_pooled || field->is_array || !value ||
                                        find(chunk, field->class, value));
        }
        if (start >= settled && (!is_whole || cursor_left(&body) > 0))
            break;
        int64_t ns = jfr_chunk_ns(chunk, (int64_t)(ticks - (uint64_t)chunk->start_ticks));
        chunk->duration_ns = MAX(chunk->duration_ns, ns);
    }
    cut(chunk, start);
}

static void open_chunk(struct jfr_chunk *chunk) {
    uint64_t frequency = get_word(chunk->data, AT_FREQUENCY);
    chunk->tick_ns = frequency ? 1e9 / (double)frequency : 1;
    chunk->start_epoch_ns = (int64_t)MIN(get_word(chunk->data, AT_START), INT64_MAX / 2);
    chunk->duration_ns = (int64_t)MIN(get_word(chunk->data, AT_DURATION), INT64_MAX / 4);
    chunk->start_ticks = (int64_t)get_word(chunk->data, AT_START_TICKS);
    chunk->is_unfinished = chunk->data[AT_STATE] != 0;
    cut_zeros(chunk);
    size_t size = chunk->size;
    size_t settled = read_metadata(chunk) ? read_checkpoints(chunk) : 0;
    if (settled && chunk->size < size) { // a damaged checkpoint may have left some of its constants
        jfr_types_deinit(&chunk->types);
        chunk->types = (struct jfr_types){0};
        chunk->constants.count = 0;
        settled = read_metadata(chunk) ? read_checkpoints(chunk) : 0;
    }
    if (!chunk->checkpoint_offset || chunk->metadata_offset >= settled)
        cut(chunk, 0);
    else if (chunk->is_torn)
        drop_loose_events(chunk, settled);
}

static bool take_chunk(struct input *input, struct jfr_chunk *chunk) {
    const uint8_t *header = (const uint8_t *)input_data(input);
    uint64_t size = get_word(header, AT_SIZE);
    unsigned major = header[AT_VERSION] << 8 | header[AT_VERSION + 1];
    if (major != 1 && major != 2)
        return error_set(&input->failure, "it has version %u.%u of JFR, and only 1 and 2 are read",
                         major, header[AT_VERSION + 3]);
    if (!(header[AT_FLAGS] & 1))
        return error_set(&input->failure, "its JFR has uncompressed integers, which are not read");
    // A recorder that was killed may have left any size there.
    size_t wanted = size < JFR_HEADER_SIZE ? SIZE_MAX : size;
    if (wanted > INPUT_WINDOW_LIMIT &&
        (input->plain_size > INPUT_WINDOW_LIMIT ||
         input_need(input, INPUT_WINDOW_LIMIT + 1) > INPUT_WINDOW_LIMIT))
        return error_set(&input->failure, "it has a chunk larger than 1 GiB, the limit");
    size_t available = input_need(input, MIN(wanted, INPUT_WINDOW_LIMIT) + MAGIC_SIZE);
    chunk->data = (const uint8_t *)input_data(input);
    chunk->taken = MIN(available, wanted);
    // Where files were joined, the next may start within what a torn chunk claims.
    bool ends_well =
        available == wanted || (available == wanted + MAGIC_SIZE && available > wanted &&
                                memcmp(chunk->data + wanted, header_start, MAGIC_SIZE) == 0);
    const uint8_t *next =
        ends_well ? NULL
                  : memmem(chunk->data + JFR_HEADER_SIZE, chunk->taken - JFR_HEADER_SIZE,
                           header_start, sizeof header_start);
    chunk->size = chunk->taken = next ? (size_t)(next - chunk->data) : chunk->taken;
    chunk->is_torn = chunk->size < wanted;
    open_chunk(chunk);
    return true;
}

// Drops what is no chunk: a flush that its header was never told of, say.
static bool find_header(struct jfr_file *file) {
    struct input *input = file->input;
    while (input_need(input, JFR_HEADER_SIZE) == JFR_HEADER_SIZE) {
        if (memcmp(input_data(input), header_start, MAGIC_SIZE) == 0)
            return true;
        const char *next =
            memmem(input_data(input), input_size(input), header_start, sizeof header_start);
        size_t size =
            next ? (size_t)(next - input_data(input)) : input_size(input) - sizeof header_start;
        file->lost_bytes += size;
        file->is_torn = true;
        input->at += size;
    }
    file->lost_bytes += input_size(input);
    file->is_torn |= input_size(input) > 0;
    input->at = input->bytes.size;
    return false;
}

bool jfr_file_next(struct jfr_file *file) {
    struct jfr_chunk *chunk = &file->chunk;
    do {
        file->input->at += chunk->taken;
        chunk_deinit(chunk);
        if (!find_header(file)) {
            if (file->kept_bytes == 0 && !file->input->failure.message[0])
                error_set(&file->input->failure,
                          "it is JFR, but is torn or damaged before its first names and stacks");
            return false;
        }
        if (!take_chunk(file->input, chunk))
            return false;
        file->kept_bytes += chunk->size;
        file->lost_bytes += chunk->taken - chunk->size;
        file->is_torn |= chunk->is_torn;
    } while (chunk->size == 0);
    return true;
}

void jfr_chunk_header(const struct jfr_chunk *chunk, uint8_t header[JFR_HEADER_SIZE]) {
    memcpy(header, chunk->data, JFR_HEADER_SIZE);
    header[AT_STATE] = 0;
    if (!chunk->is_torn)
        return;
    put_word(header, AT_SIZE, chunk->size);
    put_word(header, AT_CHECKPOINT, chunk->checkpoint_offset);
    put_word(header, AT_METADATA, chunk->metadata_offset);
    put_word(header, AT_DURATION, (uint64_t)chunk->duration_ns);
}
