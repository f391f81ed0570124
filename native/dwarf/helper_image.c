#include "native/dwarf/helper_image.h"

#include <string.h>
#include <sys/mman.h>

#include "native/dwarf/debuginfod.h"
#include "native/dwarf/inflate.h"
#include "native/symbols/demangle.h"

// MiniDebugInfo is an ELF file, packed with xz, that has the symbols which .dynsym lacks.
static bool read_mini_debug_info(struct helper_image *image, uint64_t memory_limit) {
    CLEANUP(elf_file_close) struct elf_file file = {0};
    Elf64_Shdr section;
    AUTO_CLOSE int copy = memfd_create("straddle-debug", MFD_CLOEXEC);
    return elf_file_map(&file, image->fd) &&
           elf_file_find_named_section(&file, ".gnu_debugdata", &section) &&
           inflate_copy(image->fd, copy,
                        &(struct inflation){COMPRESSION_XZ, section.sh_offset, section.sh_size,
                                            memory_limit}) > 0 &&
           elf_file_map(&image->symbol_file, copy) &&
           symbol_table_init(&image->symbols, &image->symbol_file, SHT_SYMTAB);
}

void helper_image_init(struct helper_image *image, const struct helper_request *request, int fd,
                       struct debug_info_options options) {
    unsigned flags = request->open.flags;
    options.keeps_mangled_names = flags & HELPER_KEEP_MANGLED_NAMES;
    *image = (struct helper_image){
        .id = request->image, .keeps_mangled_names = options.keeps_mangled_names, .fd = fd};
    AUTO_BUFFER struct buffer path = {0};
    int fetched = flags & HELPER_ASK_SERVERS
                      ? debuginfod_fetch(&request->open.build_id, &path, &image->problem)
                      : -1;
    if (fetched >= 0) {
        cleanup_close(&image->fd);
        image->fd = fetched;
        elf_file_map(&image->symbol_file, fetched);
        symbol_table_init(&image->symbols, &image->symbol_file, SHT_SYMTAB);
        flags = debug_file_has_dwarf(&image->symbol_file) ? HELPER_READ_DWARF : 0;
    } else {
        buffer_add_text(&path, request->open.path);
    }
    fstat(image->fd, &image->status);
    if (flags & HELPER_READ_DWARF)
        image->info = debug_info_create(image->fd, buffer_text(&path), &options, &image->problem);
    if ((flags & HELPER_READ_MINI_DEBUG_INFO) && !read_mini_debug_info(image, options.memory_limit))
        error_set(&image->problem, "its MiniDebugInfo is damaged or too large");
}

static void drop_sources(struct helper_image *image) {
    debug_info_destroy(image->info);
    symbol_table_deinit(&image->symbols);
    elf_file_close(&image->symbol_file);
    cleanup_close(&image->fd);
    image->info = NULL;
    image->fd = -1;
}

void helper_image_deinit(struct helper_image *image) {
    drop_sources(image);
    buffer_deinit(&image->name);
    VEC_DEINIT(&image->frames);
}

size_t helper_image_find(struct helper_image *image, uint64_t offset,
                         const struct source_frame **frames) {
    size_t count = image->info ? debug_info_find(image->info, offset, frames) : 0;
    const struct symbol *symbol = symbol_table_floor(&image->symbols, offset);
    AUTO_BUFFER struct buffer raw = {0};
    if (!symbol || offset - symbol->address >= symbol->size ||
        !symbol_table_name(&image->symbols, &image->symbol_file, symbol, &raw) ||
        !VEC_RESERVE(&image->frames, MAX(count, 1)))
        return count;
    struct source_frame *outer = image->frames.items;
    *outer = (struct source_frame){.file = ""};
    if (count > 0)
        memcpy(outer, *frames, count * sizeof **frames);
    image->name.size = 0;
    if (image->keeps_mangled_names)
        buffer_add_text(&image->name, buffer_text(&raw));
    else
        outer->is_mangled = demangle_add(&image->name, buffer_text(&raw));
    outer->name = buffer_text(&image->name);
    *frames = outer;
    return MAX(count, 1);
}

bool helper_image_drop_if_changed(struct helper_image *image) {
    // Its time alone would not do: debuginfod's cache touches its files.
    struct stat now;
    if (fstat(image->fd, &now) != 0 ||
        (now.st_size == image->status.st_size &&
         (image->symbol_file.inode == now.st_ino ||
          memcmp(&now.st_mtim, &image->status.st_mtim, sizeof now.st_mtim) == 0)))
        return false;
    drop_sources(image);
    error_set(&image->problem, "its file has been overwritten");
    return true;
}

const char *helper_image_problem(const struct helper_image *image) {
    const char *problem = image->info ? debug_info_problem(image->info) : NULL;
    return problem ? problem : image->problem.message;
}
