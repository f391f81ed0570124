#include "native/dwarf/debug_info.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <errno.h>
#include <gelf.h>
#include <string.h>

#include "native/dwarf/debug_sections.h"
#include "native/dwarf/debuginfod.h"
#include "native/dwarf/function_name.h"

enum {
    DEEPEST_CHAIN = 1024
};

struct debug_info {
    struct debug_info_options options;
    struct debug_sections sections;
    struct debug_sections shared; // what dwz moved out of several files; may be closed
    struct range_table code;
    struct range_table unit_ranges; // the values index `units`
    VEC(Dwarf_Off) units;
    struct error problem;

    // Opened on demand, because libdw gives memory back only when a handle ends.
    Dwarf *dwarf;
    Dwarf *shared_dwarf;
    struct unit_cache cache;

    VEC(struct source_frame) frames;
    struct buffer text; // each frame's name and file
};

static void require(const struct debug_info *info, bool has_memory) {
    if (!has_memory)
        info->options.out_of_memory();
}

// libdw reports some failed allocations as it does bad data.
static void note_damage(struct debug_info *info) {
    require(info, errno != ENOMEM);
    if (!*info->problem.message)
        error_set(&info->problem, "some of it is damaged (%s)", dwarf_errmsg(-1));
}

static Dwarf *begin(const struct debug_info *info, Elf *elf) {
    Dwarf *dwarf = elf ? dwarf_begin_elf(elf, DWARF_C_READ, NULL) : NULL;
    if (dwarf)
        dwarf_new_oom_handler(dwarf, (Dwarf_OOM)info->options.out_of_memory);
    return dwarf;
}

static bool open_handle(struct debug_info *info) {
    if (!info->dwarf && (info->dwarf = begin(info, info->sections.elf)) &&
        (info->shared_dwarf = begin(info, info->shared.elf)))
        dwarf_setalt(info->dwarf, info->shared_dwarf);
    return info->dwarf;
}

void debug_info_drop_units(struct debug_info *info) {
    unit_cache_clear(&info->cache);
    dwarf_end(info->dwarf);
    dwarf_end(info->shared_dwarf);
    info->dwarf = info->shared_dwarf = NULL;
}

void debug_info_drop_pages(struct debug_info *info) {
    debug_sections_drop_pages(&info->sections);
    debug_sections_drop_pages(&info->shared);
}

// libdw would take any file of the right name, even one from another build.
static bool open_shared(struct debug_info *info, const char *path, struct error *error) {
    const char *name;
    const void *bytes;
    ssize_t size = dwelf_dwarf_gnu_debugaltlink(info->dwarf, &name, &bytes);
    if (size <= 0)
        return size == 0 || error_set(error, "its link to a shared debug file is damaged");
    struct elf_build_id id = {.size = MIN((size_t)size, sizeof id.bytes)};
    memcpy(id.bytes, bytes, id.size);
    AUTO_CLOSE int fd = debug_file_open_shared(path, name, &id, info->options.folders);
    if (fd < 0 && (fd = debuginfod_fetch(&id, NULL, &(struct error){0})) < 0)
        return error_set(error, "it needs %s, which is missing or from another build", name);
    debug_info_drop_units(info);
    return debug_sections_open(&info->shared, fd, info->options.memory_limit, error) &&
           (open_handle(info) || error_set(error, "it is damaged (%s)", dwarf_errmsg(-1)));
}

static void list_code(struct debug_info *info) {
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(info->sections.elf, section));)
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR))
            require(info,
                    VEC_PUSH(&info->code.ranges,
                             (struct range){header.sh_addr, header.sh_addr + header.sh_size}));
    require(info, range_table_sort(&info->code));
}

// From the units themselves, since clang writes no .debug_aranges. A function that several units
// define may be claimed by all of them, and the linker has kept the first one's.
static void list_units(struct debug_info *info) {
    Dwarf_Die unit;
    int status;
    for (Dwarf_CU *each = NULL;
         (status = dwarf_get_units(info->dwarf, each, &each, NULL, NULL, &unit, NULL)) == 0;) {
        struct range range = {.value = (uint32_t)info->units.count};
        Dwarf_Addr base;
        ptrdiff_t at = 0;
        while (unit.addr && (at = dwarf_ranges(&unit, at, &base, &range.start, &range.end)) > 0)
            if (range.start < range.end && range_table_find(&info->code, range.start))
                require(info, VEC_PUSH(&info->unit_ranges.ranges, range));
        if (at < 0 || !unit.addr)
            note_damage(info);
        require(info, VEC_PUSH(&info->units, unit.addr ? dwarf_dieoffset(&unit) : 0));
        if (info->units.count % 128 == 0)
            debug_info_drop_pages(info);
    }
    if (status < 0)
        note_damage(info);
    require(info, range_table_sort(&info->unit_ranges));
}

struct debug_info *debug_info_create(int fd, const char *path,
                                     const struct debug_info_options *options,
                                     struct error *error) {
    struct debug_info *info = calloc(1, sizeof *info);
    if (!info) {
        error_set(error, "memory ran out");
        return NULL;
    }
    info->options = *options;
    info->cache.code = &info->code;
    errno = 0;
    if (!debug_sections_open(&info->sections, fd, options->memory_limit, error) ||
        !(open_handle(info) || error_set(error, "it is damaged (%s)", dwarf_errmsg(-1))) ||
        !open_shared(info, path, error)) {
        debug_info_destroy(info);
        return NULL;
    }
    list_code(info);
    list_units(info);
    return info;
}

void debug_info_destroy(struct debug_info *info) {
    if (!info)
        return;
    debug_info_drop_units(info);
    debug_sections_close(&info->sections);
    debug_sections_close(&info->shared);
    range_table_deinit(&info->code);
    range_table_deinit(&info->unit_ranges);
    VEC_DEINIT(&info->units);
    VEC_DEINIT(&info->frames);
    buffer_deinit(&info->text);
    free(info);
}

uint32_t debug_info_unit_of(const struct debug_info *info, uint64_t address) {
    const struct range *range = range_table_find(&info->unit_ranges, address);
    return range ? range->value : UINT32_MAX;
}

const char *debug_info_problem(const struct debug_info *info) {
    return *info->problem.message ? info->problem.message : NULL;
}

uint64_t debug_info_fixed_bytes(const struct debug_info *info) {
    return info->sections.memory_bytes + info->shared.memory_bytes;
}

static const char *text_of(Dwarf_Die *die, unsigned name) {
    Dwarf_Attribute attribute;
    return dwarf_formstring(dwarf_attr(die, name, &attribute));
}

static bool number_of(Dwarf_Die *die, unsigned name, Dwarf_Word *number) {
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(die, name, &attribute), number) == 0;
}

// A skeleton has the lines, and its entries are in a .dwo file. libdw checks that file's id.
static Dwarf_Die entries_of(struct debug_info *info, Dwarf_Die *unit) {
    uint8_t type;
    Dwarf_Die split;
    if (dwarf_cu_info(unit->cu, NULL, &type, NULL, &split, NULL, NULL, NULL) != 0 ||
        type != DW_UT_skeleton)
        return *unit;
    if (split.addr) {
        dwarf_new_oom_handler(dwarf_cu_getdwarf(split.cu), (Dwarf_OOM)info->options.out_of_memory);
        return split;
    }
    const char *name = text_of(unit, DW_AT_dwo_name);
    name = name ? name : text_of(unit, DW_AT_GNU_dwo_name);
    if (!*info->problem.message)
        error_set(&info->problem, "%s is missing or from another build",
                  name ? name : "a .dwo file");
    return *unit;
}

struct place {
    const char *file; // or NULL
    uint32_t line;
};

static struct place place_of_address(struct debug_info *info, Dwarf_Die *unit, uint64_t address) {
    Dwarf_Lines *lines;
    size_t count;
    if (!dwarf_hasattr(unit, DW_AT_stmt_list))
        return (struct place){0};
    if (dwarf_getsrclines(unit, &lines, &count) != 0) {
        note_damage(info);
        return (struct place){0};
    }
    Dwarf_Line *row = dwarf_getsrc_die(unit, address);
    int line;
    if (!row || dwarf_lineno(row, &line) != 0)
        return (struct place){0};
    return (struct place){dwarf_linesrc(row, NULL, NULL), (uint32_t)MAX(line, 0)};
}

static struct place place_of_call(Dwarf_Die *unit, Dwarf_Die *call) {
    Dwarf_Files *files;
    Dwarf_Word file;
    Dwarf_Word line;
    if (!number_of(call, DW_AT_call_file, &file) || dwarf_getsrcfiles(unit, &files, NULL) != 0)
        return (struct place){0};
    return (struct place){dwarf_filesrc(files, file, NULL, NULL),
                          number_of(call, DW_AT_call_line, &line) ? (uint32_t)line : 0};
}

static void add_file(struct buffer *out, Dwarf_Die *unit, const char *file) {
    const char *folder = file && *file != '/' ? text_of(unit, DW_AT_comp_dir) : NULL;
    size_t length = folder ? strlen(folder) : 0;
    // libdw has put the folder before some names already.
    if (length > 0 && !(strncmp(file, folder, length) == 0 && file[length] == '/'))
        buffer_printf(out, "%s%s", folder, folder[length - 1] == '/' ? "" : "/");
    buffer_add_text(out, file ? file : "");
}

// `function` may be NULL. Returns whether the frame has a name.
static bool add_frame(struct debug_info *info, Dwarf_Die *unit, Dwarf_Die *function,
                      struct place place) {
    struct source_frame frame = {.line = place.file ? place.line : 0};
    size_t start = info->text.size;
    if (function && info->options.keeps_mangled_names) {
        const char *name = function_name_raw(function);
        buffer_add_text(&info->text, name ? name : "");
    } else if (function) {
        frame.is_mangled = function_name_add(&info->text, function, &info->cache);
    }
    bool has_name = info->text.size > start;
    buffer_add_byte(&info->text, '\0');
    add_file(&info->text, unit, place.file);
    buffer_add_byte(&info->text, '\0');
    require(info,
            VEC_PUSH(&info->frames, frame) && !info->text.failed && !info->cache.is_out_of_memory);
    return has_name;
}

// Innermost first.
static void add_chain(struct debug_info *info, Dwarf_Die *unit, uint64_t address) {
    Dwarf_Die entries = entries_of(info, unit);
    const struct unit_index *index = unit_cache_get(&info->cache, &entries);
    require(info, index);
    if (index->is_damaged) {
        note_damage(info);
        return;
    }
    struct place place =
        address > index->discarded_end ? place_of_address(info, unit, address) : (struct place){0};
    uint32_t scope = unit_index_scope_at(index, address);
    if (scope == UNIT_INDEX_NONE && place.file)
        add_frame(info, unit, NULL, place);
    while (scope != UNIT_INDEX_NONE) {
        Dwarf_Die die = unit_index_die(index, index->scopes.items[scope].entry);
        scope = index->scopes.items[scope].caller;
        size_t text_size = info->text.size;
        bool has_name = add_frame(info, unit, &die, place);
        if (scope == UNIT_INDEX_NONE)
            break;
        if (!has_name || info->frames.count == DEEPEST_CHAIN) {
            info->frames.count--;
            info->text.size = text_size;
        }
        place = place_of_call(unit, &die);
    }
}

size_t debug_info_find(struct debug_info *info, uint64_t address,
                       const struct source_frame **frames) {
    info->frames.count = info->text.size = 0;
    errno = 0;
    uint32_t number = debug_info_unit_of(info, address);
    Dwarf_Die unit;
    if (number == UINT32_MAX)
        return 0;
    if (open_handle(info) && dwarf_offdie(info->dwarf, info->units.items[number], &unit))
        add_chain(info, &unit, address);
    else
        note_damage(info);

    const char *text = info->text.data;
    VEC_EACH (frame, &info->frames) {
        frame->name = text;
        frame->file = frame->name + strlen(frame->name) + 1;
        text = frame->file + strlen(frame->file) + 1;
    }
    struct source_frame *items = info->frames.items;
    for (size_t i = 0, count = info->frames.count; i < count / 2; i++) {
        struct source_frame inner = items[i];
        items[i] = items[count - 1 - i];
        items[count - 1 - i] = inner;
    }
    *frames = items;
    return info->frames.count;
}
