#include "native/hooks/imports.h"

#include <dlfcn.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>

#include "native/hooks/link_scope.h"
#include "native/hooks/x86_64/trampolines.h"
#include "native/modules/dynamic.h"

// Hooks are process-wide by nature. The slots change only under the loader lock.
static struct import_hook *_Atomic hooks;
static const struct import_layer *_Atomic current_layer;
struct trampoline_slot trampoline_slots[TRAMPOLINE_COUNT];

struct import {
    const struct dl_phdr_info *info;
    const char *name;
    const Elf64_Sym *symbol;
    void **slot;
    bool is_data; // the program may write it too
};

typedef void import_visitor(void *argument, const struct import *import);

static bool is_program_stub(void *target) {
    Dl_info info;
    const Elf64_Sym *symbol = NULL;
    return target && dladdr1(target, &info, (void **)&symbol, RTLD_DL_SYMENT) && symbol &&
           symbol->st_shndx == SHN_UNDEF;
}

// A program's imports come from the objects that it started with, which lead the list and stay.
static void *resolve_past_program(const char *name) {
    for (struct link_map *map = _r_debug.r_map->l_next; map; map = map->l_next) {
        void *handle = dlopen(map->l_name, RTLD_LAZY | RTLD_NOLOAD);
        void *target = handle ? dlsym(handle, name) : NULL;
        if (handle)
            dlclose(handle);
        Dl_info info;
        struct link_map *owner = NULL;
        if (target && dladdr1(target, &info, (void **)&owner, RTLD_DL_LINKMAP) && owner == map)
            return target;
    }
    return NULL;
}

void *imports_resolve(const char *name) {
    void *target = dlsym(RTLD_DEFAULT, name);
    if (is_program_stub(target))
        target = resolve_past_program(name);
    dlerror(); // the thread may be the host's
    return target;
}

void imports_add(struct import_hook *hook) {
    void *first = dlsym(RTLD_DEFAULT, hook->name);
    if (hook->old_version)
        hook->old_target = dlvsym(RTLD_DEFAULT, hook->name, hook->old_version);
    hook->default_target = imports_resolve(hook->name);
    hook->program_stub = first != hook->default_target ? first : NULL;
    hook->next = hooks;
    while (!atomic_compare_exchange_weak(&hooks, &hook->next, hook)) {
    }
}

void imports_set_layer(const struct import_layer *layer) {
    current_layer = layer;
}

// Returns NULL when all are taken.
static void *trampoline_for(const struct import_hook *hook, void *previous) {
    if (hook->direct && previous == hook->default_target)
        return hook->direct;
    size_t end = hook->is_wide ? TRAMPOLINE_COUNT : TRAMPOLINE_FIRST_WIDE;
    for (size_t i = hook->is_wide ? TRAMPOLINE_FIRST_WIDE : 0; i < end; i++) {
        struct trampoline_slot *slot = &trampoline_slots[i];
        if (!slot->hook)
            *slot = (struct trampoline_slot){hook->hook, previous};
        if (slot->hook == hook->hook && slot->previous == previous)
            return trampoline_code + i * TRAMPOLINE_SIZE;
    }
    return NULL;
}

static const struct trampoline_slot *trampoline_at(const void *target) {
    uintptr_t index = ((uintptr_t)target - (uintptr_t)trampoline_code) / TRAMPOLINE_SIZE;
    return index < TRAMPOLINE_COUNT ? &trampoline_slots[index] : NULL;
}

// With `expected`, only if the slot still holds that.
static void write_slot(const struct dl_phdr_info *info, void **slot, void *expected, void *target) {
    const Elf64_Phdr *segment = dynamic_find_segment(info, PT_GNU_RELRO);
    uintptr_t page_size = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)slot & -page_size;
    // The loader protects the whole pages of the RELRO segment, rounding both ends down.
    uintptr_t relro = segment ? info->dlpi_addr + segment->p_vaddr : 0;
    bool is_protected =
        relro && page >= (relro & -page_size) && page < ((relro + segment->p_memsz) & -page_size);
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    if (expected)
        __atomic_compare_exchange_n(slot, &expected, target, false, __ATOMIC_RELEASE,
                                    __ATOMIC_RELAXED);
    else
        __atomic_store_n(slot, target, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
}

void imports_write(const struct dl_phdr_info *info, void **import, void *target) {
    write_slot(info, import, NULL, target);
}

static void each_in_table(const struct dl_phdr_info *info, const Elf64_Rela *relocations,
                          size_t first, size_t size, import_visitor *visit, void *argument) {
    const Elf64_Sym *symbols = dynamic_pointer(info, DT_SYMTAB);
    const char *names = dynamic_pointer(info, DT_STRTAB);
    for (size_t at = first; relocations && symbols && names && at < size / sizeof *relocations;
         at++) {
        const Elf64_Rela *relocation = &relocations[at];
        uintptr_t slot = info->dlpi_addr + relocation->r_offset;
        bool is_data = trampoline_suits_data_relocation(relocation) && slot % sizeof(void *) == 0;
        if (!is_data && !trampoline_suits_relocation(ELF64_R_TYPE(relocation->r_info)))
            continue;
        const Elf64_Sym *symbol = &symbols[ELF64_R_SYM(relocation->r_info)];
        const Elf64_Phdr *segment = dynamic_segment_at(info, slot);
        if (segment && (segment->p_flags & PF_W))
            visit(argument,
                  &(struct import){info, names + symbol->st_name, symbol, (void **)slot, is_data});
    }
}

static void each_import(const struct dl_phdr_info *info, import_visitor *visit, void *argument) {
    each_in_table(info, dynamic_pointer(info, DT_JMPREL), 0, dynamic_value(info, DT_PLTRELSZ),
                  visit, argument);
    // The relative ones come first, and name no symbol.
    each_in_table(info, dynamic_pointer(info, DT_RELA), dynamic_value(info, DT_RELACOUNT),
                  dynamic_value(info, DT_RELASZ), visit, argument);
}

struct public_visit {
    void (*visit)(void *, const char *, const Elf64_Sym *, void **);
    void *argument;
};

static void visit_publicly(void *argument, const struct import *import) {
    const struct public_visit *public = argument;
    if (!import->is_data)
    public->visit(public->argument, import->name, import->symbol, import->slot);
}

void imports_each(const struct dl_phdr_info *info,
                  void (*visit)(void *, const char *, const Elf64_Sym *, void **), void *argument) {
    each_import(info, visit_publicly, &(struct public_visit){visit, argument});
}

static const struct import_hook *hook_for(const struct import *import) {
    bool is_plain = !import->is_data && import->symbol->st_shndx == SHN_UNDEF;
    for (const struct import_hook *hook = hooks; hook; hook = hook->next)
        if ((is_plain || hook->is_allocator) && *import->name == *hook->name &&
            strcmp(import->name, hook->name) == 0)
            return hook;
    return NULL;
}

static void **innermost_slot(const struct import *import) {
    const struct import_layer *layer = current_layer;
    void **forward = layer ? layer->forward_of(*import->slot) : NULL;
    return forward ? forward : import->slot;
}

// An import that is not bound yet points back into its object, at code that would bind it and so
// undo our patch.
static bool is_unbound(const struct import *import, const void *target) {
    return dynamic_segment_at(import->info, (uintptr_t)target) &&
           (import->symbol->st_shndx == SHN_UNDEF ||
            (uintptr_t)target != import->info->dlpi_addr + import->symbol->st_value);
}

// The symbol version that the import asks for, or NULL.
static const char *version_of(const struct import *import) {
    const struct dl_phdr_info *info = import->info;
    const Elf64_Half *versions = dynamic_pointer(info, DT_VERSYM);
    const char *file = dynamic_pointer(info, DT_VERNEED);
    if (!versions || !file)
        return NULL;
    unsigned index =
        versions[import->symbol - (const Elf64_Sym *)dynamic_pointer(info, DT_SYMTAB)] & 0x7fff;
    for (size_t files = dynamic_value(info, DT_VERNEEDNUM); files > 0; files--) {
        const Elf64_Verneed *need = (const Elf64_Verneed *)file;
        const char *entry = file + need->vn_aux;
        for (size_t i = 0; i < need->vn_cnt; i++) {
            const Elf64_Vernaux *version = (const Elf64_Vernaux *)entry;
            if (version->vna_other == index)
                return (const char *)dynamic_pointer(info, DT_STRTAB) + version->vna_name;
            entry += version->vna_next;
        }
        file += need->vn_next;
    }
    return NULL;
}

// What the loader would bind the import to; NULL if we cannot tell.
static void *future_target(const struct import *import, const struct import_hook *hook) {
    if (!hook->old_version)
        return hook->default_target;
    const char *version = version_of(import);
    if (!version)
        return NULL;
    return strcmp(version, hook->old_version) == 0 ? hook->old_target : hook->default_target;
}

// As one does that was opened with RTLD_DEEPBIND.
static void look_for_other_allocator(void *has_other, const struct import *import) {
    const struct import_hook *hook = hook_for(import);
    if (!hook || !hook->is_allocator || !hook->default_target || import->is_data)
        return;
    void *target = *innermost_slot(import);
    if (trampoline_at(target))
        target = trampoline_at(target)->previous;
    if (target && target != hook->default_target && target != hook->direct &&
        target != hook->program_stub && !is_unbound(import, target))
        *(bool *)has_other = true;
}

static void patch_import(void *has_other_allocator, const struct import *import) {
    const struct import_hook *hook = hook_for(import);
    if (!hook)
        return;
    void **slot = innermost_slot(import);
    void *previous = *slot;
    // The program's stub goes through the program's own import, which is patched.
    if (trampoline_at(previous) || previous == hook->direct || previous == hook->program_stub ||
        (import->is_data && previous != hook->default_target))
        return;
    if (is_unbound(import, previous)) {
        if (hook->is_allocator &&
            (*(bool *)has_other_allocator || link_scope_may_differ(import->info, import->name)))
            return;
        previous = future_target(import, hook);
    }
    struct import_site site = {import->info, import->symbol->st_shndx != SHN_UNDEF,
                               previous == hook->default_target};
    if (!previous || is_unbound(import, previous) || (hook->suits && !hook->suits(&site)))
        return;
    void *trampoline = trampoline_for(hook, previous);
    if (trampoline)
        write_slot(import->info, slot, import->is_data ? previous : NULL, trampoline);
}

void imports_patch(const struct dl_phdr_info *info) {
    // Our own calls must not come back through the hooks.
    if (dynamic_segment_at(info, (uintptr_t)trampoline_code))
        return;
    bool has_allocator_hooks = false;
    for (const struct import_hook *hook = hooks; hook; hook = hook->next)
        has_allocator_hooks |= hook->is_allocator;
    bool has_other_allocator = false;
    if (has_allocator_hooks)
        each_import(info, look_for_other_allocator, &has_other_allocator);
    each_import(info, patch_import, &has_other_allocator);
    const struct import_layer *layer = current_layer;
    if (layer)
        layer->patched(info);
}
