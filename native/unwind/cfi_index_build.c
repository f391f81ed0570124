#include "native/unwind/cfi_index.h"

#include <string.h>
#include <zlib.h>

#include "native/base/pages.h"

enum {
    LARGEST_SECTION = 256 << 20,
    SMALLEST_ENTRY = 12,
};

// Where a section's bytes are in its file, and how many they are once inflated.
struct packing {
    uint64_t offset;
    uint64_t stored_size;
    uint64_t size;
    bool is_deflated;
};

struct copy {
    struct memory memory; // reads nothing but the copy
    uintptr_t start;
    size_t size;
};

static bool read_copy(const struct memory *self, void *to, uintptr_t from, size_t size) {
    const struct copy *copy = (const struct copy *)self;
    size_t at = from - copy->start;
    return at <= copy->size && size <= copy->size - at && memcpy(to, (const void *)from, size);
}

// `is_gnu_style`: a .zdebug section, which starts with "ZLIB" and its size, high byte first.
static bool read_packing(const struct elf_file *file, const Elf64_Shdr *section, bool is_gnu_style,
                         struct packing *packing) {
    *packing = (struct packing){section->sh_offset, section->sh_size, section->sh_size, false};
    size_t header_size = 0;
    if (is_gnu_style) {
        uint64_t size;
        if (!elf_file_read(file, &size, section->sh_offset + 4, sizeof size))
            return false;
        packing->size = __builtin_bswap64(size);
        header_size = 4 + sizeof size;
    } else if (section->sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr header;
        if (!elf_file_read(file, &header, section->sh_offset, sizeof header) ||
            header.ch_type != ELFCOMPRESS_ZLIB)
            return false;
        packing->size = header.ch_size;
        header_size = sizeof header;
    }
    packing->is_deflated = header_size > 0;
    packing->offset += header_size;
    packing->stored_size -= header_size;
    return section->sh_type != SHT_NOBITS && section->sh_size > header_size &&
           packing->size <= LARGEST_SECTION;
}

// zlib never reads the file itself, which may be cut short under it.
static bool inflate_section(const struct elf_file *file, const struct packing *packing, void *to) {
    z_stream stream = {.next_out = to, .avail_out = (uInt)packing->size};
    int status = inflateInit(&stream);
    Bytef piece[4096];
    for (uint64_t at = 0; status == Z_OK && at < packing->stored_size; at += sizeof piece) {
        stream.next_in = piece;
        stream.avail_in = (uInt)MIN(sizeof piece, packing->stored_size - at);
        if (!elf_file_read(file, piece, packing->offset + at, stream.avail_in))
            break;
        status = inflate(&stream, Z_NO_FLUSH);
    }
    inflateEnd(&stream);
    return status == Z_STREAM_END;
}

static int compare_rows(const void *left, const void *right) {
    uintptr_t a = ((const struct cfi_index_row *)left)->start;
    uintptr_t b = ((const struct cfi_index_row *)right)->start;
    return (a > b) - (a < b);
}

static void fill_rows(struct cfi_index *index, const struct copy *copy,
                      const struct module *layout) {
    struct cfi_index_row *rows = (struct cfi_index_row *)index->rows;
    for (uintptr_t at = copy->start; at && index->count < copy->size / SMALLEST_ENTRY;
         at = eh_frame_next(&copy->memory, at)) {
        struct eh_entry entry;
        // Linkers keep the entries of functions that they drop, at address 0 or past the end.
        if (eh_frame_parse(&copy->memory, &index->source, at, &entry) && entry.code.start != 0 &&
            entry.code.start >= layout->start && entry.code.start < entry.code.end &&
            entry.code.end <= layout->end)
            rows[index->count++] = (struct cfi_index_row){entry.code.start, at};
    }
    qsort(rows, index->count, sizeof *rows, compare_rows);
}

static uintptr_t create(const struct elf_file *file, const char *name,
                        const struct module *layout) {
    Elf64_Shdr section;
    struct packing packing;
    if (!elf_file_find_named_section(file, name, &section) ||
        !read_packing(file, &section, name[1] == 'z', &packing))
        return 0;
    size_t rows_at = sizeof(struct cfi_index) + ((packing.size + 7) & ~(size_t)7);
    size_t size = rows_at + packing.size / SMALLEST_ENTRY * sizeof(struct cfi_index_row);
    struct cfi_index *index = pages_reserve(size);
    if (!index)
        return 0;
    struct copy copy = {{read_copy}, (uintptr_t)(index + 1), packing.size};
    *index = (struct cfi_index){
        .size = size,
        .source = {.debug_frame = strcmp(name, ".eh_frame") == 0 ? 0 : copy.start,
                   .displacement = section.sh_addr - copy.start},
        .rows = (uintptr_t)index + rows_at,
    };
    if (packing.is_deflated ? inflate_section(file, &packing, index + 1)
                            : elf_file_read(file, index + 1, packing.offset, packing.size))
        fill_rows(index, &copy, layout);
    if (index->count > 0)
        return (uintptr_t)index;
    pages_release(index, size);
    return 0;
}

uintptr_t cfi_index_of_eh_frame(const struct elf_file *file, const struct module *layout) {
    return create(file, ".eh_frame", layout);
}

uintptr_t cfi_index_of_debug_frame(const struct elf_file *file, const struct module *layout) {
    uintptr_t index = create(file, ".debug_frame", layout);
    return index ? index : create(file, ".zdebug_frame", layout);
}

void cfi_index_destroy(uintptr_t index) {
    if (index)
        pages_release((void *)index, ((const struct cfi_index *)index)->size);
}
