#include "native/trace/sites.h"

#include <inttypes.h>

#include "native/symbols/import_stub.h"
#include "native/unwind/cfi.h"
#include "native/unwind/x86_64/instruction.h"

enum {
    PART_LIMIT = 16,
    SITE_LIMIT = 256,
    LONGEST_PART = 4 << 20,
    // How many instructions may lie between the load from a jump table and its jump.
    TABLE_LOAD_DISTANCE = 8,
};

struct search {
    const struct site_file *source;
    const struct found_function *function;
    bool follows_tail_calls;
    uintptr_t eh_frame_hdr;
    Elf64_Phdr relro;
    struct eh_range parts[PART_LIMIT]; // the function, its cold part, and what they jump to
    size_t part_count;
    site_list sites;
    VEC(uint64_t) instructions;
    VEC(uint64_t) targets; // of jumps
    bool leaves;
    struct error *error;
};

static void search_deinit(struct search *search) {
    VEC_DEINIT(&search->sites);
    VEC_DEINIT(&search->instructions);
    VEC_DEINIT(&search->targets);
}

static bool merge_site(site_list *sites, struct site site) {
    VEC_EACH (known, sites) {
        if (known->address == site.address && known->function == site.function) {
            known->roles |= site.roles;
            known->not_taken |= site.not_taken;
            return true;
        }
    }
    return VEC_PUSH(sites, site);
}

static bool add_site(struct search *search, uint64_t address, uint32_t roles, uint32_t not_taken) {
    // Kernels have taken some of these for jumps or for no-ops, and skipped them.
    struct instruction instruction;
    if (!instruction_decode(&search->source->file->memory, address, &instruction) ||
        instruction.is_vector)
        return error_set(search->error, "the instruction at 0x%" PRIx64 " cannot be probed safely",
                         address);
    if (search->sites.count == SITE_LIMIT)
        return error_set(search->error, "it has more than %d exits", SITE_LIMIT);
    return merge_site(&search->sites, (struct site){address, 0, roles, not_taken}) ||
           error_set(search->error, "memory ran out");
}

static bool find_entry(const struct search *search, uint64_t address, struct eh_entry *entry) {
    return search->eh_frame_hdr && eh_frame_find(&search->source->file->memory,
                                                 search->eh_frame_hdr, address, entry) == EH_FOUND;
}

// Whether the stack is known to be deeper there than at the entry.
static bool has_frame(const struct search *search, uint64_t address) {
    struct eh_entry entry;
    struct cfi_row row;
    return find_entry(search, address, &entry) &&
           cfi_row_at(&search->source->file->memory, &entry, address, &row) &&
           row.cfa.kind == CFI_REGISTER &&
           (row.cfa.source == REGISTER_FP ||
            (row.cfa.source == REGISTER_SP && row.cfa.operand != sizeof(uintptr_t)));
}

static const struct eh_range *part_at(const struct search *search, uint64_t address) {
    for (const struct eh_range *part = search->parts; part < search->parts + search->part_count;
         part++)
        if (address >= part->start && address < part->end)
            return part;
    return NULL;
}

// Returns NULL if the code has no known bounds, or there are too many parts.
static const struct eh_range *add_part(struct search *search, uint64_t address) {
    struct eh_entry entry;
    if (!part_at(search, address) && search->part_count < PART_LIMIT &&
        find_entry(search, address, &entry))
        search->parts[search->part_count++] = entry.code;
    return part_at(search, address);
}

// Intel SDM, volume 1, appendix B.
static uint32_t flags_that_fail(unsigned condition) {
    uint32_t failing = 0;
    for (unsigned flags = 0; flags < 32; flags++) {
        bool carry = flags & 1, parity = flags & 2, zero = flags & 4, sign = flags & 8;
        bool overflow = flags & 16, less = sign != overflow;
        bool holds[] = {overflow, carry, zero, carry || zero, sign, parity, less, less || zero};
        failing |= (uint32_t)(holds[condition >> 1] == (condition & 1)) << flags;
    }
    return failing;
}

static bool leave_at(struct search *search, uint64_t address, uint32_t not_taken) {
    search->leaves = true;
    return add_site(search, address, SITE_RETURN, not_taken);
}

static bool take_jump(struct search *search, uint64_t address, uint64_t target,
                      uint32_t not_taken) {
    AUTO_BUFFER struct buffer import = {0};
    const struct eh_range *part = part_at(search, target);
    bool is_framed = (!part || part->start == target) && has_frame(search, address);
    if (!part && import_stub_target(search->source->file, target, &import))
        target = functions_find_export(search->source->file, buffer_text(&import));
    if (!part && target && (is_framed || search->follows_tail_calls))
        part = add_part(search, target);
    if (!part && is_framed)
        return error_set(search->error, "its jump at 0x%" PRIx64 " leads to code of unknown length",
                         address);
    if (!part)
        return leave_at(search, address, not_taken);
    if (!VEC_PUSH(&search->targets, target))
        return error_set(search->error, "memory ran out");
    return is_framed || target != part->start ||
           (add_site(search, address, SITE_JUMP, not_taken) &&
            add_site(search, target, SITE_ARRIVAL, 0));
}

// Where `jmp *slot(%rip)` leads within the file, if that cannot change; or 0.
static uint64_t constant_target(const struct search *search, uint64_t slot) {
    const struct site_file *source = search->source;
    struct eh_entry entry;
    uintptr_t target;
    if (!source->is_loaded || slot - search->relro.p_vaddr >= search->relro.p_memsz ||
        !memory_read_word(source->memory, source->bias + slot, &target))
        return 0;
    target -= source->bias;
    return find_entry(search, target, &entry) && entry.code.start == target ? target : 0;
}

// It is a switch or a tail call. Within a frame it can only be the first.
static bool take_indirect_jump(struct search *search, uint64_t address,
                               const struct instruction *jump, bool follows_table_load) {
    bool has_no_base = jump->is_memory && jump->base == INSTRUCTION_NO_REGISTER;
    bool has_index = jump->index != INSTRUCTION_NO_REGISTER;
    if ((jump->is_memory ? has_no_base && has_index : follows_table_load) ||
        has_frame(search, address))
        return true;
    uint64_t slot = address + jump->length + (uint64_t)jump->displacement;
    uint64_t target = has_no_base ? constant_target(search, slot) : 0;
    return target ? take_jump(search, address, target, 0) : leave_at(search, address, 0);
}

static bool take_instruction(struct search *search, uint64_t address, const struct instruction *it,
                             bool follows_table_load) {
    uint64_t target = address + it->length + (uint64_t)it->immediate;
    if (it->is_vector || it->map > 1)
        return true;
    if ((it->opcode & 0xf0) == (it->map == 0 ? 0x70 : 0x80))
        return take_jump(search, address, target, flags_that_fail(it->opcode & 15));
    if (it->map != 0)
        return true;
    if (it->opcode == 0xc3)
        return add_site(search, address, SITE_RETURN, 0);
    if (it->opcode == 0xe9 || it->opcode == 0xeb)
        return take_jump(search, address, target, 0);
    if (it->opcode == 0xff && (it->reg & 7) == 4)
        return take_indirect_jump(search, address, it, follows_table_load);
    return true;
}

static bool scan_part(struct search *search, struct eh_range part) {
    if (part.end - part.start > LONGEST_PART)
        return error_set(search->error, "it is longer than %d bytes", LONGEST_PART);
    size_t since_table_load = TABLE_LOAD_DISTANCE;
    struct instruction it;
    for (uint64_t at = part.start; at < part.end; at += it.length) {
        if (!instruction_decode(&search->source->file->memory, at, &it) ||
            it.length > part.end - at)
            return error_set(search->error, "its code at 0x%" PRIx64 " cannot be decoded", at);
        // `movslq (table,index,4)`, or without optimisation a `cltq`.
        bool loads_offset =
            it.map == 0 && it.is_wide &&
            ((it.opcode == 0x63 && it.is_memory && it.scale == 4) || it.opcode == 0x98);
        since_table_load = loads_offset ? 0 : since_table_load + 1;
        if (!VEC_PUSH(&search->instructions, at))
            return error_set(search->error, "memory ran out");
        if (!take_instruction(search, at, &it, since_table_load < TABLE_LOAD_DISTANCE))
            return false;
    }
    return true;
}

static int compare_words(const void *left, const void *right) {
    uint64_t a = *(const uint64_t *)left;
    uint64_t b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

// Data among the code would put the decoding out of step, and a probe inside an instruction.
static bool check_targets(struct search *search) {
    uint64_t *starts = search->instructions.items;
    size_t count = search->instructions.count;
    if (count == 0)
        return error_set(search->error, "it has no code");
    qsort(starts, count, sizeof *starts, compare_words);
    VEC_EACH (target, &search->targets)
        if (!bsearch(target, starts, count, sizeof *starts, compare_words))
            return error_set(search->error, "it jumps into an instruction, at 0x%" PRIx64, *target);
    return true;
}

static bool run_search(struct search *search) {
    const struct found_function *function = search->function;
    Elf64_Phdr segment;
    for (size_t i = 0; elf_file_segment(search->source->file, i, &segment); i++) {
        if (segment.p_type == PT_GNU_EH_FRAME)
            search->eh_frame_hdr = segment.p_vaddr;
        else if (segment.p_type == PT_GNU_RELRO)
            search->relro = segment;
    }
    if (function->size > 0)
        search->parts[search->part_count++] =
            (struct eh_range){function->address, function->address + function->size};
    if (!add_part(search, function->address) || !VEC_PUSH(&search->targets, function->address))
        return error_set(search->error, "neither its symbol nor unwind data gives its length");
    if (function->cold_address)
        add_part(search, function->cold_address);
    if (!add_site(search, function->address, SITE_ENTRY, 0))
        return false;
    for (size_t i = 0; i < search->part_count; i++)
        if (!scan_part(search, search->parts[i]))
            return false;
    return check_targets(search);
}

bool sites_find(site_list *sites, const struct site_file *file,
                const struct found_function *function, uint32_t id, bool *leaves,
                struct error *error) {
    if (function->is_indirect)
        return error_set(error, "the loader chooses among several implementations of it");
    CLEANUP(search_deinit) struct search search = {file, function, true, .error = error};
    if (!run_search(&search)) { // perhaps only because of what it jumps to
        search_deinit(&search);
        search = (struct search){file, function, false, .error = error};
        if (!run_search(&search))
            return false;
    }
    if (!VEC_RESERVE(sites, sites->count + search.sites.count))
        return error_set(error, "memory ran out");
    VEC_EACH (site, &search.sites) {
        site->function = id;
        merge_site(sites, *site);
    }
    *leaves = search.leaves;
    return true;
}
