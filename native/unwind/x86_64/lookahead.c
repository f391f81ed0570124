// Signal context.
#include "native/unwind/x86_64/lookahead.h"

#include "native/unwind/x86_64/instruction.h"

enum {
    WORD = sizeof(uintptr_t)
};

struct value {
    uintptr_t bits;
    bool known;
};

struct path {
    struct registers registers;
    size_t store_count; // its stores are the first so many of the search's list
    bool has_passed_call;
};

struct search {
    const struct memory *memory;
    const struct lookahead_plan *plan;
    struct path path;
    struct path postponed[24];
    size_t postponed_count;
    uintptr_t branches[128]; // each is followed once, which ends loops
    size_t branch_count;
    struct {
        uintptr_t address;
        struct value value;
    } stores[64];
    struct lookahead_exit exit;
};

enum outcome {
    GO_ON,
    DEAD_END,
    ACCEPTED
};

static const struct value unknown = {0, false};

static unsigned dwarf_number(uint8_t number) {
    static const uint8_t low[] = {REGISTER_RAX, REGISTER_RCX, REGISTER_RDX, REGISTER_RBX,
                                  REGISTER_SP,  REGISTER_FP,  REGISTER_RSI, REGISTER_RDI};
    return number < ARRAY_LEN(low) ? low[number] : number;
}

static struct value get(const struct search *search, unsigned number) {
    const struct registers *registers = &search->path.registers;
    return (struct value){registers_get(registers, number), registers_know(registers, number)};
}

static void set(struct search *search, unsigned number, struct value value) {
    if (value.known)
        registers_set(&search->path.registers, number, value.bits);
    else
        search->path.registers.known &= ~REGISTER_BIT(number);
}

static struct value plus(struct value value, uintptr_t amount) {
    return (struct value){value.bits + amount, value.known};
}

static struct value load(const struct search *search, struct value address) {
    if (!address.known)
        return unknown;
    for (size_t i = search->path.store_count; i-- > 0;)
        if (search->stores[i].address == address.bits)
            return search->stores[i].value;
    uintptr_t bits;
    return memory_read_word(search->memory, address.bits, &bits) ? (struct value){bits, true}
                                                                 : unknown;
}

static enum outcome store(struct search *search, struct value address, struct value value) {
    if (!address.known)
        return GO_ON;
    if (search->path.store_count == ARRAY_LEN(search->stores))
        return DEAD_END;
    search->stores[search->path.store_count].address = address.bits;
    search->stores[search->path.store_count++].value = value;
    return GO_ON;
}

static enum outcome push(struct search *search, struct value value) {
    set(search, REGISTER_SP, plus(get(search, REGISTER_SP), -WORD));
    return store(search, get(search, REGISTER_SP), value);
}

static struct value pop(struct search *search) {
    struct value sp = get(search, REGISTER_SP);
    set(search, REGISTER_SP, plus(sp, WORD));
    return load(search, sp);
}

static struct value address_of(const struct search *search, const struct instruction *in) {
    if (in->base == INSTRUCTION_NO_REGISTER)
        return unknown;
    struct value address = plus(get(search, dwarf_number(in->base)), (uintptr_t)in->displacement);
    if (in->index == INSTRUCTION_NO_REGISTER)
        return address;
    struct value index = get(search, dwarf_number(in->index));
    return index.known ? plus(address, index.bits * in->scale) : unknown;
}

static struct value read_operand(const struct search *search, const struct instruction *in) {
    return in->is_memory ? load(search, address_of(search, in))
                         : get(search, dwarf_number(in->base));
}

// Offers the exit whose return address is `words` above the stack pointer. If that is not at the
// very top, the caller's fp is saved just below it.
static enum outcome offer(struct search *search, struct lookahead_exit how, size_t words) {
    struct value slot = plus(get(search, REGISTER_SP), words * WORD);
    if (!slot.known)
        return DEAD_END;
    struct lookahead_exit *exit = &search->exit;
    struct value below = load(search, plus(slot, -WORD));
    *exit = how;
    exit->state = &search->path.registers;
    exit->popped = below.bits;
    exit->has_passed_call = search->path.has_passed_call;
    exit->caller = search->path.registers;
    struct value fp = words > 0 ? below : get(search, REGISTER_FP);
    registers_return_to(&exit->caller, load(search, slot).bits, slot.bits + WORD,
                        fp.known ? fp.bits : 0);
    exit->caller.known |= search->path.registers.known & REGISTERS_CALLEE_SAVED;
    return search->plan->accept(search->plan->argument, exit) ? ACCEPTED : DEAD_END;
}

static bool in_range(const struct search *search, uintptr_t address) {
    return address >= search->plan->start && address < search->plan->end;
}

static enum outcome branch(struct search *search, int64_t distance, bool is_conditional) {
    uintptr_t next = registers_pc(&search->path.registers);
    uintptr_t target = next + (uintptr_t)distance;
    if (!in_range(search, target))
        return is_conditional ? GO_ON
                              : offer(search, (struct lookahead_exit){LOOKAHEAD_JUMP_OUT}, 0);
    for (size_t i = 0; i < search->branch_count; i++)
        if (search->branches[i] == next)
            return DEAD_END;
    if (search->branch_count == ARRAY_LEN(search->branches))
        return DEAD_END;
    search->branches[search->branch_count++] = next;

    struct path *taken = &search->path;
    if (is_conditional) {
        if (search->postponed_count == ARRAY_LEN(search->postponed))
            return GO_ON;
        taken = &search->postponed[search->postponed_count++];
        *taken = search->path;
    }
    taken->registers.value[REGISTER_PC] = target;
    return GO_ON;
}

static enum outcome call(struct search *search) {
    search->path.registers.known &=
        REGISTERS_CALLEE_SAVED | REGISTER_BIT(REGISTER_SP) | REGISTER_BIT(REGISTER_PC);
    search->path.has_passed_call = true;
    return search->plan->stop_at_calls ? DEAD_END : GO_ON;
}

static enum outcome move(struct search *search, const struct instruction *in, bool to_reg) {
    unsigned reg = dwarf_number(in->reg);
    unsigned other = dwarf_number(in->base);
    if (in->is_memory && !to_reg) {
        // Stores elsewhere cannot change a return address, and would only fill the list.
        bool on_stack = other == REGISTER_SP && in->is_wide;
        return on_stack ? store(search, address_of(search, in), get(search, reg)) : GO_ON;
    }
    unsigned to = to_reg ? reg : other;
    unsigned from = to_reg ? other : reg;
    if (to == REGISTER_FP && from == REGISTER_SP && !in->is_memory && in->is_wide) {
        struct value saved = load(search, get(search, REGISTER_SP));
        if (saved.known && saved.bits == get(search, REGISTER_FP).bits &&
            offer(search, (struct lookahead_exit){LOOKAHEAD_NEW_FRAME}, 1) == ACCEPTED)
            return ACCEPTED;
    }
    // On a path that the code will not take, this may be any address. Failing there is no mishap.
    unsigned failures = guard_failures;
    set(search, to, !in->is_wide ? unknown : to_reg ? read_operand(search, in) : get(search, reg));
    guard_failures = failures;
    return GO_ON;
}

// `operation` is the number that the eight basic operations have in opcodes and in ModRM.
static void calculate(struct search *search, const struct instruction *in, unsigned operation,
                      uint8_t destination, struct value operand) {
    enum {
        ADD = 0,
        AND = 4,
        SUB = 5,
        CMP = 7
    };
    unsigned number = dwarf_number(destination);
    struct value value = get(search, number);
    if (operation == CMP)
        return;
    value.known &=
        operand.known && in->is_wide && (operation == ADD || operation == AND || operation == SUB);
    value.bits = operation == AND ? value.bits & operand.bits
                                  : value.bits + (operation == SUB ? -operand.bits : operand.bits);
    set(search, number, value);
}

static void forget_operand(struct search *search, const struct instruction *in) {
    if (!in->is_memory)
        set(search, dwarf_number(in->base), unknown);
}

static enum outcome jump_indirectly(struct search *search, const struct instruction *in) {
    struct lookahead_exit how = {in->is_memory ? LOOKAHEAD_JUMP_BY_MEMORY
                                               : LOOKAHEAD_JUMP_BY_REGISTER};
    how.target = in->is_memory ? 0 : read_operand(search, in).bits;
    how.is_by_import = in->base == INSTRUCTION_NO_REGISTER && in->index == INSTRUCTION_NO_REGISTER;
    return offer(search, how, 0);
}

static enum outcome execute_group_ff(struct search *search, const struct instruction *in) {
    enum {
        CALL = 2,
        JUMP = 4,
        PUSH = 6
    };
    switch (in->reg & 7) {
    case CALL:
        return call(search);
    case JUMP:
        return jump_indirectly(search, in);
    case PUSH:
        return push(search, read_operand(search, in));
    default:
        forget_operand(search, in);
        return GO_ON;
    }
}

static enum outcome execute_one_byte(struct search *search, const struct instruction *in) {
    unsigned reg = dwarf_number(in->reg);
    switch (in->opcode) {
    case 0x00 ... 0x3f: // add, or, adc, sbb, and, sub, xor, cmp
        if ((in->opcode & 7) == 3)
            calculate(search, in, in->opcode >> 3, in->reg,
                      in->is_memory ? unknown : read_operand(search, in));
        else if ((in->opcode & 7) == 1 && !in->is_memory)
            calculate(search, in, in->opcode >> 3, in->base, get(search, reg));
        else if ((in->opcode & 7) == 5)
            calculate(search, in, in->opcode >> 3, 0, unknown);
        return GO_ON;
    case 0x81: // the same, with an immediate
    case 0x83:
        if (!in->is_memory)
            calculate(search, in, in->reg & 7, in->base,
                      (struct value){(uintptr_t)in->immediate, true});
        return GO_ON;
    case 0x50 ... 0x57:
        return push(search, get(search, dwarf_number(in->opcode_register)));
    case 0x58 ... 0x5f:
        set(search, dwarf_number(in->opcode_register), pop(search));
        return GO_ON;
    case 0x68: // push immediate
    case 0x6a:
    case 0x9c: // push flags
        return push(search, unknown);
    case 0x8f: // pop to memory
    case 0x9d: // pop flags
        pop(search);
        return GO_ON;
    case 0xc9: // leave
        set(search, REGISTER_SP, get(search, REGISTER_FP));
        set(search, REGISTER_FP, pop(search));
        return GO_ON;
    case 0x89:
    case 0x8b:
        return move(search, in, in->opcode == 0x8b);
    case 0x8d: // lea
        set(search, reg, in->is_wide ? address_of(search, in) : unknown);
        return GO_ON;
    case 0x87: // xchg
        forget_operand(search, in);
        __attribute__((fallthrough));
    case 0x63: // movsxd
    case 0x69: // imul
    case 0x6b:
        set(search, reg, unknown);
        return GO_ON;
    case 0xb8 ... 0xbf: // mov immediate
        set(search, dwarf_number(in->opcode_register), unknown);
        return GO_ON;
    case 0xf7: // not and neg write their operand; test and the multiplications do not
        if ((in->reg & 6) != 2)
            return GO_ON;
        __attribute__((fallthrough));
    case 0xc7: // mov immediate
    case 0xc1: // shifts
    case 0xd1:
    case 0xd3:
        forget_operand(search, in);
        return GO_ON;
    case 0x70 ... 0x7f:
    case 0xe0 ... 0xe3:
        return branch(search, in->immediate, true);
    case 0xe9:
    case 0xeb:
        return branch(search, in->immediate, false);
    case 0xe8:
        return call(search);
    case 0xff:
        return execute_group_ff(search, in);
    case 0xc3:
        return offer(search, (struct lookahead_exit){LOOKAHEAD_RETURN}, 0);
    case 0xc2: // ret that pops arguments
    case 0xc8: // enter
    case 0xcc: // int3
    case 0xf4: // hlt
        return DEAD_END;
    default:
        return GO_ON;
    }
}

static enum outcome execute_two_byte(struct search *search, const struct instruction *in) {
    switch (in->opcode) {
    case 0x80 ... 0x8f:
        return branch(search, in->immediate, true);
    case 0x0b: // ud2
        return DEAD_END;
    case 0x40 ... 0x4f: // cmov; one to the stack pointer is taken as not done, as a branch may be
        if (dwarf_number(in->reg) == REGISTER_SP)
            return GO_ON;
        __attribute__((fallthrough));
    case 0xaf:          // imul
    case 0xb6 ... 0xb8: // movzx, popcnt
    case 0xbc ... 0xbf: // bit scans, movsx
        set(search, dwarf_number(in->reg), unknown);
        return GO_ON;
    default:
        return GO_ON;
    }
}

static enum outcome execute(struct search *search) {
    const struct lookahead_plan *plan = search->plan;
    uintptr_t pc = registers_pc(&search->path.registers);
    struct instruction in;
    if (pc == plan->goal)
        return offer(search, (struct lookahead_exit){LOOKAHEAD_ARRIVAL},
                     plan->frame_size / WORD - 1);
    if (!in_range(search, pc) || !instruction_decode(search->memory, pc, &in))
        return DEAD_END;
    search->path.registers.value[REGISTER_PC] += in.length;
    if (in.is_vector || in.map > 1)
        return GO_ON;
    return in.map == 0 ? execute_one_byte(search, &in) : execute_two_byte(search, &in);
}

bool lookahead_run(const struct memory *memory, const struct lookahead_plan *plan,
                   struct registers *registers) {
    struct search search; // not zeroed: most of it is never used
    search.memory = memory;
    search.plan = plan;
    search.path = (struct path){.registers = *registers};
    search.postponed_count = search.branch_count = 0;
    for (unsigned left = plan->budget; left > 0; left--) {
        enum outcome outcome = execute(&search);
        if (outcome == ACCEPTED) {
            *registers = search.exit.caller;
            return true;
        }
        if (outcome == DEAD_END) {
            if (search.postponed_count == 0)
                break;
            search.path = search.postponed[--search.postponed_count];
        }
    }
    return false;
}
