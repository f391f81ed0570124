#include "native/symbols/symbolizer.h"

#include <inttypes.h>
#include <string.h>

#include "native/symbols/demangle.h"
#include "native/symbols/import_stub.h"
#include "native/symbols/symbol_table.h"
#include "native/unwind/eh_frame.h"

// What we have read of one image. It is loaded when the image is first sampled.
struct names {
    const struct image *image;
    uintptr_t bias;
    struct elf_file file;       // the registry's
    struct elf_file debug_file; // ours, if the table is from there
    struct symbol_table table;
};

struct symbolizer {
    struct registry *registry;
    const struct debug_folders *folders;
    VEC(struct names *) images; // by id
    struct buffer symbol;
    struct buffer name;
    struct buffer stale;
};

static struct names *names_create(struct symbolizer *symbolizer, uint32_t id) {
    struct names *names = calloc(1, sizeof *names);
    if (!names)
        return NULL;
    names->image = registry_image(symbolizer->registry, id, &names->file, &names->bias);
    if (symbol_table_init(&names->table, &names->file, SHT_SYMTAB) ||
        (debug_file_open(&names->debug_file, names->image, &names->file, symbolizer->folders,
                         &symbolizer->stale) &&
         symbol_table_init(&names->table, &names->debug_file, SHT_SYMTAB)))
        return names;
    elf_file_close(&names->debug_file);
    symbol_table_init(&names->table, &names->file, SHT_DYNSYM);
    return names;
}

static void forget_image(void *argument, uint32_t id) {
    struct symbolizer *symbolizer = argument;
    struct names *names = id < symbolizer->images.capacity ? symbolizer->images.items[id] : NULL;
    if (!names)
        return;
    symbol_table_deinit(&names->table);
    elf_file_close(&names->debug_file);
    free(names);
    symbolizer->images.items[id] = NULL;
}

// Whether `memory` still shows the image at `bias`. An unloaded library's file may be overwritten.
static bool shows_image(const struct memory *memory, uintptr_t bias, const struct image *image) {
    uintptr_t stamp;
    return memory_read_word(memory, bias + image->layout.stamp_address, &stamp) &&
           stamp == image->layout.stamp;
}

static bool find_start(const struct memory *memory, uintptr_t bias, const struct image *image,
                       uint64_t *offset) {
    struct eh_entry entry;
    uintptr_t header = image->layout.eh_frame_hdr;
    if (!header || bias == UINTPTR_MAX || !shows_image(memory, bias, image) ||
        eh_frame_find(memory, bias + header, bias + *offset, &entry) != EH_FOUND)
        return false;
    *offset = entry.code.start - bias;
    return true;
}

// The start of the function by the unwind data, or `offset` itself where there is none.
static uint64_t function_start(const struct names *names, uint64_t offset) {
    if (!names->file.data || !find_start(&names->file.memory, 0, names->image, &offset))
        find_start(NULL, names->bias, names->image, &offset);
    return offset;
}

bool symbolizer_name(struct symbolizer *symbolizer, uint32_t image, uint64_t offset,
                     struct symbol_result *result) {
    if (!VEC_RESERVE(&symbolizer->images, image + 1))
        return false;
    symbolizer->stale.size = 0;
    struct names **slot = &symbolizer->images.items[image];
    if (!*slot && !(*slot = names_create(symbolizer, image)))
        return false;
    const struct names *names = *slot;
    *result = (struct symbol_result){
        .image = names->image,
        .bias = names->bias,
        .stale_debug_file = symbolizer->stale.size ? buffer_text(&symbolizer->stale) : NULL};

    bool has_file = names->file.data && shows_image(&names->file.memory, 0, names->image);
    const struct elf_file *table_file = names->debug_file.data ? &names->debug_file : &names->file;
    const struct symbol *symbol = has_file ? symbol_table_floor(&names->table, offset) : NULL;
    bool covered = symbol && offset - symbol->address < symbol->size;
    uint64_t start = covered ? symbol->address : function_start(names, offset);

    symbolizer->name.size = 0;
    if (!covered && has_file && import_stub_target(&names->file, offset, &symbolizer->symbol)) {
        demangle_add(&symbolizer->name, buffer_text(&symbolizer->symbol));
        buffer_add_text(&symbolizer->name, "@plt");
    } else if (symbol && symbol->address == start &&
               symbol_table_name(&names->table, table_file, symbol, &symbolizer->symbol)) {
        result->is_mangled = demangle_add(&symbolizer->name, buffer_text(&symbolizer->symbol));
    } else {
        buffer_printf(&symbolizer->name, "%s+0x%" PRIx64, names->image->name, start);
    }
    result->name = buffer_text(&symbolizer->name);
    return !symbolizer->name.failed;
}

void symbolizer_release_unloaded(struct symbolizer *symbolizer) {
    registry_release_unloaded(symbolizer->registry, forget_image, symbolizer);
}

struct symbolizer *symbolizer_create(struct registry *registry,
                                     const struct debug_folders *folders) {
    struct symbolizer *symbolizer = calloc(1, sizeof *symbolizer);
    if (symbolizer)
        *symbolizer = (struct symbolizer){.registry = registry, .folders = folders};
    return symbolizer;
}

void symbolizer_destroy(struct symbolizer *symbolizer) {
    if (!symbolizer)
        return;
    for (uint32_t id = 0; id < symbolizer->images.capacity; id++)
        forget_image(symbolizer, id);
    VEC_DEINIT(&symbolizer->images);
    buffer_deinit(&symbolizer->symbol);
    buffer_deinit(&symbolizer->name);
    buffer_deinit(&symbolizer->stale);
    free(symbolizer);
}
