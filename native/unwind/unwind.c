// Signal context.
#include "native/unwind/unwind.h"

#include "native/base/hash.h"
#include "native/unwind/cfi_index.h"
#include "native/unwind/expression.h"

// Nearly every row says: the CFA is a register plus an offset, the return address is just below
// it, and some callee-saved registers are below that. Such a row is packed into one word:
//   bit 0       set
//   bits 1-4    the CFA's register
//   bits 5-33   the CFA's offset
//   bits 34-63  five for each callee-saved register, in order: words below the CFA, or 0 for same
enum {
    SOURCE_SHIFT = 1,
    OFFSET_SHIFT = 5,
    SLOTS_SHIFT = 34,
    OFFSET_MASK = (1 << (SLOTS_SHIFT - OFFSET_SHIFT)) - 1,
    SLOT_BITS = 5,
    SLOT_MASK = (1 << SLOT_BITS) - 1,
    PACKED_FIRST_FRAME = 2,
    WORD = sizeof(uintptr_t),
};

// Returns 0 for a row that does not fit.
static uint64_t pack(const struct cfi_row *row) {
    const struct cfi_rule *cfa = &row->cfa;
    const struct cfi_rule *pc = &row->registers[REGISTER_PC];
    if (pc->kind == CFI_UNDEFINED)
        return PACKED_FIRST_FRAME;
    if (cfa->kind != CFI_REGISTER || cfa->source >= REGISTER_PC ||
        (uint64_t)cfa->operand > OFFSET_MASK || pc->kind != CFI_AT_OFFSET || pc->operand != -WORD)
        return 0;
    for (unsigned number = 0; number < REGISTER_PC; number++)
        if (!(REGISTERS_CALLEE_SAVED & REGISTER_BIT(number)) &&
            row->registers[number].kind != CFI_SAME)
            return 0;
    uint64_t packed =
        1 | (uint64_t)cfa->source << SOURCE_SHIFT | (uint64_t)cfa->operand << OFFSET_SHIFT;
    unsigned shift = SLOTS_SHIFT;
    for (uint32_t left = REGISTERS_CALLEE_SAVED; left; left &= left - 1, shift += SLOT_BITS) {
        const struct cfi_rule *rule = &row->registers[__builtin_ctz(left)];
        uint64_t below = -(uint64_t)rule->operand;
        if (rule->kind == CFI_AT_OFFSET && below % WORD == 0 && below / WORD - 1 < SLOT_MASK)
            packed |= below / WORD << shift;
        else if (rule->kind != CFI_SAME)
            return 0;
    }
    return packed;
}

static enum unwind_status step_packed(uint64_t packed, const struct memory *memory,
                                      struct registers *registers) {
    if (packed == PACKED_FIRST_FRAME)
        return UNWIND_FIRST_FRAME;
    unsigned source = packed >> SOURCE_SHIFT & 15;
    uint32_t usable = registers->known | registers->carried;
    if (!(usable & REGISTER_BIT(source)))
        return UNWIND_LOST_REGISTER;
    uintptr_t cfa = registers->value[source] + (packed >> OFFSET_SHIFT & OFFSET_MASK);
    uintptr_t pc;
    if (cfa <= registers_sp(registers) || !memory_read_word(memory, cfa - WORD, &pc))
        return UNWIND_BAD_STACK;

    registers->carried = usable & ~REGISTERS_CALLEE_SAVED;
    registers->known &= REGISTERS_CALLEE_SAVED;
    uint32_t left = REGISTERS_CALLEE_SAVED;
    for (uint64_t slots = packed >> SLOTS_SHIFT; slots; slots >>= SLOT_BITS, left &= left - 1) {
        unsigned number = (unsigned)__builtin_ctz(left);
        uintptr_t value;
        if (!(slots & SLOT_MASK))
            continue;
        if (memory_read_word(memory, cfa - (slots & SLOT_MASK) * WORD, &value))
            registers_set(registers, number, value);
        else
            registers->known &= ~REGISTER_BIT(number);
    }
    registers_set(registers, REGISTER_SP, cfa);
    registers_set(registers, REGISTER_PC, pc);
    registers->interrupted = false;
    return UNWIND_STEPPED;
}

// `cfa` is NULL while the CFA itself is worked out.
static bool apply_rule(const struct cfi_rule *rule, const struct memory *memory,
                       const struct registers *registers, const uintptr_t *cfa, uintptr_t *value) {
    switch (rule->kind) {
    case CFI_AT_OFFSET:
    case CFI_IS_OFFSET:
        if (!cfa)
            return false;
        *value = *cfa + (uintptr_t)rule->operand;
        return rule->kind == CFI_IS_OFFSET || memory_read_word(memory, *value, value);
    case CFI_REGISTER:
        *value = registers_get(registers, rule->source) + (uintptr_t)rule->operand;
        return registers_know(registers, rule->source);
    case CFI_AT_EXPRESSION:
    case CFI_IS_EXPRESSION:
        return expression_evaluate(memory, rule, registers, cfa, value) &&
               (rule->kind == CFI_IS_EXPRESSION || memory_read_word(memory, *value, value));
    default:
        return false;
    }
}

static enum unwind_status step_by_row(const struct cfi_row *row, bool is_signal_frame,
                                      const struct memory *memory, struct registers *registers) {
    struct registers frame = *registers;
    frame.known |= frame.carried;
    uintptr_t cfa;
    if (!apply_rule(&row->cfa, memory, &frame, NULL, &cfa))
        return UNWIND_LOST_REGISTER;
    struct registers caller = frame;
    caller.carried = frame.known & ~REGISTERS_CALLEE_SAVED;
    caller.known &= REGISTERS_CALLEE_SAVED;
    caller.interrupted = is_signal_frame;
    registers_set(&caller, REGISTER_SP, cfa);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uintptr_t value;
        if (apply_rule(&row->registers[number], memory, &frame, &cfa, &value)) {
            registers_set(&caller, number, value);
        } else if (row->registers[number].kind != CFI_SAME) {
            caller.known &= ~REGISTER_BIT(number);
            caller.carried &= ~REGISTER_BIT(number);
        }
    }
    if (!registers_know(&caller, REGISTER_PC) || !registers_know(&caller, REGISTER_SP))
        return UNWIND_BAD_STACK;
    // A handler may run on another stack, and interrupted code may hold its return address in a
    // register. Every other caller is higher up.
    if (!is_signal_frame &&
        registers_sp(&caller) < registers_sp(registers) + !registers->interrupted)
        return UNWIND_BAD_STACK;
    *registers = caller;
    return UNWIND_STEPPED;
}

enum unwind_status unwind_step(struct unwind_cache *cache, const struct module *module,
                               const struct memory *memory, struct registers *registers) {
    uintptr_t site = registers_site(registers);
    uint64_t key = hash_word((uint64_t)module->image << 40 | (site - module->bias));
    __typeof__(&cache->entries[0]) cached = &cache->entries[key % ARRAY_LEN(cache->entries)];
    // The check is the key mixed with the rule, so halves from two writers do not match.
    uint64_t packed = atomic_load_explicit(&cached->rule, memory_order_relaxed);
    if (LIKELY(packed &&
               atomic_load_explicit(&cached->check, memory_order_relaxed) == (key ^ packed)))
        return step_packed(packed, memory, registers);

    struct eh_entry entry;
    struct cfi_row row;
    enum eh_status status = cfi_index_find(memory, module, site, &entry);
    if (status == EH_NOT_COVERED)
        return UNWIND_NO_DATA;
    if (status != EH_FOUND || !cfi_row_at(memory, &entry, site, &row))
        return UNWIND_BAD_DATA;
    packed = entry.is_signal_frame ? 0 : pack(&row);
    if (!packed)
        return step_by_row(&row, entry.is_signal_frame, memory, registers);
    atomic_store_explicit(&cached->rule, packed, memory_order_relaxed);
    atomic_store_explicit(&cached->check, key ^ packed, memory_order_relaxed);
    return step_packed(packed, memory, registers);
}
