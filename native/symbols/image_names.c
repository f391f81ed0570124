#include "native/symbols/image_names.h"

#include <inttypes.h>
#include <string.h>

#include "native/symbols/demangle.h"
#include "native/symbols/import_stub.h"
#include "native/unwind/eh_frame.h"

void image_names_init(struct image_names *names, const struct source_image *source,
                      const struct debug_folders *folders, bool wants_dwarf, struct buffer *stale) {
    *names = (struct image_names){.source = *source};
    const struct elf_file *file = &names->source.file;
    bool has_table = symbol_table_init(&names->table, file, SHT_SYMTAB);
    if (!has_table || (wants_dwarf && !debug_file_has_dwarf(file)))
        debug_file_open(&names->debug_file, source->image, file, folders, stale);
    names->is_table_in_debug_file =
        !has_table && symbol_table_init(&names->table, &names->debug_file, SHT_SYMTAB);
    names->has_only_exports = !has_table && !names->is_table_in_debug_file;
    if (names->has_only_exports)
        symbol_table_init(&names->table, file, SHT_DYNSYM);
}

void image_names_deinit(struct image_names *names) {
    symbol_table_deinit(&names->table);
    elf_file_close(&names->debug_file);
}

// Whether `memory` still shows the image at `bias`. An unloaded library's file may be overwritten.
static bool shows_image(const struct memory *memory, uintptr_t bias, const struct image *image) {
    uintptr_t stamp;
    return !image->layout.stamp_address ||
           (memory_read_word(memory, bias + image->layout.stamp_address, &stamp) &&
            stamp == image->layout.stamp);
}

bool image_names_has_file(const struct image_names *names) {
    return names->source.file.data &&
           shows_image(&names->source.file.memory, 0, names->source.image);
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
static uint64_t function_start(const struct source_image *source, uint64_t offset) {
    if ((source->file.data && find_start(&source->file.memory, 0, source->image, &offset)) ||
        find_start(NULL, source->bias, source->image, &offset))
        return offset;
    return image_indexed_start(source->image, offset);
}

static bool read_name(const struct image_names *names, const struct symbol *symbol,
                      struct buffer *raw) {
    const struct elf_file *file =
        names->is_table_in_debug_file ? &names->debug_file : &names->source.file;
    return symbol && symbol_table_name(&names->table, file, symbol, raw);
}

static const struct symbol *symbol_at(const struct image_names *names, uint64_t address) {
    const struct symbol *symbol = symbol_table_floor(&names->table, address);
    return symbol && symbol->address == address ? symbol : NULL;
}

static bool read_stub_name(const struct image_names *names, uint64_t offset, struct buffer *raw) {
    if (import_stub_target(&names->source.file, offset, raw))
        return true;
    uint64_t own = import_stub_own_target(&names->source.file, offset);
    return own && read_name(names, symbol_at(names, own), raw);
}

// Some of the vDSO's exports only jump to their bodies, which have no symbols.
static const struct symbol *vdso_export_for(const struct image_names *names, uint64_t start) {
    const struct symbol *found = NULL;
    if (strcmp(names->source.image->name, "linux-vdso.so.1") != 0)
        return NULL;
    VEC_EACH (symbol, &names->table.symbols) {
        if (!start || import_stub_jump_target(&names->source.file, symbol) != start)
            continue;
        if (found)
            return NULL;
        found = symbol;
    }
    return found;
}

enum name_origin image_names_add(const struct image_names *names, uint64_t offset,
                                 bool keeps_mangled_names, struct buffer *name) {
    bool has_file = image_names_has_file(names);
    const struct symbol *symbol = symbol_table_floor(&names->table, offset);
    bool covered = has_file && symbol && offset - symbol->address < symbol->size;
    uint64_t start = covered ? symbol->address : function_start(&names->source, offset);
    if (!symbol || symbol->address != start)
        symbol = vdso_export_for(names, start);

    AUTO_BUFFER struct buffer raw = {0};
    bool is_stub = !covered && has_file && read_stub_name(names, offset, &raw);
    if (!is_stub && !(has_file && read_name(names, symbol, &raw))) {
        buffer_printf(name, "%s+0x%" PRIx64, names->source.image->name, start);
        return NAME_MADE_UP;
    }
    bool is_mangled = false;
    if (keeps_mangled_names)
        buffer_add_text(name, buffer_text(&raw));
    else
        is_mangled = demangle_add(name, buffer_text(&raw));
    buffer_add_text(name, is_stub ? "@plt" : "");
    return is_mangled && !is_stub ? NAME_OF_MANGLED_SYMBOL : NAME_OF_PLAIN_SYMBOL;
}
