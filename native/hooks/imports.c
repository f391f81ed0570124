#include "native/hooks/imports.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/mman.h>

#include "native/hooks/x86_64/trampolines.h"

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

// The loaded segment that holds `address`, or NULL.
static const Elf64_Phdr *segment_at(const struct dl_phdr_info *info, uintptr_t address) {
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++)
        if (segment->p_type == PT_LOAD &&
            address - info->dlpi_addr - segment->p_vaddr < segment->p_memsz)
            return segment;
    return NULL;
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
    const Elf64_Phdr *segment = segment_at(object->info, (uintptr_t)import);
    void *previous = *import;
    if (!segment || !(segment->p_flags & PF_W) || is_trampoline(previous))
        return;
    // An import that is not bound yet points back into its object, at code that would bind it and
    // so undo our patch.
    if (segment_at(object->info, (uintptr_t)previous))
        previous = hook->default_target;
    if (!previous || segment_at(object->info, (uintptr_t)previous))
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

// glibc relocates these entries in place, unless the dynamic section is read-only.
static const void *dynamic_pointer(const struct dl_phdr_info *info, uintptr_t value) {
    return (const void *)(!value || segment_at(info, value) ? value : info->dlpi_addr + value);
}

void imports_patch(const struct dl_phdr_info *info) {
    // Our own calls must not come back through the hooks.
    if (segment_at(info, (uintptr_t)trampoline_code))
        return;
    struct object object = {.info = info};
    const Elf64_Dyn *entry = NULL;
    for (const Elf64_Phdr *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum;
         segment++) {
        if (segment->p_type == PT_DYNAMIC)
            entry = (const Elf64_Dyn *)(info->dlpi_addr + segment->p_vaddr);
        else if (segment->p_type == PT_GNU_RELRO)
            object.relro = segment;
    }
    uintptr_t values[DT_NUM] = {0};
    size_t relative_count = 0; // these come first, and name no symbol
    for (; entry && entry->d_tag != DT_NULL; entry++) {
        if (entry->d_tag > 0 && entry->d_tag < DT_NUM)
            values[entry->d_tag] = entry->d_un.d_val;
        else if (entry->d_tag == DT_RELACOUNT)
            relative_count = entry->d_un.d_val;
    }
    object.symbols = dynamic_pointer(info, values[DT_SYMTAB]);
    object.names = dynamic_pointer(info, values[DT_STRTAB]);
    if (!object.symbols || !object.names)
        return;
    patch_relocations(&object, dynamic_pointer(info, values[DT_JMPREL]), 0,
                      values[DT_PLTRELSZ] / sizeof(Elf64_Rela));
    patch_relocations(&object, dynamic_pointer(info, values[DT_RELA]), relative_count,
                      values[DT_RELASZ] / sizeof(Elf64_Rela));
}
