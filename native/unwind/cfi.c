// Signal context.
#include "native/unwind/cfi.h"

enum {
    OP_NOP,
    OP_SET_LOC,
    OP_ADVANCE_LOC1,
    OP_ADVANCE_LOC2,
    OP_ADVANCE_LOC4,
    OP_OFFSET_EXTENDED,
    OP_RESTORE_EXTENDED,
    OP_UNDEFINED,
    OP_SAME_VALUE,
    OP_REGISTER,
    OP_REMEMBER_STATE,
    OP_RESTORE_STATE,
    OP_DEF_CFA,
    OP_DEF_CFA_REGISTER,
    OP_DEF_CFA_OFFSET,
    OP_DEF_CFA_EXPRESSION,
    OP_EXPRESSION,
    OP_OFFSET_EXTENDED_SF,
    OP_DEF_CFA_SF,
    OP_DEF_CFA_OFFSET_SF,
    OP_VAL_OFFSET,
    OP_VAL_OFFSET_SF,
    OP_VAL_EXPRESSION,
    OP_GNU_ARGS_SIZE = 0x2e,
    OP_GNU_NEGATIVE_OFFSET_EXTENDED,
    // These three hold an operand in their low six bits.
    OP_ADVANCE_LOC = 0x40,
    OP_OFFSET = 0x80,
    OP_RESTORE = 0xc0,
};

enum {
    LONGEST_INSTRUCTION = 24, // without the body of an expression
    REMEMBERED_STATES = 16,
};

struct machine {
    const struct eh_entry *entry;
    uintptr_t location;
    struct cfi_row *row;
    struct cfi_row initial;
    // DWARF does not let the CFA's register or offset be changed alone after an expression.
    // Hand-written code does it, and libgcc then goes on from the last offset.
    int64_t cfa_offset;
    struct {
        struct cfi_row row;
        int64_t cfa_offset;
    } remembered[REMEMBERED_STATES];
    size_t remembered_count;
    struct cfi_rule discarded; // takes the rules of registers that we do not follow

    // Programs can be tens of kilobytes long, so they are read through a window.
    uint8_t window[256];
    uintptr_t window_address;
    struct cursor cursor;
};

static struct cfi_rule *rule_of(struct machine *machine, uint64_t number) {
    return number < REGISTER_COUNT ? &machine->row->registers[number] : &machine->discarded;
}

static uint8_t read_source(struct machine *machine) {
    uint64_t number = cursor_uleb(&machine->cursor);
    return (uint8_t)MIN(number, (uint64_t)REGISTER_COUNT);
}

static int64_t read_factored(struct machine *machine, bool is_signed) {
    return (int64_t)(cursor_leb(&machine->cursor, is_signed) *
                     (uint64_t)machine->entry->data_alignment);
}

static struct cfi_rule read_expression(struct machine *machine, enum cfi_rule_kind kind) {
    struct cursor *cursor = &machine->cursor;
    uint64_t size = cursor_uleb(cursor);
    uintptr_t address = machine->window_address + cursor->at;
    bool failed = cursor->failed || size > UINT16_MAX;
    machine->window_address = address + size;
    *cursor = (struct cursor){.data = machine->window, .failed = failed};
    return (struct cfi_rule){.kind = kind, .size = (uint16_t)size, .operand = (int64_t)address};
}

static void restore(struct machine *machine, uint64_t number) {
    if (number < REGISTER_COUNT)
        machine->row->registers[number] = machine->initial.registers[number];
}

// The instructions that name a register and then give its rule.
static struct cfi_rule read_rule(struct machine *machine, uint8_t op) {
    bool is_signed = op == OP_OFFSET_EXTENDED_SF || op == OP_VAL_OFFSET_SF;
    switch (op) {
    case OP_UNDEFINED:
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    case OP_SAME_VALUE:
        return (struct cfi_rule){.kind = CFI_SAME};
    case OP_REGISTER:
        return (struct cfi_rule){.kind = CFI_REGISTER, .source = read_source(machine)};
    case OP_EXPRESSION:
        return read_expression(machine, CFI_AT_EXPRESSION);
    case OP_VAL_EXPRESSION:
        return read_expression(machine, CFI_IS_EXPRESSION);
    case OP_OFFSET_EXTENDED:
    case OP_OFFSET_EXTENDED_SF:
        return (struct cfi_rule){.kind = CFI_AT_OFFSET,
                                 .operand = read_factored(machine, is_signed)};
    case OP_GNU_NEGATIVE_OFFSET_EXTENDED:
        return (struct cfi_rule){.kind = CFI_AT_OFFSET,
                                 .operand = (int64_t) - (uint64_t)read_factored(machine, false)};
    case OP_VAL_OFFSET:
    case OP_VAL_OFFSET_SF:
        return (struct cfi_rule){.kind = CFI_IS_OFFSET,
                                 .operand = read_factored(machine, is_signed)};
    default:
        machine->cursor.failed = true;
        return (struct cfi_rule){.kind = CFI_UNDEFINED};
    }
}

static bool execute_extended(struct machine *machine, uint8_t op) {
    struct cursor *cursor = &machine->cursor;
    struct cfi_rule *cfa = &machine->row->cfa;
    switch (op) {
    case OP_NOP:
        break;
    case OP_SET_LOC:
        machine->location =
            eh_read_pointer(cursor, machine->entry->pointer_encoding, machine->window_address) +
            machine->entry->code_shift;
        break;
    case OP_ADVANCE_LOC1:
    case OP_ADVANCE_LOC2:
    case OP_ADVANCE_LOC4:
        machine->location +=
            cursor_unsigned(cursor, 1U << (op - OP_ADVANCE_LOC1)) * machine->entry->code_alignment;
        break;
    case OP_RESTORE_EXTENDED:
        restore(machine, cursor_uleb(cursor));
        break;
    case OP_REMEMBER_STATE:
        if (machine->remembered_count == REMEMBERED_STATES)
            return false;
        machine->remembered[machine->remembered_count].row = *machine->row;
        machine->remembered[machine->remembered_count++].cfa_offset = machine->cfa_offset;
        break;
    case OP_RESTORE_STATE:
        if (machine->remembered_count == 0)
            return false;
        *machine->row = machine->remembered[--machine->remembered_count].row;
        machine->cfa_offset = machine->remembered[machine->remembered_count].cfa_offset;
        break;
    case OP_DEF_CFA:
    case OP_DEF_CFA_SF:
    case OP_DEF_CFA_REGISTER:
        *cfa = (struct cfi_rule){.kind = CFI_REGISTER, .source = read_source(machine)};
        if (op != OP_DEF_CFA_REGISTER)
            machine->cfa_offset =
                op == OP_DEF_CFA ? (int64_t)cursor_uleb(cursor) : read_factored(machine, true);
        cfa->operand = machine->cfa_offset;
        break;
    case OP_DEF_CFA_OFFSET:
    case OP_DEF_CFA_OFFSET_SF:
        machine->cfa_offset =
            op == OP_DEF_CFA_OFFSET ? (int64_t)cursor_uleb(cursor) : read_factored(machine, true);
        if (cfa->kind == CFI_REGISTER)
            cfa->operand = machine->cfa_offset;
        break;
    case OP_DEF_CFA_EXPRESSION:
        *cfa = read_expression(machine, CFI_IS_EXPRESSION);
        break;
    case OP_GNU_ARGS_SIZE:
        cursor_uleb(cursor);
        break;
    default: {
        struct cfi_rule *rule = rule_of(machine, cursor_uleb(cursor));
        *rule = read_rule(machine, op);
    }
    }
    return true;
}

static bool execute(struct machine *machine) {
    uint8_t op = cursor_byte(&machine->cursor);
    uint8_t operand = op & 0x3f;
    switch (op & 0xc0) {
    case OP_ADVANCE_LOC:
        machine->location += operand * machine->entry->code_alignment;
        return true;
    case OP_OFFSET:
        *rule_of(machine, operand) = read_rule(machine, OP_OFFSET_EXTENDED);
        return true;
    case OP_RESTORE:
        restore(machine, operand);
        return true;
    default:
        return execute_extended(machine, op);
    }
}

static bool run(struct machine *machine, const struct memory *memory, struct eh_range program,
                uintptr_t pc) {
    struct cursor *cursor = &machine->cursor;
    machine->window_address = program.start;
    *cursor = cursor_of(machine->window, 0);
    while (machine->location <= pc) {
        uintptr_t address = machine->window_address + cursor->at;
        if (address >= program.end)
            return address == program.end;
        if (cursor_left(cursor) < MIN((size_t)LONGEST_INSTRUCTION, program.end - address)) {
            machine->window_address = address;
            *cursor =
                cursor_of(machine->window, MIN(sizeof machine->window, program.end - address));
            if (!memory_read(memory, machine->window, address, cursor->size))
                return false;
        }
        if (!execute(machine) || cursor->failed)
            return false;
    }
    return true;
}

bool cfi_row_at(const struct memory *memory, const struct eh_entry *entry, uintptr_t pc,
                struct cfi_row *row) {
    struct machine machine; // not zeroed: most of it is never used
    *row = (struct cfi_row){.cfa.kind = CFI_UNDEFINED};
    machine.entry = entry;
    machine.location = entry->code.start;
    machine.row = row;
    machine.initial = *row;
    machine.cfa_offset = 0;
    machine.remembered_count = 0;
    if (!run(&machine, memory, entry->initial_program, pc))
        return false;
    machine.initial = *row;
    if (!run(&machine, memory, entry->program, pc) || entry->return_register >= REGISTER_COUNT)
        return false;
    uint8_t column = (uint8_t)entry->return_register;
    if (column != REGISTER_PC)
        row->registers[REGISTER_PC] =
            row->registers[column].kind == CFI_SAME
                ? (struct cfi_rule){.kind = CFI_REGISTER, .source = column}
                : row->registers[column];
    return row->cfa.kind != CFI_UNDEFINED;
}
