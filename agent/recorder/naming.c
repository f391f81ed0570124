#include "agent/recorder/naming.h"

#include <string.h>

#include "agent/recorder/raw_frame.h"
#include "native/base/log.h"
#include "native/base/stack_table.h"
#include "native/symbols/demangle.h"

static uint32_t plain_frame(struct profile *profile, enum frame_kind kind, const char *name) {
    uint32_t function = profile_add_function(
        profile, (struct profile_function){.name = profile_add_text(profile, name)});
    return profile_add_frame(
        profile, (struct profile_frame){.function = function, .kind = kind, .offset = -1});
}

static uint32_t java_frame(struct naming *naming, struct java_frame java) {
    static const enum frame_kind kinds[] = {[TIER_INTERPRETED] = FRAME_INTERPRETED,
                                            [TIER_C1] = FRAME_C1,
                                            [TIER_C2] = FRAME_C2,
                                            [TIER_INLINED] = FRAME_INLINED,
                                            [TIER_UNKNOWN] = FRAME_JAVA,
                                            [TIER_STUB] = FRAME_STUB};
    struct profile *profile = naming->profile;
    const struct method_record *record = record_table_data(naming->methods, java.method);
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

static uint32_t module_of(struct naming *naming, uint32_t image_id,
                          const struct symbol_result *symbol) {
    uint32_t id = idmap_get(&naming->module_ids, image_id);
    if (id)
        return id;
    struct profile *profile = naming->profile;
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
            .start = is_loaded ? symbol->bias + image->layout.start : 0,
            .end = is_loaded ? symbol->bias + image->layout.end : 0,
        });
    idmap_put(&naming->module_ids, image_id, id);
    return id;
}

static uint32_t native_frame(struct naming *naming, uint32_t image, uint64_t offset) {
    struct profile *profile = naming->profile;
    struct symbol_result symbol;
    if (!symbolizer_name(naming->symbolizer, image, offset, &symbol))
        return 0;
    if (symbol.stale_debug_file) {
        AUTO_BUFFER struct buffer note = {0};
        buffer_printf(&note, "%s is not used, because it is from another build than %s",
                      symbol.stale_debug_file, symbol.image->path);
        if (profile_add_note(profile, buffer_text(&note)))
            log_write(LOG_WARN, "%s", buffer_text(&note));
    }
    bool is_jvm = strcmp(symbol.image->name, "libjvm.so") == 0 ||
                  strcmp(symbol.image->name, "libjli.so") == 0;
    struct profile_function function = {.name = profile_add_text(profile, symbol.name),
                                        .module = module_of(naming, image, &symbol),
                                        .is_mangled = symbol.is_mangled};
    return profile_add_frame(profile,
                             (struct profile_frame){profile_add_function(profile, function),
                                                    is_jvm ? FRAME_JVM : FRAME_NATIVE, 0,
                                                    offset <= INT32_MAX ? (int32_t)offset : -1});
}

static uint32_t kernel_frame(struct naming *naming, uint64_t address) {
    if (!naming->has_kernel_symbols)
        kernel_symbols_init(&naming->kernel_symbols, "/proc/kallsyms");
    naming->has_kernel_symbols = true;
    if (naming->kernel_symbols.symbols.count == 0)
        profile_add_note(naming->profile, "kernel frames have no names, because /proc/kallsyms "
                                          "hides its addresses; see kernel.kptr_restrict");
    const char *symbol = kernel_symbols_find(&naming->kernel_symbols, address);
    AUTO_BUFFER struct buffer name = {0};
    demangle_add(&name, symbol ? symbol : "kernel");
    return plain_frame(naming->profile, FRAME_KERNEL, buffer_text(&name));
}

static uint32_t name_frame(struct naming *naming, uint64_t raw) {
    static const char *const markers[] = {
#define X(name, marker) marker,
        GAPS(X)
#undef X
    };
    switch (raw_frame_kind(raw)) {
    case RAW_NATIVE:
        return native_frame(naming, raw_frame_image(raw), raw_frame_offset(raw));
    case RAW_JAVA:
        return java_frame(naming, raw_frame_java(raw));
    case RAW_GAP:
        return plain_frame(naming->profile, FRAME_MARKER, markers[raw_frame_gap(raw)]);
    default:
        return kernel_frame(naming, raw);
    }
}

static uint32_t frame_of(struct naming *naming, uint64_t raw) {
    uint32_t id = idmap_get(&naming->frame_ids, raw);
    if (!id && (id = name_frame(naming, raw)))
        idmap_put(&naming->frame_ids, raw, id); // on failure it is merely named again
    return id;
}

static uint32_t stack_of(struct naming *naming, uint32_t stored) {
    // Down to the first piece that has been named before, and then up again.
    uint32_t stack = 0;
    naming->pieces.count = 0;
    for (; stored && !(stack = idmap_get(&naming->stack_ids, stored));
         stored = stack_table_piece(naming->stacks, stored)->parent)
        if (!VEC_PUSH(&naming->pieces, stored))
            return 0;
    while (naming->pieces.count > 0) {
        stored = naming->pieces.items[--naming->pieces.count];
        const struct stack_piece *piece = stack_table_piece(naming->stacks, stored);
        for (uint32_t i = 0; i < piece->count; i++)
            if (!(stack = profile_add_stack(naming->profile, stack,
                                            frame_of(naming, piece->frames[i]))))
                return 0;
        idmap_put(&naming->stack_ids, stored, stack);
    }
    return stack;
}

uint32_t naming_stack(struct naming *naming, uint32_t stored) {
    uint32_t stack = stack_of(naming, stored & ~STACK_CUT);
    if (stored & STACK_CUT)
        stack = profile_add_stack(naming->profile, stack,
                                  frame_of(naming, raw_frame_of_gap(GAP_TABLE_FULL)));
    return stack;
}

void naming_deinit(struct naming *naming) {
    idmap_deinit(&naming->stack_ids);
    idmap_deinit(&naming->frame_ids);
    idmap_deinit(&naming->module_ids);
    VEC_DEINIT(&naming->pieces);
    kernel_symbols_deinit(&naming->kernel_symbols);
}
