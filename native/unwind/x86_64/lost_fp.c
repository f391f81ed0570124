// Signal context.
#include "native/unwind/x86_64/lost_fp.h"

#include "native/unwind/eh_frame.h"
#include "native/unwind/x86_64/instruction.h"

enum {
    WORD = sizeof(uintptr_t),
    RSP = 4, // as instructions number them
    RBP = 5,
    LONGEST_FUNCTION = 1 << 16,
    FARTHEST_SEARCH = 1 << 16,
};

// How far the stack pointer is below rbp.
struct frame_size {
    bool has_fp;
    bool in_prologue;
    bool is_dynamic; // it is at least this far
    int64_t fixed;
    int64_t arguments; // pushed for the coming call
};

static bool is_transfer(const struct instruction *in) {
    if (in->map == 1)
        return (in->opcode & 0xf0) == 0x80;
    return in->map == 0 && ((in->opcode & 0xf0) == 0x70 || in->opcode == 0xe8 ||
                            in->opcode == 0xe9 || in->opcode == 0xeb || in->opcode == 0xc3 ||
                            (in->opcode == 0xff && (in->reg == 2 || in->reg == 4)));
}

static void follow(struct frame_size *size, const struct instruction *in) {
    if (is_transfer(in)) {
        size->in_prologue = false;
        size->arguments = 0;
    }
    if (in->map != 0 || in->is_vector)
        return;
    bool on_sp = in->is_wide && !in->is_memory && in->base == RSP;
    bool to_sp = in->is_wide && in->reg == RSP;
    bool has_immediate = in->opcode == 0x81 || in->opcode == 0x83;
    int64_t *depth = size->in_prologue ? &size->fixed : &size->arguments;
    if (!size->has_fp)
        size->has_fp = size->in_prologue =
            !in->is_memory && ((in->opcode == 0x89 && to_sp && in->base == RBP) ||
                               (in->opcode == 0x8b && on_sp && in->reg == RBP));
    else if ((in->opcode & 0xf8) == 0x50 || in->opcode == 0x68 || in->opcode == 0x6a ||
             (in->opcode == 0xff && in->reg == 6))
        *depth += WORD;
    else if (has_immediate && on_sp && in->reg == 5) // sub
        *depth += in->immediate;
    else if (has_immediate && on_sp && in->reg == 0 && in->immediate < 0) // add
        *depth -= in->immediate;
    else if ((on_sp &&
              (in->opcode == 0x29 || in->opcode == 0x89 || (has_immediate && in->reg == 4))) ||
             (to_sp && (in->opcode == 0x2b || in->opcode == 0x8b)))
        size->is_dynamic = true;
}

// The whole function is read, because an alloca may lie on a path that jumps back.
static bool measure(const struct memory *memory, struct eh_range code, uintptr_t site,
                    int64_t *depth, bool *is_dynamic) {
    struct frame_size size = {0};
    struct instruction in;
    *depth = -1;
    for (uintptr_t at = code.start; at < code.end; at += in.length) {
        if (at - code.start > LONGEST_FUNCTION || !instruction_decode(memory, at, &in))
            return false;
        if (site - at < in.length && size.has_fp)
            *depth = size.fixed + size.arguments;
        follow(&size, &in);
    }
    *is_dynamic = size.is_dynamic;
    return *depth >= 0;
}

// Whether the call before `address` is known to go to `function`, directly or through an import.
static bool calls(const struct memory *memory, uintptr_t address, uintptr_t function) {
    struct instruction in;
    uintptr_t target = address - 6;
    if (instruction_decode(memory, address - 5, &in) && in.map == 0 && in.opcode == 0xe8)
        target = address + (uintptr_t)in.immediate;
    for (int step = 0; step < 2 && target != function && instruction_decode(memory, target, &in);
         step++) {
        target += in.length; // past an endbr64, or to where a displacement counts from
        if (in.map == 0 && in.opcode == 0xff && in.is_memory && in.base == INSTRUCTION_NO_REGISTER)
            return memory_read_word(memory, target + (uintptr_t)in.displacement, &target) &&
                   target == function;
    }
    return target == function;
}

bool lost_fp_step(struct unwind_cache *cache, const struct module *module,
                  const struct memory *memory, struct registers *registers) {
    uintptr_t site = registers_site(registers);
    struct eh_entry entry;
    int64_t depth;
    bool is_dynamic;
    if (registers_know(registers, REGISTER_FP) ||
        eh_frame_find(memory, module->eh_frame_hdr, site, &entry) != EH_FOUND ||
        !measure(memory, entry.code, site, &depth, &is_dynamic))
        return false;
    uintptr_t first = registers_sp(registers) + (uintptr_t)depth;
    for (uintptr_t fp = first, address; fp - first <= (is_dynamic ? FARTHEST_SEARCH : 0);
         fp += WORD) {
        if (!memory_read_word(memory, fp + WORD, &address))
            break;
        // A frame of unknown size holds stale return addresses, so only a call of this function
        // will do.
        if (fp % 16 != 0 || address < 4096 || !instruction_follows_call(memory, address) ||
            (is_dynamic && !calls(memory, address, entry.code.start)))
            continue;
        struct registers caller = *registers;
        registers_set(&caller, REGISTER_FP, fp);
        if (unwind_step(cache, module, memory, &caller) != UNWIND_STEPPED ||
            registers_pc(&caller) != address)
            break;
        *registers = caller;
        return true;
    }
    return false;
}
