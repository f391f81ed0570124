#include "native/dwarf/debug_sections.h"

#include <errno.h>
#include <fcntl.h>
#include <gelf.h>
#include <inttypes.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/statfs.h>

#include "native/base/buffer.h"
#include "native/base/vec.h"
#include "native/dwarf/inflate.h"
#include "native/symbols/debug_file.h"

enum {
    COMPRESS_ZSTD = 2, // ELFCOMPRESS_ZSTD, which older headers lack
    SMALL_COPY = 8 << 20,
    FREE_SPACE_FACTOR = 4 // so that we never fill a disk that the host needs
};

struct section {
    Elf64_Shdr header; // as in the copy
    struct inflation source;
};

struct plan {
    VEC(struct section) sections;
    struct buffer names;
    uint64_t size;
    bool has_compressed;
};

static void plan_deinit(struct plan *plan) {
    VEC_DEINIT(&plan->sections);
    buffer_deinit(&plan->names);
}

static bool read_source(int fd, const Elf64_Shdr *header, bool is_gnu, struct inflation *source) {
    *source =
        (struct inflation){COMPRESSION_NONE, header->sh_offset, header->sh_size, header->sh_size};
    size_t skipped = 0;
    if (header->sh_flags & SHF_COMPRESSED) {
        Elf64_Chdr prefix;
        skipped = sizeof prefix;
        if (pread(fd, &prefix, skipped, (off_t)header->sh_offset) != (ssize_t)skipped)
            return false;
        source->compression = prefix.ch_type == COMPRESS_ZSTD ? COMPRESSION_ZSTD : COMPRESSION_ZLIB;
        source->inflated_limit = prefix.ch_size;
    } else if (is_gnu) {
        uint64_t size; // big-endian, after "ZLIB"
        skipped = 4 + sizeof size;
        if (pread(fd, &size, sizeof size, (off_t)header->sh_offset + 4) != sizeof size)
            return false;
        source->compression = COMPRESSION_ZLIB;
        source->inflated_limit = __builtin_bswap64(size);
    }
    source->offset += skipped;
    source->size -= skipped;
    return header->sh_size >= skipped && source->inflated_limit < UINT64_C(1) << 40;
}

static bool make_plan(struct plan *plan, Elf *elf, int fd) {
    size_t names;
    if (elf_getshdrstrndx(elf, &names) != 0)
        return false;
    buffer_add_byte(&plan->names, '\0');
    for (Elf_Scn *each = NULL; (each = elf_nextscn(elf, each));) {
        struct section section = {0};
        Elf64_Shdr *header = gelf_getshdr(each, &section.header);
        const char *name = header ? elf_strptr(elf, names, header->sh_name) : NULL;
        if (!name)
            return false;
        // Code is listed without its bytes, to tell which addresses are real.
        if (header->sh_flags & SHF_EXECINSTR) {
            header->sh_type = SHT_NOBITS;
        } else if (header->sh_type != SHT_NOBITS && header->sh_size > 0 &&
                   debug_file_needs_section(name)) {
            if (!read_source(fd, header, name[1] == 'z', &section.source))
                return false;
            header->sh_flags &= ~(uint64_t)SHF_COMPRESSED;
            header->sh_size = section.source.inflated_limit;
            plan->size += header->sh_size;
            plan->has_compressed |= section.source.compression != COMPRESSION_NONE;
        } else {
            continue;
        }
        header->sh_name = (uint32_t)plan->names.size;
        buffer_printf(&plan->names, ".%s%c", name + (strncmp(name, ".z", 2) == 0) + !!*name, '\0');
        if (!VEC_PUSH(&plan->sections, section))
            return false;
    }
    return !plan->names.failed;
}

static int create_on_disk(uint64_t size) {
    const char *const folders[] = {getenv("TMPDIR"), "/var/tmp", "/tmp"};
    for (size_t i = 0; i < ARRAY_LEN(folders); i++) {
        struct statfs disk;
        if (!folders[i] || statfs(folders[i], &disk) != 0 || disk.f_type == TMPFS_MAGIC ||
            disk.f_type == RAMFS_MAGIC ||
            disk.f_bavail * (uint64_t)disk.f_bsize / FREE_SPACE_FACTOR < size)
            continue;
        int fd = open(folders[i], O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
        if (fd >= 0)
            return fd;
    }
    return -1;
}

static bool write_copy(struct plan *plan, Elf *elf, int from, int to) {
    Elf64_Ehdr header;
    AUTO_BUFFER struct buffer tail = {0};
    uint64_t at = sizeof header;
    if (!gelf_getehdr(elf, &header) || lseek(to, (off_t)at, SEEK_SET) < 0)
        return false;
    buffer_add(&tail, &(Elf64_Shdr){0}, sizeof(Elf64_Shdr));
    VEC_EACH (section, &plan->sections) {
        section->header.sh_offset = at;
        buffer_add(&tail, &section->header, sizeof section->header);
        if (section->header.sh_type == SHT_NOBITS)
            continue;
        if (inflate_copy(from, to, &section->source) != (int64_t)section->header.sh_size)
            return false;
        at += section->header.sh_size;
    }
    header.e_phoff = header.e_phnum = 0;
    header.e_shoff = (at + 7) & ~UINT64_C(7);
    header.e_shstrndx = (uint16_t)(plan->sections.count + 1);
    header.e_shnum = header.e_shstrndx + 1;
    Elf64_Shdr names = {.sh_type = SHT_STRTAB,
                        .sh_offset = header.e_shoff + tail.size + sizeof names,
                        .sh_size = plan->names.size};
    buffer_add(&tail, &names, sizeof names);
    buffer_add(&tail, plan->names.data, plan->names.size);
    return !tail.failed && lseek(to, (off_t)header.e_shoff, SEEK_SET) >= 0 &&
           buffer_write(&tail, to) && pwrite(to, &header, sizeof header, 0) == sizeof header;
}

static bool open_copy(struct debug_sections *copy, const struct debug_sections *original,
                      struct plan *plan, uint64_t memory_limit, struct error *error) {
    bool fits = plan->size <= memory_limit;
    copy->fd = fits && plan->size <= SMALL_COPY ? -1 : create_on_disk(plan->size);
    if (copy->fd < 0 && !fits)
        return error_set(error,
                         "it inflates to %" PRIu64 " MB, for which there is room neither in "
                         "TMPDIR, /var/tmp or /tmp, nor under debugmem",
                         plan->size >> 20);
    if (copy->fd < 0) {
        copy->fd = memfd_create("straddle-debug", MFD_CLOEXEC);
        copy->memory_bytes = plan->size;
    }
    if (copy->fd >= 0 && write_copy(plan, original->elf, original->fd, copy->fd) &&
        (copy->elf = elf_begin(copy->fd, ELF_C_READ_MMAP, NULL)))
        return true;
    error_set(error, "it cannot be inflated: %s", errno ? strerror(errno) : "it is damaged");
    cleanup_close(&copy->fd);
    return false;
}

bool debug_sections_open(struct debug_sections *sections, int fd, uint64_t memory_limit,
                         struct error *error) {
    *sections = (struct debug_sections){0};
    elf_version(EV_CURRENT);
    struct debug_sections original = {.fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)};
    if (!(original.elf = elf_begin(original.fd, ELF_C_READ_MMAP, NULL))) {
        cleanup_close(&original.fd);
        return error_set(error, "it is damaged (%s)", elf_errmsg(-1));
    }
    CLEANUP(plan_deinit) struct plan plan = {0};
    bool has_plan = make_plan(&plan, original.elf, original.fd);
    if (has_plan && !plan.has_compressed) {
        *sections = original;
        return true;
    }
    bool is_open = has_plan ? open_copy(sections, &original, &plan, memory_limit, error)
                            : error_set(error, "its section headers are damaged");
    debug_sections_close(&original);
    return is_open;
}

void debug_sections_close(struct debug_sections *sections) {
    if (sections->elf) {
        elf_end(sections->elf);
        close(sections->fd);
    }
    *sections = (struct debug_sections){0};
}

void debug_sections_drop_pages(const struct debug_sections *sections) {
    size_t size;
    char *data = sections->elf ? elf_rawfile(sections->elf, &size) : NULL;
    if (data)
        madvise(data, size, MADV_DONTNEED);
}
