// Collapsed stacks. They name no event, so theirs is called `samples`.
#include "agent/formats/read/reader.h"

#include <string.h>

#include "agent/formats/read/spelling.h"
#include "native/base/hash.h"

#define DIGITS "0123456789"

enum {
    FRACTION_SCALE = 1000
};

struct reader {
    struct profile *profile;
    uint32_t event;
    int64_t scale;
    struct idmap frames;  // by the hash of their text
    struct idmap threads; // the same
};

static uint32_t frame_of(struct reader *reader, const char *name, bool is_leaf) {
    uint64_t key = hash_bytes(is_leaf, name, strlen(name));
    uint32_t id = idmap_get(&reader->frames, key);
    if (!id && (id = profile_add_frame(reader->profile,
                                       spelling_frame(reader->profile, name, 0, is_leaf))))
        idmap_put(&reader->frames, key, id); // on failure it is merely spelled again
    return id;
}

// Takes a first frame `[name tid=N]` off the stack.
static uint32_t take_thread(struct reader *reader, char **stack) {
    char *text = *stack;
    size_t size = strcspn(text, ";");
    char *tid = size > 6 && *text == '[' && text[size] ? memrchr(text, '=', size) : NULL;
    bool is_thread = tid && tid >= text + 4 && memcmp(tid - 3, "tid", 3) == 0 &&
                     (tid == text + 4 || tid[-4] == ' ') && text[size - 1] == ']' &&
                     tid + strspn(tid + 1, DIGITS) + 2 == text + size && text + size - tid <= 11;
    uint64_t key = hash_bytes(0, text, is_thread ? size : 0);
    uint32_t id = idmap_get(&reader->threads, key);
    if (!id) {
        struct profile_thread thread = {0};
        if (is_thread) {
            thread.tid = (int32_t)strtol(tid + 1, NULL, 10);
            thread.os_name = string_pool_add(&reader->profile->strings, text + 1,
                                             (size_t)MAX(tid - text - 5, 0));
            reader->profile->has_thread_frames = true;
        }
        id = profile_add_thread(reader->profile, thread);
        reader->profile->out_of_memory |= id && !idmap_put(&reader->threads, key, id);
    }
    *stack += is_thread ? size + 1 : 0;
    return id;
}

static bool scale_up(struct reader *reader) {
    struct profile *profile = reader->profile;
    reader->scale = FRACTION_SCALE;
    profile_add_note(profile, "the file has counts with fractions, so all are multiplied by 1000");
    VEC_EACH (total, &profile->totals.list) {
        if (__builtin_mul_overflow(total->count, FRACTION_SCALE, &total->count))
            return false;
        total->weight = total->count;
    }
    VEC_EACH (moment, &profile->moments)
        moment->weight = moment->count *= FRACTION_SCALE;
    VEC_EACH (sample, &profile->timeline)
        sample->weight = sample->count *= FRACTION_SCALE;
    return true;
}

// Returns what is wrong with it, or NULL.
static const char *parse_count(struct reader *reader, const char *text, int64_t *count) {
    size_t whole = strspn(text, DIGITS);
    const char *fraction = text + whole + (text[whole] == '.');
    if (*text == '-' && strspn(text + 1, DIGITS) > 0)
        return "its count is negative";
    if (whole == 0 || fraction[strspn(fraction, DIGITS)])
        return whole ? "its count is not a plain number"
                     : "expected frames between ';', then a space and a count";
    if (fraction[strspn(fraction, "0")] && reader->scale == 1 && !scale_up(reader))
        return "the counts are too large to have fractions";
    *count = 0;
    for (int64_t scale = reader->scale; whole > 0 || scale > 1;) {
        int digit = whole > 0 ? *text++ : *fraction ? *fraction++ : '0';
        if (whole > 0)
            whole--;
        else
            scale /= 10;
        if (__builtin_mul_overflow(*count, 10, count) ||
            __builtin_add_overflow(*count, digit - '0', count))
            return "its count does not fit in 63 bits";
    }
    return NULL;
}

static bool read_line(struct reader *reader, const struct input *input, char *line,
                      struct error *error) {
    line += strspn(line, " \t");
    char *number = line + strlen(line);
    while (number > line && number[-1] != ' ' && number[-1] != '\t')
        number--;
    bool is_comment = *line == '#' && (strchr(" #", line[1]) || number[strspn(number, DIGITS)]);
    if (!*line || is_comment)
        return true;
    int64_t count;
    const char *cause = parse_count(reader, number, &count);
    if (cause || number == line)
        return input_bad_line(input, line, cause ? cause : "it has a count, but no stack", error);
    while (number[-1] == ' ' || number[-1] == '\t')
        number--;
    *number = '\0';

    uint32_t thread = take_thread(reader, &line);
    uint32_t stack = 0;
    size_t depth = 0;
    for (char *name; (name = strsep(&line, ";"));) {
        if (++depth > READ_DEPTH_LIMIT)
            return input_bad_line(input, name, "it has more than 131072 frames, the limit", error);
        if (*name)
            stack = profile_add_stack(reader->profile, stack, frame_of(reader, name, !line));
    }
    if (!stack && !profile_is_damaged(reader->profile))
        return input_bad_line(input, ";", "it has a count, but no stack", error);
    if (count > 0)
        profile_add_sample(reader->profile, (struct profile_sample){0, reader->event, thread, 0,
                                                                    stack, count, count});
    return read_check_memory(reader->profile, error);
}

bool read_collapsed(struct profile *profile, struct input *input, struct error *error) {
    struct profile_event event = {profile_add_text(profile, PROFILE_UNKNOWN_EVENT), UNIT_EVENTS};
    struct reader reader = {profile, profile_add_event(profile, event), 1};
    bool is_read = true;
    for (char *line; is_read && (line = input_line(input));)
        is_read = read_line(&reader, input, line, error);
    idmap_deinit(&reader.frames);
    idmap_deinit(&reader.threads);
    return is_read;
}
