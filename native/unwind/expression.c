// Signal context.
#include "native/unwind/expression.h"

// clang-format off
enum {
    OP_ADDR = 0x03, OP_REG0 = 0x50, OP_REG31 = 0x6f, OP_REGX = 0x90,
    OP_DEREF = 0x06, OP_CONST1U = 0x08, OP_CONST8S = 0x0f, OP_CONSTU, OP_CONSTS, OP_DUP, OP_DROP,
    OP_OVER, OP_PICK, OP_SWAP, OP_ROT, OP_ABS = 0x19, OP_AND, OP_DIV, OP_MINUS, OP_MOD, OP_MUL,
    OP_NEG, OP_NOT, OP_OR, OP_PLUS, OP_PLUS_UCONST, OP_SHL, OP_SHR, OP_SHRA, OP_XOR, OP_BRA, OP_EQ,
    OP_GE, OP_GT, OP_LE, OP_LT, OP_NE, OP_SKIP, OP_LIT0, OP_LIT31 = 0x4f, OP_BREG0 = 0x70,
    OP_BREG31 = 0x8f, OP_BREGX = 0x92, OP_DEREF_SIZE = 0x94, OP_NOP = 0x96,
};
// clang-format on

enum {
    STEP_LIMIT = 512
};

// Any error sets `cursor.failed`.
struct machine {
    const struct memory *memory;
    const struct registers *registers;
    struct cursor cursor;
    uint64_t stack[32];
    size_t depth;
};

static uint64_t fail(struct machine *machine) {
    machine->cursor.failed = true;
    return 0;
}

static void push(struct machine *machine, uint64_t value) {
    if (machine->depth < ARRAY_LEN(machine->stack))
        machine->stack[machine->depth++] = value;
    else
        fail(machine);
}

static uint64_t pop(struct machine *machine) {
    return machine->depth > 0 ? machine->stack[--machine->depth] : fail(machine);
}

static uint64_t peek(struct machine *machine, size_t down) {
    return down < machine->depth ? machine->stack[machine->depth - 1 - down] : fail(machine);
}

// Moves the top entry below the `count` entries under it.
static void sink(struct machine *machine, size_t count) {
    uint64_t top = peek(machine, 0);
    if (count >= machine->depth) {
        fail(machine);
        return;
    }
    uint64_t *place = &machine->stack[machine->depth - 1];
    for (; count > 0; count--, place--)
        place[0] = place[-1];
    *place = top;
}

static uint64_t load(struct machine *machine, size_t size) {
    uint64_t value = 0;
    return size <= sizeof value && memory_read(machine->memory, &value, pop(machine), size)
               ? value
               : fail(machine);
}

static uint64_t register_value(struct machine *machine, uint64_t number) {
    return registers_know(machine->registers, number) ? machine->registers->value[number]
                                                      : fail(machine);
}

static uint64_t register_plus_offset(struct machine *machine, uint64_t number) {
    return register_value(machine, number) + (uint64_t)cursor_sleb(&machine->cursor);
}

static void branch(struct machine *machine, bool taken) {
    struct cursor *cursor = &machine->cursor;
    size_t distance = (size_t)cursor_signed(cursor, 2);
    if (taken && cursor->at + distance > cursor->size)
        fail(machine);
    else if (taken)
        cursor->at += distance;
}

static uint64_t combine(struct machine *machine, uint8_t op) {
    uint64_t b = pop(machine);
    uint64_t a = pop(machine);
    int64_t signed_a = (int64_t)a;
    int64_t signed_b = (int64_t)b;
    // clang-format off
    switch (op) {
    case OP_AND:   return a & b;
    case OP_DIV:   return b == 0 ? fail(machine) : signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
    case OP_MINUS: return a - b;
    case OP_MOD:   return b == 0 ? fail(machine) : a % b;
    case OP_MUL:   return a * b;
    case OP_OR:    return a | b;
    case OP_PLUS:  return a + b;
    case OP_SHL:   return b < 64 ? a << b : 0;
    case OP_SHR:   return b < 64 ? a >> b : 0;
    case OP_SHRA:  return (uint64_t)(signed_a >> MIN(b, 63U));
    case OP_XOR:   return a ^ b;
    case OP_EQ:    return a == b;
    case OP_GE:    return signed_a >= signed_b;
    case OP_GT:    return signed_a > signed_b;
    case OP_LE:    return signed_a <= signed_b;
    case OP_LT:    return signed_a < signed_b;
    case OP_NE:    return a != b;
    default:       return fail(machine);
    }
    // clang-format on
}

// The operations that leave one new value on the stack.
static uint64_t produce(struct machine *machine, uint8_t op) {
    struct cursor *cursor = &machine->cursor;
    if (op >= OP_LIT0 && op <= OP_LIT31)
        return op - OP_LIT0;
    if (op >= OP_REG0 && op <= OP_REG31)
        return register_value(machine, op - OP_REG0);
    if (op >= OP_BREG0 && op <= OP_BREG31)
        return register_plus_offset(machine, op - OP_BREG0);
    if (op >= OP_CONST1U && op <= OP_CONST8S) {
        size_t size = 1U << (op - OP_CONST1U) / 2;
        return op & 1 ? (uint64_t)cursor_signed(cursor, size) : cursor_unsigned(cursor, size);
    }
    // clang-format off
    switch (op) {
    case OP_ADDR:        return cursor_unsigned(cursor, sizeof(uint64_t));
    case OP_REGX:        return register_value(machine, cursor_uleb(cursor));
    case OP_CONSTU:      return cursor_uleb(cursor);
    case OP_CONSTS:      return (uint64_t)cursor_sleb(cursor);
    case OP_BREGX:       return register_plus_offset(machine, cursor_uleb(cursor));
    case OP_DEREF:       return load(machine, sizeof(uint64_t));
    case OP_DEREF_SIZE:  return load(machine, cursor_byte(cursor));
    case OP_DUP:         return peek(machine, 0);
    case OP_OVER:        return peek(machine, 1);
    case OP_PICK:        return peek(machine, cursor_byte(cursor));
    case OP_ABS:         return (int64_t)peek(machine, 0) < 0 ? -pop(machine) : pop(machine);
    case OP_NEG:         return -pop(machine);
    case OP_NOT:         return ~pop(machine);
    case OP_PLUS_UCONST: return pop(machine) + cursor_uleb(cursor);
    default:             return combine(machine, op);
    }
    // clang-format on
}

bool expression_evaluate(const struct memory *memory, const struct cfi_rule *rule,
                         const struct registers *registers, const uintptr_t *cfa,
                         uintptr_t *result) {
    uint8_t code[256];
    if (rule->size > sizeof code ||
        !memory_read(memory, code, (uintptr_t)rule->operand, rule->size))
        return false;
    struct machine machine = {memory, registers, cursor_of(code, rule->size), {0}, 0};
    if (cfa)
        push(&machine, *cfa);
    for (int steps = 0; cursor_left(&machine.cursor) > 0 && !machine.cursor.failed; steps++) {
        uint8_t op = cursor_byte(&machine.cursor);
        if (steps == STEP_LIMIT)
            return false;
        if (op == OP_SKIP || op == OP_BRA)
            branch(&machine, op == OP_SKIP || pop(&machine) != 0);
        else if (op == OP_SWAP || op == OP_ROT)
            sink(&machine, op == OP_SWAP ? 1 : 2);
        else if (op == OP_DROP)
            pop(&machine);
        else if (op != OP_NOP)
            push(&machine, produce(&machine, op));
    }
    *result = pop(&machine);
    return !machine.cursor.failed;
}
