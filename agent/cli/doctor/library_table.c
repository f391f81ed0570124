// Reads each library as the agent would, and tells what a profile will lack.
#include "agent/cli/doctor/doctor.h"

#include <linux/capability.h>
#include <stdio.h>
#include <string.h>

#include "agent/cli/attach/libraries.h"
#include "agent/formats/format.h"
#include "native/symbols/symbol_table.h"
#include "native/unwind/cfi_index.h"

// Which of the explanations under the table are called for.
struct lacks {
    bool file;
    bool unwind_data;
    bool symbols;
    bool debug_info;
    struct buffer notes;
};

// The linker writes entries for the import stubs, even if the compiler wrote none.
static bool covers_more_than_stubs(const struct elf_file *file, const struct cfi_index *index) {
    Elf64_Shdr text;
    if (!elf_file_find_named_section(file, ".text", &text))
        return true;
    const struct cfi_index_row *rows = (const struct cfi_index_row *)index->rows;
    for (size_t i = 0; i < index->count; i++)
        if (rows[i].start - text.sh_addr < text.sh_size)
            return true;
    return false;
}

static const char *unwind_data(const struct elf_file *file, const struct elf_file *debug) {
    struct module layout = {.start = UINTPTR_MAX};
    Elf64_Phdr segment;
    for (size_t i = 0; elf_file_segment(file, i, &segment); i++) {
        if (segment.p_type == PT_LOAD && segment.p_flags & PF_X) {
            layout.start = MIN(layout.start, segment.p_vaddr);
            layout.end = MAX(layout.end, segment.p_vaddr + segment.p_memsz);
        } else if (segment.p_type == PT_GNU_EH_FRAME) {
            layout.eh_frame_hdr = segment.p_vaddr;
        }
    }
    uintptr_t frames = cfi_index_of_debug_frame(file, &layout);
    if (!frames && debug->data)
        frames = cfi_index_of_debug_frame(debug, &layout);
    uintptr_t usual = cfi_index_of_eh_frame(file, &layout);
    bool has_usual = usual && covers_more_than_stubs(file, (const struct cfi_index *)usual);
    cfi_index_destroy(frames);
    cfi_index_destroy(usual);
    if (has_usual)
        return ".eh_frame";
    if (frames)
        return ".debug_frame";
    return layout.eh_frame_hdr && eh_frame_has_table(&file->memory, layout.eh_frame_hdr) &&
                   file->header.e_shnum == 0
               ? ".eh_frame"
               : NULL;
}

static void add_symbols(struct buffer *out, const struct elf_file *file,
                        const struct elf_file *debug, struct lacks *lacks) {
    CLEANUP(symbol_table_deinit) struct symbol_table table = {0};
    if (symbol_table_init(&table, file, SHT_SYMTAB) ||
        symbol_table_init(&table, debug, SHT_SYMTAB)) {
        buffer_printf(out, "%zu functions", table.symbols.count);
    } else if (debug_file_has_section(file, ".gnu_debugdata")) {
        buffer_add_text(out, "MiniDebugInfo");
    } else {
        symbol_table_init(&table, file, SHT_DYNSYM);
        buffer_printf(out, "%zu exports only", table.symbols.count);
        lacks->symbols = true;
    }
}

// What the agent finds by itself comes first, then what --debugdir would bring.
static void open_debug_file(struct elf_file *debug, const struct target *target,
                            const struct target_library *library, const struct elf_file *file,
                            const struct debug_folders *given, struct buffer *path,
                            struct lacks *lacks) {
    AUTO_BUFFER struct buffer stale = {0};
    char root[32];
    char usual[48];
    snprintf(root, sizeof root, "/proc/self/fd/%d", target->root_fd);
    snprintf(usual, sizeof usual, "%s/usr/lib/debug", root);
    bool is_found;
    {
        SCOPED_AS_TARGET(target);
        is_found = libraries_open_debug_file(debug, root, library, file,
                                             &(struct debug_folders){{usual}, 1}, path, &stale);
    }
    AUTO_CLOSE int its = is_found ? target_open(target, buffer_text(path), O_PATH) : -1;
    if (its >= 0)
        return;
    if (is_found && given->count == 0)
        buffer_printf(&lacks->notes,
                      "The debug file of %s is outside the container: add --debugdir "
                      "/usr/lib/debug.\n",
                      library->path);
    elf_file_close(debug);
    path->size = 0;
    if ((given->count == 0 ||
         !libraries_open_debug_file(debug, "", library, file, given, path, &stale)) &&
        stale.size > 0) {
        const char *name = buffer_text(&stale);
        buffer_printf(&lacks->notes, "%s is from another build of %s, and is not used.\n",
                      name + (strncmp(name, root, strlen(root)) == 0 ? strlen(root) : 0),
                      library->path);
    }
}

static void print_row(const char *name, const char *unwind, const char *symbols,
                      const char *debug) {
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer safe = {0};
    buffer_printf(&line, "  %-32s %-13s %-19s %s", name, unwind, symbols, debug);
    format_add_on_one_line(&safe, buffer_text(&line), false);
    puts(buffer_text(&safe));
}

static void check_library(const struct target *target, const struct target_library *library,
                          const struct debug_folders *folders, struct lacks *lacks) {
    CLEANUP(elf_file_close) struct elf_file file = {0};
    CLEANUP(elf_file_close) struct elf_file debug = {0};
    AUTO_BUFFER struct buffer name = {0};
    AUTO_BUFFER struct buffer symbols = {0};
    AUTO_BUFFER struct buffer path = {0};
    image_add_stable_name(&name, library->path);
    // The agent needs these capabilities to open what was deleted before it came.
    const uint64_t salvaging = UINT64_C(1) << CAP_SYS_ADMIN | UINT64_C(1)
                                                                  << 40; // CHECKPOINT_RESTORE
    if (library->is_deleted) {
        buffer_add_text(&name, " (deleted)");
        lacks->file |= !(target->capabilities & salvaging);
    }
    if (!libraries_open(&file, target, library)) {
        print_row(buffer_text(&name), "?", "?", "? (cannot read it as ELF)");
        return;
    }
    if (!debug_file_has_dwarf(&file))
        open_debug_file(&debug, target, library, &file, folders, &path, lacks);
    const char *unwind = unwind_data(&file, &debug);
    const char *info = debug_file_has_dwarf(&file)    ? "in the file"
                       : debug_file_has_dwarf(&debug) ? buffer_text(&path)
                                                      : NULL;
    add_symbols(&symbols, &file, &debug, lacks);
    lacks->unwind_data |= !unwind;
    lacks->debug_info |= !info;
    print_row(buffer_text(&name), unwind ? unwind : "none", buffer_text(&symbols),
              info ? info : "none");
}

void doctor_check_libraries(const struct target *target, const struct debug_folders *folders) {
    struct lacks lacks = {0};
    guard_set_policy(GUARD_ALWAYS); // a library may be cut short while we read it
    bool outer = guard_begin(NULL);
    putchar('\n');
    print_row("LIBRARY", "UNWIND DATA", "SYMBOLS", "DEBUG INFO");
    VEC_EACH (library, &target->libraries)
        check_library(target, library, folders, &lacks);
    guard_end(outer);
    putchar('\n');
    if (lacks.unwind_data)
        puts("Without unwind data, stacks are followed by reading the code, and may end in [broken:"
             " ...].\nBuild with -fasynchronous-unwind-tables.");
    if (lacks.symbols)
        puts("With exports only, other functions are named like libfoo.so+0x1a2b0. Install the "
             "debug package,\nor give --debugdir a folder with the unstripped library.");
    if (lacks.debug_info)
        puts("Without debug info, native frames have no inlined functions and no lines. Build with "
             "-g.");
    if (lacks.file)
        puts("Of a library that was deleted before the first attach, this process can read only the"
             " exports.\nGive --debugdir a folder with a copy, or start the JVM with -agentpath.");
    fputs(buffer_text(&lacks.notes), stdout);
    buffer_deinit(&lacks.notes);
}
