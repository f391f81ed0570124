#include "agent/samples/frame_names.h"

#include <string.h>

#include "native/base/log.h"
#include "native/symbols/demangle.h"
#include "native/symbols/kernel_symbols.h"
#include "native/symbols/symbolizer.h"

struct frame_names {
    struct profile *profile;
    const struct store *store;
    const struct record_table *methods;
    struct registry *registry;
    struct symbolizer *symbolizer;

    struct idmap frame_ids; // by raw frame; for native code, as its symbol table has it
    struct idmap chain_ids; // where the helper's answer starts in `chains`
    VEC(uint32_t) chains;   // each is a count, and then that many frames
    uint64_t questions_at_release;
    struct idmap module_ids;
    uint32_t last;
    unsigned stripped_count;
};

static uint32_t plain_frame(struct profile *profile, enum frame_kind kind, const char *name) {
    uint32_t function = profile_add_function(
        profile, (struct profile_function){.name = profile_add_text(profile, name)});
    return profile_add_frame(
        profile, (struct profile_frame){.function = function, .kind = kind, .offset = -1});
}

static uint32_t java_frame(struct frame_names *names, struct java_frame java) {
    static const enum frame_kind kinds[] = {[TIER_INTERPRETED] = FRAME_INTERPRETED,
                                            [TIER_C1] = FRAME_C1,
                                            [TIER_C2] = FRAME_C2,
                                            [TIER_INLINED] = FRAME_INLINED,
                                            [TIER_UNKNOWN] = FRAME_JAVA,
                                            [TIER_STUB] = FRAME_STUB};
    struct profile *profile = names->profile;
    const struct method_record *record = record_table_data(names->methods, java.method);
    struct profile_function function = {.modifiers = record->modifiers};
    function.class_name =
        string_pool_add(&profile->strings, method_record_class(record), record->class_size);
    function.name =
        string_pool_add(&profile->strings, method_record_name(record), record->name_size);
    function.signature =
        string_pool_add(&profile->strings, method_record_signature(record), record->signature_size);
    return profile_add_frame(
        profile, (struct profile_frame){profile_add_function(profile, function), kinds[java.tier],
                                        method_record_line(record, java.bci), java.bci});
}

static bool starts_with(const char *text, const char *start) {
    return strncmp(text, start, strlen(start)) == 0;
}

static bool is_jvm(const struct image *image) {
    return strcmp(image->name, "libjvm.so") == 0 || strcmp(image->name, "libjli.so") == 0;
}

static uint32_t module_of(struct frame_names *names, uint32_t image_id,
                          const struct symbol_result *symbol) {
    uint32_t id = idmap_get(&names->module_ids, image_id);
    if (id)
        return id;
    struct profile *profile = names->profile;
    const struct image *image = symbol->image;
    bool is_loaded = symbol->bias != UINTPTR_MAX;
    id = profile_add_module(
        profile,
        (struct profile_module){
            .name = profile_add_text(profile, image->name),
            .path = profile_add_text(profile, image->path),
            .build_id = profile_add_text(profile, elf_build_id_text(&image->build_id).text),
            .is_system =
                starts_with(image->name, "libc.so") || starts_with(image->name, "libpthread.so"),
            .is_jvm = is_jvm(image),
            .start = is_loaded ? symbol->bias + image->layout.start : 0,
            .start_offset = image->layout.start,
            .end = is_loaded ? symbol->bias + image->layout.end : 0,
        });
    idmap_put(&names->module_ids, image_id, id);
    return id;
}

static uint32_t add_native_frame(struct frame_names *names, uint32_t image, uint64_t offset,
                                 const struct symbol_result *symbol, size_t index) {
    struct profile *profile = names->profile;
    const struct source_frame *source = &symbol->frames[index];
    struct profile_function function = {.name = profile_add_text(profile, source->name),
                                        .module = module_of(names, image, symbol),
                                        .is_mangled = source->is_mangled};
    enum frame_kind outer_kind = is_jvm(symbol->image) ? FRAME_JVM : FRAME_NATIVE;
    // The offset is for naming a frame later. That of a JVM function would only split its stacks.
    bool needs_offset =
        outer_kind != FRAME_JVM || !symbol->has_symbol || symbol->count > 1 || source->line;
    return profile_add_frame(
        profile, (struct profile_frame){
                     .function = profile_add_function(profile, function),
                     .kind = index > 0 ? FRAME_NATIVE_INLINED : outer_kind,
                     .line = source->line,
                     .offset = needs_offset && offset <= INT32_MAX ? (int32_t)offset : -1,
                     .file = profile_add_text(profile, source->file),
                 });
}

// No warning, since nothing has gone wrong. That the system's libraries are stripped is no news.
static void note_stripped(struct frame_names *names, const struct image *image) {
    enum {
        NOTE_LIMIT = 4
    };
    if (names->stripped_count == NOTE_LIMIT || is_jvm(image) || starts_with(image->path, "/lib") ||
        starts_with(image->path, "/usr/lib") || starts_with(image->path, "linux-vdso"))
        return;
    AUTO_BUFFER struct buffer note = {0};
    buffer_printf(&note,
                  "the symbols of %s are stripped or out of reach, so some of its functions are "
                  "shown by offset; see debugdir",
                  image->name);
    names->stripped_count += profile_add_note(names->profile, buffer_text(&note));
}

static uint32_t native_frame(struct frame_names *names, uint32_t image, uint64_t offset) {
    struct symbol_result symbol;
    if (!symbolizer_name(names->symbolizer, image, offset, &symbol))
        return 0;
    uint32_t frame = add_native_frame(names, image, offset, &symbol, 0);
    if (symbol.is_stripped)
        note_stripped(names, symbol.image);
    symbolizer_ask(names->symbolizer, image, offset);
    return frame;
}

// Without memory, the frame merely keeps the name that it has.
static void take_answer(void *self, uint32_t image, uint64_t offset,
                        const struct symbol_result *symbol) {
    struct frame_names *names = self;
    size_t start = names->chains.count;
    if (!VEC_RESERVE(&names->chains, start + 1 + symbol->count))
        return;
    uint32_t *chain = names->chains.items + start;
    *chain++ = (uint32_t)symbol->count;
    for (size_t i = 0; i < symbol->count; i++)
        if (!(chain[i] = add_native_frame(names, image, offset, symbol, i)))
            return;
    if (idmap_put(&names->chain_ids, raw_frame_of_native(image, offset), (uint32_t)start + 1))
        names->chains.count += 1 + symbol->count;
}

static void take_note(void *self, const char *text) {
    if (profile_add_note(((struct frame_names *)self)->profile, text))
        log_write(LOG_WARN, "%s", text);
}

// Reading them takes as long as a short recording, so all recordings share them.
static struct kernel_symbols kernel_table;

void frame_names_read_kernel(struct frame_names *names) {
    static bool is_read;
    if (is_read)
        return;
    symbolizer_exchange(names->symbolizer, 0); // so that the helper works meanwhile
    kernel_symbols_init(&kernel_table, "/proc/kallsyms");
    is_read = true;
}

static uint32_t kernel_frame(struct frame_names *names, uint64_t address) {
    frame_names_read_kernel(names);
    if (kernel_table.count == 0)
        profile_add_note(names->profile, "kernel frames have no names, because /proc/kallsyms "
                                         "hides its addresses; see kernel.kptr_restrict");
    const char *symbol = kernel_symbols_find(&kernel_table, address);
    AUTO_BUFFER struct buffer name = {0};
    demangle_add(&name, symbol ? symbol : "kernel");
    return plain_frame(names->profile, FRAME_KERNEL, buffer_text(&name));
}

static uint32_t name_frame(struct frame_names *names, uint64_t raw) {
    static const char *const markers[] = {
#define X(name, marker) marker,
        GAPS(X)
#undef X
    };
    switch (raw_frame_kind(raw)) {
    case RAW_NATIVE:
        return native_frame(names, raw_frame_image(raw), raw_frame_offset(raw));
    case RAW_JAVA:
        return java_frame(names, raw_frame_java(raw));
    case RAW_GAP:
        return plain_frame(names->profile, FRAME_MARKER, markers[raw_frame_gap(raw)]);
    case RAW_DETAIL:
        return plain_frame(names->profile, FRAME_DETAIL, store_text(names->store, (uint32_t)raw));
    default:
        return kernel_frame(names, raw);
    }
}

static uint32_t frame_of(struct frame_names *names, uint64_t raw) {
    uint32_t id = idmap_get(&names->frame_ids, raw);
    if (!id && (id = name_frame(names, raw)))
        idmap_put(&names->frame_ids, raw, id); // on failure it is merely named again
    return id;
}

void frame_names_ask(struct frame_names *names, uint64_t raw) {
    // The kernel's symbols can wait until the helper has its questions.
    if (raw_frame_kind(raw) != RAW_KERNEL)
        frame_of(names, raw);
}

uint64_t frame_names_questions(const struct frame_names *names) {
    return symbolizer_questions(names->symbolizer);
}

uint64_t frame_names_settled(const struct frame_names *names) {
    return symbolizer_settled(names->symbolizer);
}

void frame_names_exchange(struct frame_names *names, int64_t wait_ns) {
    symbolizer_exchange(names->symbolizer, wait_ns);
}

size_t frame_names_get(struct frame_names *names, uint64_t raw, const uint32_t **frames) {
    uint32_t chain = idmap_get(&names->chain_ids, raw);
    if (chain) {
        *frames = names->chains.items + chain;
        return names->chains.items[chain - 1];
    }
    names->last = frame_of(names, raw);
    *frames = &names->last;
    return names->last != 0;
}

static void forget_image(void *symbolizer, uint32_t image) {
    symbolizer_forget(symbolizer, image);
}

// The registry lets go of an image some calls after its last sample. By then its questions are
// settled, since a call counts only when those before the last one are.
void frame_names_release_unloaded(struct frame_names *names) {
    if (!names->registry || frame_names_settled(names) < names->questions_at_release)
        return;
    names->questions_at_release = frame_names_questions(names);
    registry_release_unloaded(names->registry, forget_image, names->symbolizer);
}

struct frame_names *frame_names_create(struct profile *profile, const struct store *store,
                                       const struct record_table *methods,
                                       struct image_source images, struct registry *registry,
                                       const struct naming_options *options) {
    struct frame_names *names = calloc(1, sizeof *names);
    if (!names)
        return NULL;
    *names = (struct frame_names){profile, store, methods, registry};
    struct symbolizer_options chosen = naming_options_for_symbolizer(options);
    names->symbolizer = symbolizer_create(
        images, &chosen, &(struct symbolizer_listener){names, take_note, take_answer});
    if (names->symbolizer)
        return names;
    free(names);
    return NULL;
}

void frame_names_destroy(struct frame_names *names) {
    if (!names)
        return;
    symbolizer_destroy(names->symbolizer);
    idmap_deinit(&names->frame_ids);
    idmap_deinit(&names->chain_ids);
    VEC_DEINIT(&names->chains);
    idmap_deinit(&names->module_ids);
    free(names);
}
