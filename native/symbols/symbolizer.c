#include "native/symbols/symbolizer.h"

#include <string.h>

#include "native/base/clock.h"
#include "native/symbols/helper_client.h"
#include "native/symbols/helper_protocol.h"
#include "native/symbols/image_names.h"

// Made when the image is first sampled.
struct known_image {
    struct image_names names;
    struct helper_subject subject; // without flags if the helper has nothing to add
    bool has_read_names;           // since its file's pages were last given back
};

struct indexed_offset {
    uint64_t offset;
    size_t index;
};

// A call of symbolizer_name_all.
struct plain_call {
    uint64_t first_question;
    const struct indexed_offset *asked;
    symbolizer_found *found;
    void *argument;
    bool failed;
};

struct symbolizer {
    struct image_source source;
    struct symbolizer_options options;
    struct symbolizer_listener listener;
    // The second asks debuginfod, so that a slow server keeps no local file waiting.
    struct helper_client *helpers[2];
    uint64_t question_count;
    VEC(struct known_image *) images; // by id
    struct plain_call *call;          // in progress, or NULL
    int64_t drop_ns;                  // no pages are given back before this

    struct buffer name;
    VEC(struct source_frame) frames;
};

static void note(void *self, const char *text) {
    const struct symbolizer_listener *listener = &((struct symbolizer *)self)->listener;
    if (listener->note)
        listener->note(listener->self, text);
}

static struct helper_subject choose_subject(const struct image_names *names, bool wants_dwarf) {
    const struct elf_file *file = &names->source.file;
    struct helper_subject subject = {.image = names->source.image};
    if (wants_dwarf && (debug_file_has_dwarf(file) || debug_file_has_dwarf(&names->debug_file))) {
        subject.file = debug_file_has_dwarf(file) ? file : &names->debug_file;
        subject.flags = HELPER_READ_DWARF;
        return subject;
    }
    if (wants_dwarf && subject.image->build_id.size > 0 && debug_file_has_servers())
        subject.flags |= HELPER_ASK_SERVERS;
    if (names->has_only_exports && debug_file_has_section(file, ".gnu_debugdata")) {
        subject.file = file;
        subject.flags |= HELPER_READ_MINI_DEBUG_INFO;
    }
    return subject;
}

static struct known_image *get_image(struct symbolizer *symbolizer, uint32_t id) {
    if (!VEC_RESERVE(&symbolizer->images, id + 1))
        return NULL;
    struct known_image **slot = &symbolizer->images.items[id];
    if (*slot || !(*slot = calloc(1, sizeof **slot)))
        return *slot;
    struct known_image *known = *slot;
    const struct symbolizer_options *options = &symbolizer->options;
    struct source_image source = symbolizer->source.get(symbolizer->source.self, id);
    bool is_spared = false;
    for (const char *const *name = options->spared_images; name && *name; name++)
        is_spared |= strcmp(source.image->name, *name) == 0;
    bool wants_dwarf = !options->has_no_helper && !is_spared;
    AUTO_BUFFER struct buffer stale = {0};
    image_names_init(&known->names, &source, &options->folders, wants_dwarf, &stale);
    if (known->names.debug_file.data && symbolizer->source.found_debug_file)
        symbolizer->source.found_debug_file(symbolizer->source.self, id, &known->names.debug_file);
    if (stale.size > 0) {
        buffer_printf(&stale,
                      " is not used, because it is from another build than %s, or is cut short",
                      source.image->path);
        note(symbolizer, buffer_text(&stale));
    }
    if (!options->has_no_helper)
        known->subject = choose_subject(&known->names, wants_dwarf);
    if (known->subject.flags && options->keeps_mangled_names)
        known->subject.flags |= HELPER_KEEP_MANGLED_NAMES;
    return known;
}

// Joins the symbol table's name and the helper's frames, of which there may be none.
static bool make_result(struct symbolizer *symbolizer, const struct known_image *known,
                        uint64_t offset, const struct source_frame *frames, size_t count,
                        struct symbol_result *result) {
    const struct image_names *names = &known->names;
    symbolizer->name.size = 0;
    enum name_origin origin =
        image_names_add(names, offset, symbolizer->options.keeps_mangled_names, &symbolizer->name);
    if (!VEC_RESERVE(&symbolizer->frames, MAX(count, 1)))
        return false;
    struct source_frame *joined = symbolizer->frames.items;
    joined[0] = (struct source_frame){.name = "", .file = ""};
    if (count > 0)
        memcpy(joined, frames, count * sizeof *frames);
    // The symbol comes first, so that a function has one name with and without debug info.
    if (origin != NAME_MADE_UP || !*joined[0].name) {
        joined[0].name = buffer_text(&symbolizer->name);
        joined[0].is_mangled = origin == NAME_OF_MANGLED_SYMBOL;
    }
    *result =
        (struct symbol_result){names->source.image, names->source.bias, joined, MAX(count, 1)};
    result->has_symbol = origin != NAME_MADE_UP;
    result->is_stripped =
        origin == NAME_MADE_UP && names->has_only_exports && !known->subject.flags;
    return !symbolizer->name.failed;
}

bool symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint64_t offset,
                     struct symbol_result *result) {
    struct known_image *known = get_image(symbolizer, image);
    if (known)
        known->has_read_names = true;
    return known && make_result(symbolizer, known, offset, NULL, 0, result);
}

static struct helper_subject subject_of(void *self, uint32_t image) {
    const struct symbolizer *symbolizer = self;
    const struct known_image *known = symbolizer->images.items[image];
    const struct image_source *source = &symbolizer->source;
    return known ? known->subject : (struct helper_subject){source->get(source->self, image).image};
}

static void take_answer(void *self, const struct helper_question *question,
                        const struct source_frame *frames, size_t count) {
    struct symbolizer *symbolizer = self;
    const struct known_image *known = symbolizer->images.items[question->image];
    if (!known)
        return;
    const struct image_names *names = &known->names;
    if (known->subject.file == &names->source.file && !image_names_has_file(names))
        count = 0; // the helper may have read what overwrote it
    struct plain_call *call = symbolizer->call;
    const struct symbolizer_listener *listener = &symbolizer->listener;
    struct symbol_result result;
    if (call && question->number >= call->first_question) {
        if (make_result(symbolizer, known, question->offset, frames, count, &result))
            call->found(call->argument, call->asked[question->number - call->first_question].index,
                        &result);
        else
            call->failed = true;
    } else if (count > 0 && listener->answer &&
               make_result(symbolizer, known, question->offset, frames, count, &result)) {
        listener->answer(listener->self, question->image, question->offset, &result);
    }
}

static struct helper_client *helper_for(const struct symbolizer *symbolizer,
                                        const struct known_image *known) {
    return symbolizer->helpers[known->subject.flags & HELPER_ASK_SERVERS ? 1 : 0];
}

static bool ask(struct symbolizer *symbolizer, uint32_t image, uint64_t offset) {
    const struct known_image *known = get_image(symbolizer, image);
    struct helper_question question = {symbolizer->question_count, offset, image};
    if (!known || !known->subject.flags ||
        !helper_client_ask(helper_for(symbolizer, known), question))
        return false;
    symbolizer->question_count++;
    return true;
}

void symbolizer_ask(struct symbolizer *symbolizer, uint32_t image, uint64_t offset) {
    ask(symbolizer, image, offset);
}

// To read a name maps the pages around it too, so that soon all of a table would be resident.
static void drop_pages(struct symbolizer *symbolizer, int64_t now_ns) {
    for (size_t id = 0; id < symbolizer->images.capacity; id++) {
        struct known_image *known = symbolizer->images.items[id];
        if (!known || !known->has_read_names)
            continue;
        elf_file_drop_pages(&known->names.source.file);
        elf_file_drop_pages(&known->names.debug_file);
        known->has_read_names = false;
        symbolizer->drop_ns = now_ns + NS_PER_S;
    }
}

void symbolizer_exchange(struct symbolizer *symbolizer, int64_t wait_ns) {
    int64_t start_ns = clock_ns(CLOCK_MONOTONIC);
    if (start_ns >= symbolizer->drop_ns)
        drop_pages(symbolizer, start_ns);
    helper_client_exchange(symbolizer->helpers[1], 0);
    helper_client_exchange(symbolizer->helpers[0], wait_ns);
    if (wait_ns > 0)
        helper_client_exchange(symbolizer->helpers[1],
                               wait_ns - (clock_ns(CLOCK_MONOTONIC) - start_ns));
}

uint64_t symbolizer_questions(const struct symbolizer *symbolizer) {
    return symbolizer->question_count;
}

uint64_t symbolizer_settled(const struct symbolizer *symbolizer) {
    uint64_t settled = symbolizer->question_count;
    for (size_t i = 0; i < ARRAY_LEN(symbolizer->helpers); i++)
        settled = MIN(settled, helper_client_first_open(symbolizer->helpers[i]));
    return settled;
}

static int compare_offsets(const void *left, const void *right) {
    uint64_t a = ((const struct indexed_offset *)left)->offset;
    uint64_t b = ((const struct indexed_offset *)right)->offset;
    return (a > b) - (a < b);
}

bool symbolizer_name_all(struct symbolizer *symbolizer, uint32_t image, const uint64_t *offsets,
                         size_t count, symbolizer_found *found, void *argument) {
    // In order, so that each batch meets few units.
    AUTO_FREE struct indexed_offset *sorted = calloc(count + 1, sizeof *sorted);
    if (!sorted)
        return false;
    for (size_t i = 0; i < count; i++)
        sorted[i] = (struct indexed_offset){offsets[i], i};
    qsort(sorted, count, sizeof *sorted, compare_offsets);

    struct plain_call call = {symbolizer_questions(symbolizer), sorted, found, argument};
    size_t asked = 0;
    for (size_t i = 0; i < count; i++) {
        struct symbol_result result;
        if (ask(symbolizer, image, sorted[i].offset))
            sorted[asked++] = sorted[i];
        else if (symbolizer_name(symbolizer, image, sorted[i].offset, &result))
            found(argument, sorted[i].index, &result);
        else
            call.failed = true;
    }
    symbolizer->call = &call;
    while (symbolizer_settled(symbolizer) < symbolizer_questions(symbolizer))
        symbolizer_exchange(symbolizer, NS_PER_S);
    symbolizer->call = NULL;
    return !call.failed;
}

void symbolizer_forget(struct symbolizer *symbolizer, uint32_t image) {
    struct known_image *known =
        image < symbolizer->images.capacity ? symbolizer->images.items[image] : NULL;
    if (!known)
        return;
    helper_client_forget(helper_for(symbolizer, known), image);
    image_names_deinit(&known->names);
    free(known);
    symbolizer->images.items[image] = NULL;
}

struct symbolizer *symbolizer_create(struct image_source source,
                                     const struct symbolizer_options *options,
                                     const struct symbolizer_listener *listener) {
    struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (!symbolizer)
        return NULL;
    *symbolizer = (struct symbolizer){source, *options, *listener};
    for (size_t i = 0; i < ARRAY_LEN(symbolizer->helpers); i++)
        symbolizer->helpers[i] = helper_client_create(
            &(struct helper_client_owner){symbolizer, subject_of, take_answer, note},
            options->memory_limit ? options->memory_limit : SYMBOLIZER_DEFAULT_MEMORY,
            &symbolizer->options.folders);
    if (symbolizer->helpers[0] && symbolizer->helpers[1])
        return symbolizer;
    symbolizer_destroy(symbolizer);
    return NULL;
}

void symbolizer_destroy(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    for (uint32_t id = 0; id < symbolizer->images.capacity; id++)
        symbolizer_forget(symbolizer, id);
    for (size_t i = 0; i < ARRAY_LEN(symbolizer->helpers); i++)
        helper_client_destroy(symbolizer->helpers[i]);
    VEC_DEINIT(&symbolizer->images);
    VEC_DEINIT(&symbolizer->frames);
    buffer_deinit(&symbolizer->name);
    free(symbolizer);
}
