#include "native/hooks/link_scope.h"

#include <string.h>

#include "native/base/guard.h"
#include "native/modules/dynamic.h"

struct definition {
    const char *name;
    uintptr_t address;
    bool is_ambiguous;
    struct dl_phdr_info owner;
    size_t place; // the owner's, in the loader's list
    size_t passed;
};

static int find_definition(struct dl_phdr_info *info, size_t size, void *argument) {
    struct definition *definition = argument;
    const Elf64_Sym *symbols = dynamic_pointer(info, DT_SYMTAB);
    const char *names = dynamic_pointer(info, DT_STRTAB);
    for (size_t left = symbols && names ? dynamic_symbol_count(info) : 0; left-- > 0;) {
        const Elf64_Sym *symbol = &symbols[left];
        if (symbol->st_shndx == SHN_UNDEF || strcmp(names + symbol->st_name, definition->name) != 0)
            continue;
        uintptr_t address = info->dlpi_addr + symbol->st_value;
        definition->is_ambiguous |= ELF64_ST_TYPE(symbol->st_info) != STT_FUNC ||
                                    (definition->address && definition->address != address);
        definition->address = address;
        definition->owner = *info;
        definition->place = definition->passed;
    }
    definition->passed++;
    return definition->is_ambiguous;
}

struct needed {
    const char *name;
    size_t place;
};

static int find_needed(struct dl_phdr_info *info, size_t size, void *argument) {
    struct needed *needed = argument;
    const char *names = dynamic_pointer(info, DT_STRTAB);
    uintptr_t soname = dynamic_value(info, DT_SONAME);
    const char *slash = strrchr(info->dlpi_name, '/');
    const char *own = names && soname ? names + soname : slash ? slash + 1 : "";
    if (strcmp(own, needed->name) == 0 || strcmp(info->dlpi_name, needed->name) == 0)
        return 1;
    needed->place++;
    return 0;
}

// The least place, from `from` on, of an object that `info` needs; SIZE_MAX if there is none.
static size_t next_needed(const struct dl_phdr_info *info, size_t from) {
    const Elf64_Phdr *segment = dynamic_find_segment(info, PT_DYNAMIC);
    const char *names = dynamic_pointer(info, DT_STRTAB);
    size_t least = SIZE_MAX;
    if (!segment || !names)
        return least;
    for (const Elf64_Dyn *entry = (const Elf64_Dyn *)(info->dlpi_addr + segment->p_vaddr);
         entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag != DT_NEEDED)
            continue;
        struct needed needed = {names + entry->d_un.d_val};
        if (dl_iterate_phdr(find_needed, &needed) && needed.place >= from)
            least = MIN(least, needed.place);
    }
    return least;
}

struct start_up {
    size_t count;
    size_t passed;
};

// They lead the list: the program, what is preloaded, and then what any of these need.
static int count_start_up(struct dl_phdr_info *info, size_t size, void *argument) {
    struct start_up *start_up = argument;
    for (size_t place; (place = next_needed(info, start_up->count)) != SIZE_MAX;)
        start_up->count = place + 1;
    return ++start_up->passed >= start_up->count;
}

void *link_scope_sure_target(const struct dl_phdr_info *importer, const char *name) {
    static struct start_up start_up; // it never changes
    if (!start_up.passed)
        dl_iterate_phdr(count_start_up, &start_up);
    struct definition definition = {name};
    dl_iterate_phdr(find_definition, &definition);
    bool is_sure =
        definition.address && !definition.is_ambiguous &&
        (definition.place < start_up.count || definition.owner.dlpi_phdr == importer->dlpi_phdr ||
         next_needed(importer, definition.place) == definition.place);
    return is_sure ? (void *)definition.address : NULL;
}

// Only glibc's private part of a link_map tells how an object was opened before our hooks came. It
// has room for four scopes in search order, then that number, then a pointer to that room, by which
// we know the place. Returns the offset of the room, or 0.
static size_t find_scopes(uintptr_t program) {
    enum {
        WORD = sizeof(uintptr_t),
        ROOM = 4,
        FARTHEST = 2048
    };
    for (size_t offset = sizeof(struct link_map); offset < FARTHEST; offset += WORD) {
        uintptr_t room = program + offset;
        if (guard_word(room + (size_t)ROOM * WORD) == ROOM &&
            guard_word(room + (size_t)(ROOM + 1) * WORD) == room)
            return offset;
    }
    return 0;
}

// False also if we cannot tell.
static bool searches_program_first(const struct dl_phdr_info *info) {
    static size_t scopes; // it never changes
    const struct link_map *program = _r_debug.r_map;
    if (!scopes && !(scopes = find_scopes((uintptr_t)program)))
        return false;
    const struct link_map *map = program;
    while (map && (map->l_addr != info->dlpi_addr || map->l_name != info->dlpi_name))
        map = map->l_next;
    if (!map)
        return false;
    const uintptr_t *own = (const uintptr_t *)((uintptr_t)map + scopes);
    uintptr_t global = *(const uintptr_t *)((uintptr_t)program + scopes);
    // With -Bsymbolic a scope of the object alone comes first.
    return own[0] == global || ((dynamic_value(info, DT_FLAGS) & DF_SYMBOLIC) && own[1] == global);
}

bool link_scope_may_differ(const struct dl_phdr_info *importer, const char *name) {
    struct definition definition = {name};
    if (!searches_program_first(importer))
        dl_iterate_phdr(find_definition, &definition);
    return definition.is_ambiguous;
}
