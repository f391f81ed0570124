// Signal context.
#include "native/trace/probe_table.h"

#include "native/trace/x86_64/probe_program.h"

atomic_int probe_table_strays; // a signal outlives its table

// A return or a jump changes none of these.
static uint64_t hash_registers(const ucontext_t *context, size_t count) {
    static const uint8_t order[PROBE_HASHED_REGISTERS] = {
        REG_R15, REG_R14, REG_R13, REG_R12, REG_RBP, REG_RBX, REG_R11, REG_R10,
        REG_R9,  REG_R8,  REG_RAX, REG_RCX, REG_RDX, REG_RSI, REG_RDI}; // the kernel's
    uint64_t hash = 0;
    for (size_t i = 0; i < count; i++)
        hash = hash * DUE_HASH_FACTOR + (uint64_t)context->uc_mcontext.gregs[order[i]];
    return hash;
}

static bool take_slot(struct due_call *slot, int64_t end_ns, struct due_call *call) {
    if (!end_ns || !atomic_compare_exchange_strong(&slot->end_ns, &end_ns, 0))
        return false;
    *call = (struct due_call){slot->sp,
                              end_ns,
                              slot->duration_ns,
                              slot->entry_pc,
                              slot->function % TRACE_FUNCTION_LIMIT,
                              0,
                              slot->is_pair,
                              slot->argument};
    slot->sp = 0;
    return true;
}

static struct due_call *row_of(struct probe_table *table, uint64_t key) {
    return table->due[(key * DUE_HASH_FACTOR >> 32) % ARRAY_LEN(table->due)];
}

static bool take_at(struct probe_table *table, uint64_t sp, const ucontext_t *context,
                    struct due_call *call) {
    struct due_call *row = row_of(table, sp);
    for (struct due_call *slot = row; slot < row + DUE_ROW_LENGTH; slot++) {
        int64_t end_ns = slot->end_ns;
        if (slot->sp == sp && slot->registers == hash_registers(context, PROBE_HASHED_REGISTERS) &&
            take_slot(slot, end_ns, call)) {
            table->taken++;
            return true;
        }
    }
    return false;
}

// A function's first instruction may do anything but change a callee-saved register.
static bool take_pair(struct probe_table *table, const ucontext_t *context, struct due_call *call) {
    enum {
        LONGEST_INSTRUCTION = 15,
        LARGEST_FIRST_STEP = 32 << 10 // of the stack pointer
    };
    uint64_t sp = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
    uint64_t pc = (uint64_t)context->uc_mcontext.gregs[REG_RIP];
    uint64_t hash = hash_registers(context, PROBE_SAVED_REGISTERS);
    struct due_call *row = row_of(table, hash);
    for (struct due_call *slot = row; slot < row + DUE_ROW_LENGTH; slot++) {
        int64_t end_ns = slot->end_ns;
        bool is_here = pc - slot->entry_pc <= LONGEST_INSTRUCTION
                           ? slot->sp + sizeof sp - sp <= LARGEST_FIRST_STEP
                           : sp - slot->sp <= sizeof sp;
        if (slot->is_pair && slot->registers == hash && is_here && take_slot(slot, end_ns, call)) {
            table->taken++;
            return true;
        }
    }
    return false;
}

// The kernel delivers the signal once the probed instruction is done: a return, or a jump.
bool probe_table_take(struct probe_table *table, const ucontext_t *context, struct due_call *call) {
    uint64_t sp = (uint64_t)context->uc_mcontext.gregs[REG_RSP];
    return take_at(table, sp - sizeof sp, context, call) || take_at(table, sp, context, call) ||
           take_pair(table, context, call);
}

// The return address is still there, in the red zone, and the callee-saved registers are restored.
void probe_table_rewind(const struct due_call *call, ucontext_t *context) {
    context->uc_mcontext.gregs[REG_RIP] = (greg_t)call->entry_pc;
    context->uc_mcontext.gregs[REG_RSP] = (greg_t)call->sp;
}

void probe_table_give_up(struct probe_table *table, int64_t end_ns) {
    for (size_t row = 0; row < ARRAY_LEN(table->due); row++) {
        for (size_t i = 0; i < DUE_ROW_LENGTH; i++) {
            struct due_call call;
            int64_t ended_ns = table->due[row][i].end_ns;
            if (ended_ns < end_ns && take_slot(&table->due[row][i], ended_ns, &call)) {
                table->tallies[call.function].missed_ns += call.duration_ns;
                table->tallies[call.function].missed_calls++;
            }
        }
    }
}
