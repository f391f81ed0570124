#include "native/hooks/imports.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "native/hooks/x86_64/trampolines.h"
#include "native/modules/dynamic.h"

// Hooks are process-wide by nature. Changed only under the loader lock, or before the first patch.
static struct import_hook *hooks[16];
static size_t hook_count;
struct trampoline_slot trampoline_slots[TRAMPOLINE_COUNT];

struct object {
    const struct dl_phdr_info *info;
    const Elf64_Sym *symbols;
    const char *names;
    const Elf64_Phdr *relro;
};

void imports_add(struct import_hook *hook) {
    hook->default_target = dlsym(RTLD_DEFAULT, hook->name);
    if (hook_count < ARRAY_LEN(hooks))
        hooks[hook_count++] = hook;
}

// Returns NULL when all are taken.
static void *trampoline_for(void *hook, void *previous) {
    for (size_t i = 0; i < TRAMPOLINE_COUNT; i++) {
        struct trampoline_slot *slot = &trampoline_slots[i];
        if (!slot->hook)
            *slot = (struct trampoline_slot){hook, previous};
        if (slot->hook == hook && slot->previous == previous)
            return trampoline_code + i * TRAMPOLINE_SIZE;
    }
    return NULL;
}

static bool is_trampoline(const void *target) {
    return (uintptr_t)target - (uintptr_t)trampoline_code <
           (uintptr_t)TRAMPOLINE_COUNT * TRAMPOLINE_SIZE;
}

static void write_import(const struct object *object, void **import, void *target) {
    uintptr_t page_size = (uintptr_t)getpagesize();
    uintptr_t page = (uintptr_t)import & -page_size;
    // The loader protects the whole pages of the RELRO segment, rounding both ends down.
    uintptr_t relro = object->relro ? object->info->dlpi_addr + object->relro->p_vaddr : 0;
    bool is_protected = relro && page >= (relro & -page_size) &&
                        page < ((relro + object->relro->p_memsz) & -page_size);
    if (is_protected && mprotect((void *)page, page_size, PROT_READ | PROT_WRITE) != 0)
        return;
    __atomic_store_n(import, target, __ATOMIC_RELEASE);
    if (is_protected)
        mprotect((void *)page, page_size, PROT_READ);
}

static void patch_import(const struct object *object, void **import,
                         const struct import_hook *hook) {
    const Elf64_Phdr *segment = dynamic_segment_at(object->info, (uintptr_t)import);
    void *previous = *import;
    if (!segment || !(segment->p_flags & PF_W) || is_trampoline(previous))
        return;
    // An import that is not bound yet points back into its object, at code that would bind it and
    // so undo our patch.
    if (dynamic_segment_at(object->info, (uintptr_t)previous))
        previous = hook->default_target;
    if (!previous || dynamic_segment_at(object->info, (uintptr_t)previous))
        return;
    void *trampoline = trampoline_for(hook->hook, previous);
    if (trampoline)
        write_import(object, import, trampoline);
}

static void patch_relocations(const struct object *object, const Elf64_Rela *relocations,
                              size_t first, size_t count) {
    for (size_t at = first; relocations && at < count; at++) {
        const Elf64_Rela *relocation = &relocations[at];
        const Elf64_Sym *symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
        if (!trampoline_suits_relocation(ELF64_R_TYPE(relocation->r_info)) ||
            symbol->st_shndx != SHN_UNDEF)
            continue;
        for (size_t i = 0; i < hook_count; i++)
            if (strcmp(object->names + symbol->st_name, hooks[i]->name) == 0)
                patch_import(object, (void **)(object->info->dlpi_addr + relocation->r_offset),
                             hooks[i]);
    }
}

void imports_patch(const struct dl_phdr_info *info) {
    struct object object = {info, dynamic_pointer(info, DT_SYMTAB),
                            dynamic_pointer(info, DT_STRTAB),
                            dynamic_find_segment(info, PT_GNU_RELRO)};
    // Our own calls must not come back through the hooks.
    if (!object.symbols || !object.names || dynamic_segment_at(info, (uintptr_t)trampoline_code))
        return;
    patch_relocations(&object, dynamic_pointer(info, DT_JMPREL), 0,
                      dynamic_value(info, DT_PLTRELSZ) / sizeof(Elf64_Rela));
    // The relative ones come first, and name no symbol.
    patch_relocations(&object, dynamic_pointer(info, DT_RELA), dynamic_value(info, DT_RELACOUNT),
                      dynamic_value(info, DT_RELASZ) / sizeof(Elf64_Rela));
}
