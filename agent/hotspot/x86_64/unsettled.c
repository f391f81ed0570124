// Signal context.
#include "agent/hotspot/x86_64/unsettled.h"

#include "agent/hotspot/nmethod.h"
#include "agent/hotspot/x86_64/continuation.h"
#include "agent/hotspot/x86_64/frame_layout.h"
#include "native/unwind/x86_64/instruction.h"
#include "native/unwind/x86_64/lookahead.h"

// Instructions to look ahead.
enum {
    EPILOGUE_BUDGET = 8,
    PROLOGUE_BUDGET = 64,
    PUSHED_BUDGET = 24,
    PUSHED_AT_CALL_BUDGET = 96, // JDK 8 saves all registers around some calls
    INTERPRETER_BUDGET = 64,
    STUB_BUDGET = 2000,
};

struct search {
    struct walker *walker;
    uintptr_t fp; // at the start
};

// Whether a frame could really be waiting at these registers.
static bool is_plausible(struct walker *walker, const struct registers *caller) {
    uintptr_t pc = registers_pc(caller);
    uintptr_t sp = registers_sp(caller);
    int32_t bci;
    struct blob blob;
    struct module module;
    if (!pc)
        return false;
    if (pc == walker->code.call_stub_return)
        return registers_fp(caller) > sp;
    if (code_cache_is_interpreter(&walker->code, pc))
        return frame_read_interpreted(walker, caller, &bci);
    if (!code_cache_find_blob(&walker->code, walker->layout, pc, &blob))
        return module_map_find(walker->modules, NULL, pc, &module) &&
               instruction_follows_call(NULL, pc);
    // A poll that trapped to a safepoint, and a deoptimized frame, have no call before them.
    return instruction_follows_call(NULL, pc) || continuation_is_barrier(walker, &blob, pc) ||
           (blob.is_nmethod &&
            nmethod_find_scope(walker->layout, &blob,
                               nmethod_original_pc(walker->layout, &blob, pc, sp))
                .is_exact);
}

// Between a call and the interpreted frame that it gets, the arguments have moved the stack
// pointer.
static bool use_sender_sp(struct registers *caller, uintptr_t sender_sp) {
    enum {
        FARTHEST = 1 << 20
    }; // above 65,535 locals
    if (sender_sp % WORD != 0 || sender_sp - (registers_sp(caller) - WORD) > FARTHEST)
        return false;
    registers_set(caller, REGISTER_SP, sender_sp);
    return true;
}

static bool accept_interpreter_exit(void *argument, struct lookahead_exit *exit) {
    const struct search *search = argument;
    struct registers *caller = &exit->caller;
    // A path that removes a frame shows that the frame is still there.
    if (registers_fp(caller) != search->fp)
        return false;
    if (exit->way == LOOKAHEAD_NEW_FRAME)
        return use_sender_sp(caller, registers_get(exit->state, REGISTER_SENDER_SP)) &&
               is_plausible(search->walker, caller);
    if (exit->way != LOOKAHEAD_JUMP_BY_REGISTER)
        return false;
    // A method returns by a jump to the return address. An exception leaves by a jump to the
    // caller's handler, with the return address in rdx.
    uintptr_t pc = exit->target ? exit->target : registers_get(exit->state, REGISTER_RDX);
    registers_return_to(caller, pc, registers_sp(exit->state), search->fp);
    return is_plausible(search->walker, caller);
}

bool unsettled_leave_interpreter(struct walker *walker, struct registers *registers) {
    uintptr_t fp = registers_fp(registers);
    uintptr_t sp = registers_sp(registers);
    struct search search = {walker, fp};
    struct lookahead_plan plan = {.start = walker->code.interpreter_start,
                                  .end = walker->code.interpreter_end,
                                  .budget = INTERPRETER_BUDGET,
                                  .accept = accept_interpreter_exit,
                                  .argument = &search};
    if (lookahead_run(NULL, &plan, registers))
        return true;
    if (sp > fp || sp <= frame_fixed_end(walker->layout, fp))
        return false;
    // The frame pointer is new, and the fixed part is still being pushed; the sender's sp comes
    // first.
    struct registers caller = *registers;
    frame_leave_by_fp(&caller);
    if (!use_sender_sp(&caller, sp < fp ? frame_slot(fp, SLOT_SENDER_SP)
                                        : registers_get(registers, REGISTER_SENDER_SP)) ||
        !is_plausible(walker, &caller))
        return false;
    *registers = caller;
    return true;
}

static bool accept_return(void *argument, struct lookahead_exit *exit) {
    const struct search *search = argument;
    // An indirect jump in a method's body is a switch.
    return (exit->way == LOOKAHEAD_RETURN || exit->way == LOOKAHEAD_JUMP_OUT) &&
           is_plausible(search->walker, &exit->caller);
}

static bool accept_any(void *argument, struct lookahead_exit *exit) {
    const struct search *search = argument;
    return is_plausible(search->walker, &exit->caller);
}

static bool accept_adapter_exit(void *argument, struct lookahead_exit *exit) {
    // On the way into the interpreter the sender's sp is in its register. On the way out of it the
    // caller is found by its frame pointer, whatever its sp.
    const struct search *search = argument;
    uintptr_t pc = registers_pc(&exit->caller);
    bool from_compiled = pc != search->walker->code.call_stub_return &&
                         !code_cache_is_interpreter(&search->walker->code, pc);
    if (exit->way == LOOKAHEAD_JUMP_BY_REGISTER && from_compiled &&
        !use_sender_sp(&exit->caller, registers_get(exit->state, REGISTER_SENDER_SP)))
        return false;
    return accept_any(argument, exit);
}

// Whether the registers are at some place in a compiled method, whose frame is whole.
static bool is_in_whole_frame(struct walker *walker, struct registers registers) {
    struct blob blob;
    if (!code_cache_find_blob(&walker->code, walker->layout, registers_pc(&registers), &blob) ||
        !blob.is_nmethod || blob.frame_size == 0)
        return false;
    frame_leave_at(&registers, registers_sp(&registers) + blob.frame_size);
    return is_plausible(walker, &registers);
}

// A stub that passes an exception on pops the return address, and jumps to the caller's handler.
// One that has found the handler returns to it, though no call stands there.
static bool accept_exception_exit(void *argument, struct lookahead_exit *exit) {
    const struct search *search = argument;
    if (exit->way == LOOKAHEAD_RETURN && is_in_whole_frame(search->walker, exit->caller))
        return true;
    if (exit->way == LOOKAHEAD_JUMP_BY_REGISTER)
        registers_return_to(&exit->caller, exit->popped, registers_sp(exit->state),
                            registers_fp(exit->state));
    return accept_any(argument, exit);
}

static bool look_ahead(struct walker *walker, const struct blob *blob, struct lookahead_plan plan,
                       struct registers *registers) {
    struct search search = {walker, registers_fp(registers)};
    plan.start = blob->code;
    plan.end = blob->end;
    plan.argument = &search;
    return lookahead_run(NULL, &plan, registers);
}

// Intrinsics and barriers push registers on top of a frame. The frame's end is 16-aligned.
static bool leave_by_size(struct walker *walker, const struct blob *blob, size_t most_pushed,
                          struct registers *registers) {
    uintptr_t first = (registers_sp(registers) + blob->frame_size + 15) & -(uintptr_t)16;
    for (uintptr_t end = first; blob->frame_size > 0 && end - first <= most_pushed * WORD;
         end += 16) {
        struct registers caller = *registers;
        frame_leave_at(&caller, end);
        if (is_plausible(walker, &caller)) {
            *registers = caller;
            return true;
        }
    }
    return false;
}

// How many bytes the code ahead takes off the stack before its epilogue. Those lie on top of the
// frame now, and a stale return address may lie where the frame would end without them.
static size_t bytes_pushed(const struct blob *blob, uintptr_t pc, int budget) {
    enum {
        RSP = 4,
        RBP = 5,
        ADD = 0,
        SUB = 5
    };
    int64_t freed = 0;
    int64_t most = 0;
    int64_t most_before_add = -1; // if the last instruction added to rsp
    struct instruction in;
    for (int i = 0; i < budget && pc < blob->end && instruction_decode(NULL, pc, &in); i++) {
        uint8_t opcode = in.map == 0 ? in.opcode : 0;
        bool moves_sp = (opcode == 0x81 || opcode == 0x83) && !in.is_memory && in.base == RSP;
        pc += in.length;
        if (opcode == 0x58 + RBP && in.opcode_register == RBP) // the epilogue's pop
            return (size_t)(most_before_add >= 0 ? most_before_add : most);
        most_before_add = moves_sp && in.reg == ADD ? most : -1;
        if (moves_sp && (in.reg == ADD || in.reg == SUB))
            freed += in.reg == ADD ? in.immediate : -in.immediate;
        else if ((opcode & 0xf8) == 0x58 || opcode == 0x8f || opcode == 0x9d)
            freed += WORD;
        else if ((opcode & 0xf8) == 0x50 || opcode == 0x68 || opcode == 0x6a || opcode == 0x9c ||
                 (opcode == 0xff && in.reg == 6))
            freed -= WORD;
        else if (opcode == 0xe9 || opcode == 0xeb)
            pc += (uintptr_t)in.immediate;
        else if (opcode == 0xc3 || opcode == 0xc9 || opcode == 0xcc || opcode == 0xf4 ||
                 (opcode == 0xff && in.reg == 4))
            break;
        most = MAX(most, freed);
    }
    return (size_t)(most_before_add >= 0 ? most_before_add : most);
}

bool unsettled_leave_nmethod(struct walker *walker, const struct blob *blob,
                             struct registers *registers, bool *has_frame) {
    uintptr_t pc = registers_pc(registers);
    *has_frame = false;
    // Method handle intrinsics have no frame. Nor have the stubs after a method's body, which lead
    // its calls into the interpreter.
    bool in_stubs = registers->interrupted && nmethod_is_in_stubs(walker->layout, blob, pc);
    if (pc < blob->frame_complete || blob->frame_size < 2 * (size_t)WORD || in_stubs) {
        bool has_goal = pc < blob->frame_complete && blob->frame_size >= 2 * (size_t)WORD;
        struct lookahead_plan plan = {.budget = PROLOGUE_BUDGET,
                                      .accept = accept_any,
                                      .goal = has_goal ? blob->frame_complete : 0,
                                      .frame_size = blob->frame_size};
        return look_ahead(walker, blob, plan, registers);
    }

    uintptr_t frame_end = registers_sp(registers) + blob->frame_size;
    if (look_ahead(walker, blob,
                   (struct lookahead_plan){
                       .budget = EPILOGUE_BUDGET, .stop_at_calls = true, .accept = accept_return},
                   registers)) {
        *has_frame = registers_sp(registers) >= frame_end;
        return true;
    }
    *has_frame = true;
    struct registers bare = *registers;
    bare.value[REGISTER_SP] +=
        bytes_pushed(blob, pc, registers->interrupted ? PUSHED_BUDGET : PUSHED_AT_CALL_BUDGET);
    if (registers_sp(&bare) != registers_sp(registers) && leave_by_size(walker, blob, 0, &bare)) {
        *registers = bare;
        return true;
    }
    return leave_by_size(walker, blob, 0, registers) ||
           look_ahead(walker, blob,
                      (struct lookahead_plan){.budget = STUB_BUDGET, .accept = accept_return},
                      registers) ||
           leave_by_size(walker, blob, 4, registers);
}

// For a routine too long to follow to its end.
static bool leave_by_own_fp(struct walker *walker, struct registers *registers) {
    enum {
        PUSH_RBP_MOV_RBP_RSP = 0xec8b4855,
        LARGEST_FRAME = 4096
    };
    const struct named_stub *stub = hotspot_find_stub(walker->vm, registers_pc(registers));
    struct registers caller = *registers;
    if (!stub || registers_fp(registers) - registers_sp(registers) > LARGEST_FRAME)
        return false;
    bool has_fp = false;
    for (uintptr_t at = stub->start; at < stub->start + 64 && at + 4 <= registers_pc(registers);
         at++) // after any padding
        has_fp |= (uint32_t)guard_word(at) == PUSH_RBP_MOV_RBP_RSP;
    frame_leave_by_fp(&caller);
    if (!has_fp || !is_plausible(walker, &caller))
        return false;
    *registers = caller;
    return true;
}

bool unsettled_leave_stub(struct walker *walker, const struct blob *blob,
                          struct registers *registers) {
    struct lookahead_plan plan = {.budget = STUB_BUDGET, .accept = accept_any};
    if (code_cache_name_holds(blob, "I2C/C2I "))
        plan.accept = accept_adapter_exit;
    else if (code_cache_name_holds(blob, "xception"))
        plan.accept = accept_exception_exit;
    return look_ahead(walker, blob, plan, registers) || leave_by_own_fp(walker, registers) ||
           leave_by_size(walker, blob, 0, registers);
}
