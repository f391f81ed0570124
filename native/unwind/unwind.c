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

static void leave_frame(struct registers *registers, uintptr_t pc, uintptr_t sp) {
    registers->carried = (registers->known | registers->carried) & ~REGISTERS_CALLEE_SAVED;
    registers->known &= REGISTERS_CALLEE_SAVED;
    registers_set(registers, REGISTER_SP, sp);
    registers_set(registers, REGISTER_PC, pc);
    registers->interrupted = false;
}

static void restore(const struct memory *memory, struct registers *registers, unsigned number,
                    uintptr_t from) {
    uintptr_t value;
    if (memory_read_word(memory, from, &value))
        registers_set(registers, number, value);
    else
        registers->known &= ~REGISTER_BIT(number);
}

static enum unwind_status step_packed(uint64_t packed, const struct memory *memory,
                                      struct registers *registers) {
    if (packed == PACKED_FIRST_FRAME)
        return UNWIND_FIRST_FRAME;
    unsigned source = packed >> SOURCE_SHIFT & 15;
    if (!((registers->known | registers->carried) & REGISTER_BIT(source)))
        return UNWIND_LOST_REGISTER;
    uintptr_t cfa = registers->value[source] + (packed >> OFFSET_SHIFT & OFFSET_MASK);
    uintptr_t pc;
    if (cfa <= registers_sp(registers) || !memory_read_word(memory, cfa - WORD, &pc))
        return UNWIND_BAD_STACK;

    leave_frame(registers, pc, cfa);
    uint32_t left = REGISTERS_CALLEE_SAVED;
    for (uint64_t slots = packed >> SLOTS_SHIFT; slots; slots >>= SLOT_BITS, left &= left - 1)
        if (slots & SLOT_MASK)
            restore(memory, registers, (unsigned)__builtin_ctz(left),
                    cfa - (slots & SLOT_MASK) * WORD);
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

static uint64_t key_of(const struct module *module, uintptr_t site) {
    return ((uint64_t)module->image << 40 | (site - module->bias)) * UINT64_C(0x9e3779b97f4a7c15);
}

static struct unwind_cached *entry_of(struct unwind_cache *cache, uint64_t key) {
    return &cache->entries[key / (UINT64_MAX / ARRAY_LEN(cache->entries) + 1)];
}

// Returns 0 if there is none. The check is the key mixed with the rule, so halves from two writers
// do not match.
static uint64_t cached_rule(struct unwind_cache *cache, uint64_t key) {
    const struct unwind_cached *cached = entry_of(cache, key);
    uint64_t packed = atomic_load_explicit(&cached->rule, memory_order_relaxed);
    uint64_t check = atomic_load_explicit(&cached->check, memory_order_relaxed);
    return LIKELY(check == (hash_word(key) ^ packed)) ? packed : 0;
}

// Only where each register was last saved is followed. They are read at the end.
size_t unwind_run(struct unwind_cache *cache, const struct module *module,
                  struct registers *registers, uint64_t tag, uint64_t *sites, size_t room) {
    enum {
        SAVED = __builtin_popcount(REGISTERS_CALLEE_SAVED),
        FP_SLOT = __builtin_popcount(REGISTERS_CALLEE_SAVED & (REGISTER_BIT(REGISTER_FP) - 1))
    };
    const struct module own = *module;
    uintptr_t saved_at[SAVED] = {0};
    uintptr_t sp = registers_sp(registers);
    uintptr_t pc = registers_pc(registers);
    size_t count = 0;
    while (count < room && pc - 1 - own.start < own.end - own.start) {
        uint64_t packed = cached_rule(cache, key_of(&own, pc - 1));
        unsigned source = packed >> SOURCE_SHIFT & 15;
        uintptr_t base = sp;
        if (!(packed & 1) || (source != REGISTER_SP && source != REGISTER_FP))
            break;
        if (source == REGISTER_FP && !saved_at[FP_SLOT])
            base = registers_fp(registers);
        else if (source == REGISTER_FP && !guard_load_word(saved_at[FP_SLOT], &base))
            break;
        uintptr_t cfa = base + (packed >> OFFSET_SHIFT & OFFSET_MASK);
        uintptr_t caller;
        if (cfa <= sp || !guard_load_word(cfa - WORD, &caller))
            break;
#pragma GCC unroll 8
        for (unsigned slot = 0; slot < SAVED; slot++) {
            uintptr_t below = (packed >> (SLOTS_SHIFT + slot * SLOT_BITS) & SLOT_MASK) * WORD;
            saved_at[slot] = below ? cfa - below : saved_at[slot];
        }
        sites[count++] = tag + (pc - 1 - own.bias);
        sp = cfa;
        pc = caller;
    }
    if (count == 0)
        return 0;
    leave_frame(registers, pc, sp);
#pragma GCC unroll 8
    for (uint32_t slot = 0, left = REGISTERS_CALLEE_SAVED; slot < SAVED; slot++) {
        if (saved_at[slot])
            restore(NULL, registers, (unsigned)__builtin_ctz(left), saved_at[slot]);
        left &= left - 1;
    }
    return count;
}

enum unwind_status unwind_step(struct unwind_cache *cache, const struct module *module,
                               const struct memory *memory, struct registers *registers) {
    uintptr_t site = registers_site(registers);
    uint64_t key = key_of(module, site);
    uint64_t packed = cached_rule(cache, key);
    if (LIKELY(packed))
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
    struct unwind_cached *cached = entry_of(cache, key);
    atomic_store_explicit(&cached->rule, packed, memory_order_relaxed);
    atomic_store_explicit(&cached->check, hash_word(key) ^ packed, memory_order_relaxed);
    return step_packed(packed, memory, registers);
}
