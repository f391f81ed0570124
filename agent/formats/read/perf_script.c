// The output of `perf script`. A sample is a head,
//     COMMAND [PID/]TID [[CPU]] [TIME:] [PERIOD] [EVENT:] [FRAME]
// and then, leaf first, an indented line `ADDRESS SYMBOL (LIBRARY)` for each frame.
#include "agent/formats/read/reader.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "agent/formats/read/spelling.h"
#include "native/base/clock.h"
#include "native/base/hash.h"

#define DIGITS "0123456789"
#define HEX DIGITS "abcdef"
#define BLANKS " \t"

struct word {
    const char *text;
    size_t size;
};

struct head {
    struct word command;
    struct word event;
    int32_t pid; // 0 if it is not given
    int32_t tid;
    int64_t time_ns; // -1 if it is not given
    int64_t period;
    const char *rest;
};

struct reader {
    struct profile *profile;
    struct profile_sample sample; // its event is 0 between samples
    VEC(uint32_t) frames;
    uint32_t own_frame; // from the head, which a call chain repeats
    int64_t first_ns;
    struct idmap frame_ids; // by the hash of their line
    struct idmap threads;
    struct idmap processes; // labels, by pid
};

static struct word next_word(const char *at) {
    at += strspn(at, BLANKS);
    return (struct word){at, strcspn(at, BLANKS)};
}

static struct word word_after(struct word word) {
    return next_word(word.text + word.size);
}

static bool is_number(struct word word) {
    return word.size > 0 && word.size <= 18 && strspn(word.text, DIGITS) == word.size;
}

static bool is_ids(struct word word) {
    return word.size > 0 && strspn(word.text, DIGITS "/-") == word.size &&
           isdigit((uint8_t)word.text[word.size - 1]);
}

static bool is_cpu(struct word word) {
    return word.size > 2 && word.text[0] == '[' && word.text[word.size - 1] == ']' &&
           strspn(word.text + 1, DIGITS "-") == word.size - 2;
}

static bool parse_time(struct word word, int64_t *ns) {
    size_t whole = strspn(word.text, DIGITS);
    if (whole == 0 || whole > 10 || whole + 3 > word.size || !strchr(".,", word.text[whole]) ||
        word.text[word.size - 1] != ':' ||
        strspn(word.text + whole + 1, DIGITS) != word.size - whole - 2)
        return false;
    int64_t seconds = strtoll(word.text, NULL, 10);
    *ns = MIN(seconds, INT64_MAX / NS_PER_S - 1) * NS_PER_S;
    int64_t worth = NS_PER_S;
    for (const char *at = word.text + whole + 1; *at != ':'; at++)
        *ns += (*at - '0') * (worth /= 10);
    return true;
}

// Parses what follows the command, if that is at `ids`.
static bool parse_from_ids(struct word ids, struct head *head) {
    const char *slash = memchr(ids.text, '/', ids.size);
    *head = (struct head){.time_ns = -1};
    head->pid = slash ? (int32_t)strtol(ids.text, NULL, 10) : 0;
    head->tid = (int32_t)strtol(slash ? slash + 1 : ids.text, NULL, 10);
    struct word word = word_after(ids);
    if (is_cpu(word))
        word = word_after(word);
    if (parse_time(word, &head->time_ns))
        word = word_after(word);
    struct word after = word_after(word);
    if (is_number(word) && (after.size == 0 || after.text[after.size - 1] == ':')) {
        head->period = strtoll(word.text, NULL, 10);
        word = after;
    }
    if (word.size > 1 && word.text[word.size - 1] == ':') {
        head->event = (struct word){word.text, word.size - 1};
        word = word_after(word);
    }
    head->rest = word.text;
    return head->time_ns >= 0 || head->event.size > 0 || !*head->rest;
}

// A command may hold spaces and numbers, so a head is found by its time where it has one.
static bool parse_head(const char *line, bool needs_time, struct head *head) {
    enum {
        COMMAND_LIMIT = 64
    };
    struct word first = next_word(line);
    for (struct word word = word_after(first); word.size && word.text < first.text + COMMAND_LIMIT;
         word = word_after(word)) {
        if (!is_ids(word) || !parse_from_ids(word, head) || (needs_time && head->time_ns < 0))
            continue;
        head->command = (struct word){first.text, (size_t)(word.text - first.text)};
        while (strchr(BLANKS, first.text[head->command.size - 1]))
            head->command.size--;
        return true;
    }
    return false;
}

static bool is_frame(const char *line) {
    struct word address = next_word(line);
    return address.size > 0 && address.size <= 16 && strspn(address.text, HEX) == address.size;
}

bool read_is_perf_script(const char *start, size_t size) {
    enum {
        LINES = 5
    };
    AUTO_FREE char *text = strndup(start, size);
    char *rest = text;
    struct head head;
    for (int seen = 0; rest && seen < LINES;) {
        const char *line = strsep(&rest, "\r\n");
        if (strncmp(line, "# ========", 10) == 0)
            return true;
        if (*line == '#' || !next_word(line).size)
            continue;
        seen++;
        bool ends_in_count = isdigit((uint8_t)line[strlen(line) - 1]);
        if (parse_head(line, true, &head) && !(ends_in_count && strchr(line, ';')))
            return true;
        if (strchr(BLANKS, *line) && is_frame(line) && (!ends_in_count || strstr(line, "+0x")) &&
            !strchr(line, ';') && seen > 1)
            return true;
    }
    return false;
}

// A JVM's map file has `La/B;::c` or `void a.B.c(int)`.
static void respell_java(char **symbol) {
    char *name = *symbol;
    char *separator = strstr(name, ";::");
    char *parameters = strchr(name, '(');
    if (*name == 'L' && separator) {
        *separator = '.';
        memmove(separator + 1, separator + 3, strlen(separator + 3) + 1);
        *symbol = name + 1;
    } else if (parameters && memchr(name, ' ', (size_t)(parameters - name))) {
        *parameters = '\0';
        *symbol = name = strrchr(name, ' ') + 1;
        for (char *dot = strrchr(name, '.'); dot && name < dot; name++)
            if (*name == '.')
                *name = '/';
    }
}

// Cuts ` (LIBRARY)` off the end of `symbol`.
static const char *take_library(char *symbol) {
    size_t at = strlen(symbol);
    if (at == 0 || symbol[at - 1] != ')')
        return "";
    char *end = symbol + at - 1;
    for (int open = 0; at-- > 0;) {
        open += (symbol[at] == ')') - (symbol[at] == '(');
        if (open > 0)
            continue;
        if (at > 0 && symbol[at - 1] != ' ')
            return "";
        symbol[at > 0 ? at - 1 : 0] = '\0';
        *end = '\0';
        char *deleted = strstr(symbol + at + 1, " (deleted)");
        if (deleted)
            *deleted = '\0';
        return symbol + at + 1;
    }
    return "";
}

static uint32_t parse_frame(struct profile *profile, const char *line) {
    uint64_t address = strtoull(line, NULL, 16);
    AUTO_FREE char *copy = strdup(word_after(next_word(line)).text);
    if (!copy)
        return 0;
    char *symbol = copy;
    const char *path = take_library(symbol);
    char *offset = strrchr(symbol, '+');
    if (offset && strncmp(offset, "+0x", 3) == 0 && !offset[3 + strspn(offset + 3, HEX)])
        *offset = '\0';
    bool is_named = *symbol && strcmp(symbol, "[unknown]") != 0;
    bool is_jit = strstr(path, "/perf-") || strstr(path, "/jitted-");
    bool is_inlined = strcmp(path, "inlined") == 0;
    if (strncmp(path, "[kernel", 7) == 0 || address >> 48 == 0xffff)
        return spelling_plain_frame(profile, FRAME_KERNEL, is_named ? symbol : "kernel");
    uint32_t module = 0;
    if (*path && !is_jit && !is_inlined && strcmp(path, "[unknown]") != 0)
        module = spelling_module(profile, NULL, path, "", (struct profile_module){0});
    if (!is_named && !module)
        return spelling_plain_frame(profile, FRAME_MARKER, "[broken: unknown code]");
    if (is_jit) {
        respell_java(&symbol);
        struct profile_frame frame = spelling_frame(profile, symbol, 0, false);
        frame.kind = frame.kind == FRAME_NATIVE ? FRAME_STUB : frame.kind;
        return profile_add_frame(profile, frame);
    }
    AUTO_BUFFER struct buffer name = {0};
    if (is_named)
        buffer_add_text(&name, symbol);
    else
        buffer_printf(&name, "%s+0x%llx",
                      profile_text(profile, profile_module(profile, module)->name),
                      (unsigned long long)address);
    struct profile_function function = {.module = module, .is_mangled = !!strstr(symbol, "::")};
    function.name = profile_add_text(profile, buffer_text(&name));
    bool is_jvm = module && profile_module(profile, module)->is_jvm;
    enum frame_kind kind = is_inlined ? FRAME_NATIVE_INLINED : is_jvm ? FRAME_JVM : FRAME_NATIVE;
    return profile_add_frame(
        profile, (struct profile_frame){profile_add_function(profile, function), kind, 0, -1});
}

static uint32_t frame_of(struct reader *reader, const char *line) {
    uint64_t key = hash_bytes(0, line, strlen(line));
    uint32_t id = idmap_get(&reader->frame_ids, key);
    if (!id && (id = parse_frame(reader->profile, line)))
        idmap_put(&reader->frame_ids, key, id); // on failure it is merely parsed again
    return id;
}

// `-F +srcline` puts `FILE:LINE` under a frame.
static void add_source_line(struct reader *reader, const char *line) {
    struct word place = next_word(line);
    const char *colon = memrchr(place.text, ':', place.size);
    uint32_t *last = reader->frames.count ? &reader->frames.items[reader->frames.count - 1] : NULL;
    if (!colon || !last || !*last || *place.text == '?')
        return;
    struct profile_frame frame = *profile_frame(reader->profile, *last);
    frame.line = (uint32_t)strtoul(colon + 1, NULL, 10);
    frame.file =
        string_pool_add(&reader->profile->strings, place.text, (size_t)(colon - place.text));
    if (frame.line)
        *last = profile_add_frame(reader->profile, frame);
}

static void end_sample(struct reader *reader) {
    struct profile *profile = reader->profile;
    if (!reader->sample.event)
        return;
    if (reader->frames.count == 0)
        reader->sample.stack = profile_add_stack(
            profile, 0,
            reader->own_frame ? reader->own_frame
                              : spelling_plain_frame(profile, FRAME_MARKER, "[broken: no stack]"));
    while (reader->frames.count > 0)
        reader->sample.stack = profile_add_stack(profile, reader->sample.stack,
                                                 reader->frames.items[--reader->frames.count]);
    profile_add_sample(profile, reader->sample);
    reader->sample.event = 0;
}

static uint32_t event_of(struct profile *profile, const struct head *head) {
    char name[128] = PROFILE_UNKNOWN_EVENT;
    if (head->event.size)
        snprintf(name, sizeof name, "%.*s", (int)MIN(head->event.size, 127), head->event.text);
    char *modifiers = strrchr(name, ':');
    if (modifiers && !modifiers[1 + strspn(modifiers + 1, "ukhIGHpPSDW")])
        *modifiers = '\0';
    bool is_time = head->period && (!strcmp(name, "cpu-clock") || !strcmp(name, "task-clock"));
    struct profile_event event = {.unit = is_time ? UNIT_NANOSECONDS : UNIT_EVENTS,
                                  .interval = is_time ? head->period : 0};
    event.name = profile_add_text(profile, is_time ? "cpu" : name);
    event.engine = profile_add_text(profile, "perf");
    return profile_add_event(profile, event);
}

static uint32_t thread_of(struct reader *reader, const struct head *head) {
    uint32_t name =
        string_pool_add(&reader->profile->strings, head->command.text, head->command.size);
    uint64_t key = idmap_pair((uint32_t)head->tid, name);
    uint32_t id = idmap_get(&reader->threads, key);
    if (!id && (id = profile_add_thread(reader->profile, (struct profile_thread){head->tid, name})))
        reader->profile->out_of_memory |= !idmap_put(&reader->threads, key, id);
    return id;
}

static uint32_t process_of(struct reader *reader, const struct head *head) {
    struct profile *profile = reader->profile;
    uint32_t labels = idmap_get(&reader->processes, (uint32_t)head->pid);
    if (labels || head->pid <= 0)
        return labels;
    char name[96];
    snprintf(name, sizeof name, "%.*s %d", (int)head->command.size, head->command.text, head->pid);
    uint32_t key = profile_add_text(profile, "process");
    labels = profile_set_label(profile, 0, key, profile_add_text(profile, name));
    profile->out_of_memory |= labels && !idmap_put(&reader->processes, (uint32_t)head->pid, labels);
    return labels;
}

static void begin_sample(struct reader *reader, const struct head *head) {
    struct profile *profile = reader->profile;
    end_sample(reader);
    if (strncmp(head->rest, "PERF_RECORD_", 12) == 0 ||
        (head->event.size && strncmp(head->event.text, "PERF_RECORD_", 12) == 0))
        return;
    if (reader->first_ns < 0)
        reader->first_ns = head->time_ns;
    reader->sample = (struct profile_sample){.count = 1, .weight = MAX(head->period, 1)};
    reader->sample.time_ns = head->time_ns < 0 ? 0 : MAX(head->time_ns - reader->first_ns, 0);
    reader->sample.event = event_of(profile, head);
    reader->sample.thread = thread_of(reader, head);
    reader->sample.labels = process_of(reader, head);
    reader->own_frame = is_frame(head->rest) ? frame_of(reader, head->rest) : 0;
    profile->duration_ns = MAX(profile->duration_ns, reader->sample.time_ns);
}

static bool read_line(struct reader *reader, const struct input *input, const char *line,
                      struct error *error) {
    struct head head;
    bool is_indented = *line == ' ' || *line == '\t';
    // A blank line ends nothing: some editors put one after every line.
    if (!*line || *line == '#')
        return true;
    bool is_head = *line != '\t' && parse_head(line, true, &head);
    if (!is_head && reader->sample.event && is_frame(line) && (is_indented || strstr(line, " ("))) {
        if (reader->frames.count == READ_DEPTH_LIMIT)
            return input_bad_line(input, line, "more than 131072 frames, the limit", error);
        reader->profile->out_of_memory |= !VEC_PUSH(&reader->frames, frame_of(reader, line));
    } else if (is_head || (!is_indented && parse_head(line, false, &head))) {
        begin_sample(reader, &head);
    } else if (is_indented && reader->frames.count > 0 && strpbrk(line, ":[")) {
        add_source_line(reader, line);
    } else {
        return input_bad_line(input, line, "expected a sample or a frame of `perf script`", error);
    }
    if (reader->profile->events.count > READ_EVENT_LIMIT)
        return input_bad_line(input, line, "more than 1024 events, the limit", error);
    return read_check_memory(reader->profile, error);
}

bool read_perf_script(struct profile *profile, struct input *input, struct error *error) {
    struct reader reader = {.profile = profile, .first_ns = -1};
    bool is_read = true;
    for (const char *line; is_read && (line = input_line(input));)
        is_read = read_line(&reader, input, line, error);
    if (!input->is_cut_short) // or else its callers may be missing
        end_sample(&reader);
    VEC_DEINIT(&reader.frames);
    idmap_deinit(&reader.frame_ids);
    idmap_deinit(&reader.threads);
    idmap_deinit(&reader.processes);
    return is_read;
}
