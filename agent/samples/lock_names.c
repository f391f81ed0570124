#include "agent/samples/lock_names.h"

#include <inttypes.h>
#include <string.h>

#include "native/modules/dynamic.h"
#include "native/modules/loader_lock.h"
#include "native/symbols/demangle.h"
#include "native/symbols/symbol_table.h"

enum {
    MOST_UNNAMED_LOCKS = 4096, // a program may have a lock in each of its objects
    DEEPEST_CLUE = 24,
};

enum purpose {
    FOR_UNKNOWN,
    FOR_LOCK,
    FOR_WORK
};

// One futex call serves a runtime's locks, conditions and channels. The caller nearest to it that
// has one of these in its name tells which.
// clang-format off
static const struct {
    const char *part;
    enum purpose purpose;
} clues[] = {
    {"_contended", FOR_LOCK}, {"RawMutex", FOR_LOCK}, {"RawRwLock", FOR_LOCK},
    {"WordLock", FOR_LOCK}, {"Mutex::Lock", FOR_LOCK}, {"g_mutex_lock", FOR_LOCK},
    {"Condvar", FOR_WORK}, {"CondVar", FOR_WORK}, {"condition_variable", FOR_WORK},
    {"g_cond_wait", FOR_WORK}, {"thread::park", FOR_WORK}, {"Thread::park", FOR_WORK},
    {"Thread>::park", FOR_WORK}, {"thread_parking", FOR_WORK}, {"::mpsc::", FOR_WORK},
    {"::mpmc::", FOR_WORK}, {"crossbeam_channel", FOR_WORK}, {"__atomic_futex", FOR_WORK},
    {"__atomic_wait", FOR_WORK},
};
// clang-format on

void lock_names_deinit(struct lock_names *names) {
    idmap_deinit(&names->names);
    idmap_deinit(&names->purposes);
}

struct owner {
    uintptr_t address;
    uintptr_t code; // somewhere in the object that holds the address; 0 if none does
};

static int check_object(struct dl_phdr_info *info, size_t size, void *argument) {
    struct owner *owner = argument;
    if (!dynamic_segment_at(info, owner->address))
        return 0;
    for (size_t i = 0; i < info->dlpi_phnum; i++)
        if (info->dlpi_phdr[i].p_type == PT_LOAD && (info->dlpi_phdr[i].p_flags & PF_X))
            owner->code = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
    return 1;
}

static void find_owner(void *owner, struct loader_counts counts) {
    dl_iterate_phdr(check_object, owner);
}

// Few locks have a name, so a search costs less than a sorted table of all variables.
static bool add_variable(struct buffer *out, const struct elf_file *file, uint32_t section_type,
                         uint64_t address) {
    Elf64_Shdr section;
    struct symbol_table table = {0};
    if (!elf_file_find_section(file, section_type, &section) ||
        !elf_file_section(file, section.sh_link, &table.strings))
        return false;
    Elf64_Sym batch[256];
    size_t total = section.sh_size / sizeof *batch;
    for (size_t done = 0; done < total; done += ARRAY_LEN(batch)) {
        size_t count = MIN(total - done, ARRAY_LEN(batch));
        if (!elf_file_read(file, batch, section.sh_offset + done * sizeof *batch,
                           count * sizeof *batch))
            return false;
        for (const Elf64_Sym *entry = batch; entry < batch + count; entry++) {
            if (ELF64_ST_TYPE(entry->st_info) != STT_OBJECT || entry->st_shndx == SHN_UNDEF ||
                address - entry->st_value >= entry->st_size)
                continue;
            AUTO_BUFFER struct buffer symbol = {0};
            if (!symbol_table_name(&table, file, &(struct symbol){.name = entry->st_name}, &symbol))
                return false;
            demangle_add(out, buffer_text(&symbol));
            if (address > entry->st_value)
                buffer_printf(out, "+0x%" PRIx64, address - entry->st_value);
            return true;
        }
    }
    return false;
}

static bool add_symbol(struct buffer *out, struct registry *registry, uintptr_t address) {
    struct owner owner = {address};
    struct module module;
    while (!loader_lock_run(find_owner, &owner))
        usleep(200); // a fork is under way
    if (!owner.code || !module_map_find(registry_map(registry), NULL, owner.code, &module))
        return false;
    struct elf_file file;
    uintptr_t bias;
    registry_image(registry, module.image, &file, &bias);
    return file.data && (add_variable(out, &file, SHT_SYMTAB, address - module.bias) ||
                         add_variable(out, &file, SHT_DYNSYM, address - module.bias));
}

static uint32_t name_of(struct lock_names *names, struct profile *profile, uint64_t address) {
    uint32_t name = idmap_get(&names->names, address);
    if (name)
        return name;
    AUTO_BUFFER struct buffer text = {0};
    if (!names->registry || !add_symbol(&text, names->registry, address)) {
        if (names->unnamed_count == MOST_UNNAMED_LOCKS)
            return profile_add_text(profile, "[other locks]");
        names->unnamed_count++;
        buffer_printf(&text, "0x%" PRIx64, address);
    }
    if ((name = profile_add_text(profile, buffer_text(&text))))
        idmap_put(&names->names, address, name); // on failure it is merely named again
    return name;
}

static const struct profile_frame *leaf_of(const struct profile *profile, uint32_t stack) {
    return profile_frame(profile, profile_stack(profile, stack)->frame);
}

static uint32_t without_waker(const struct profile *profile, uint32_t stack) {
    for (uint32_t at = stack; at; at = profile_stack(profile, at)->parent)
        if (leaf_of(profile, at)->kind == FRAME_DETAIL &&
            strcmp(profile_frame_name(profile, leaf_of(profile, at)), LOCK_WOKEN_BY) == 0)
            return profile_stack(profile, at)->parent;
    return stack;
}

static enum purpose purpose_of(const struct profile *profile, uint32_t stack, enum lock_kind kind) {
    stack = without_waker(profile, stack);
    // HotSpot's locks are mutexes and conditions. On the others its idle threads wait.
    uint32_t module =
        stack ? profile_function(profile, leaf_of(profile, stack)->function)->module : 0;
    if (module && profile_module(profile, module)->is_jvm)
        return FOR_WORK;
    for (int depth = 0; kind == LOCK_FUTEX && stack && depth < DEEPEST_CLUE; depth++) {
        const struct profile_frame *frame = leaf_of(profile, stack);
        if (frame_kind_is_java(frame->kind))
            break;
        for (size_t i = 0; i < ARRAY_LEN(clues); i++)
            if (strstr(profile_frame_name(profile, frame), clues[i].part))
                return clues[i].purpose;
        stack = profile_stack(profile, stack)->parent;
    }
    return FOR_LOCK;
}

void lock_names_finish(struct lock_names *names, struct profile *profile,
                       struct profile_sample *sample, uint32_t wait_event) {
    if (sample->size != LOCK_CERTAIN) {
        enum purpose purpose = idmap_get(&names->purposes, sample->stack);
        if (purpose == FOR_UNKNOWN) {
            purpose = purpose_of(profile, sample->stack, (enum lock_kind)sample->size);
            idmap_put(&names->purposes, sample->stack, purpose);
        }
        if (purpose == FOR_WORK)
            sample->event = wait_event;
        sample->size = 0;
    }
    if (sample->address)
        sample->labels =
            profile_set_label(profile, sample->labels, profile_add_text(profile, "lock"),
                              name_of(names, profile, sample->address));
}
