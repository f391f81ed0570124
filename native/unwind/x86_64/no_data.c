// Signal context.
#include "native/unwind/no_data.h"

#include "native/unwind/x86_64/instruction.h"

enum {
    WORD = sizeof(uintptr_t),
    BUDGET = 2000,
    IMPORT_STUB_SIZE = 16,
    CALL_ALIGNMENT = 16,
    FARTHEST_PROLOGUE = 8192, // bytes before the pc
    LONGEST_PROLOGUE = 32,    // compilers put other instructions between its two
    PUSH_RBP = 0x55,
};

struct search {
    const struct module *module;
    const struct memory *memory;
    const struct registers *frame;
    bool needs_fp;
};

static bool accept_arrival(void *argument, struct lookahead_exit *exit) {
    const struct search *search = argument;
    return exit->way == LOOKAHEAD_ARRIVAL &&
           registers_sp(exit->state) == registers_sp(search->frame) &&
           (!search->needs_fp || registers_fp(exit->state) == registers_fp(search->frame));
}

// Whether code that is entered at `entry`, with its return address at `slot`, gets to the frame's
// pc with the frame's stack pointer.
static bool leads_to_frame(struct search search, uintptr_t entry, uintptr_t slot) {
    struct registers entered = {0};
    registers_set(&entered, REGISTER_PC, entry);
    registers_set(&entered, REGISTER_SP, slot);
    struct lookahead_plan plan = {.start = search.module->start,
                                  .end = search.module->end,
                                  .budget = BUDGET,
                                  .goal = registers_pc(search.frame),
                                  .frame_size = WORD,
                                  .accept = accept_arrival,
                                  .argument = &search};
    return lookahead_run(search.memory, &plan, &entered);
}

static bool is_called_directly(const struct search *search, const struct registers *caller) {
    uintptr_t pc = registers_pc(caller);
    uintptr_t code;
    return memory_read_word(search->memory, pc - WORD, &code) && (uint8_t)(code >> 24) == 0xe8 &&
           leads_to_frame(*search, pc + (uintptr_t)(int32_t)(code >> 32),
                          registers_sp(caller) - WORD);
}

static bool accept_exit(void *argument, struct lookahead_exit *exit) {
    const struct search *search = argument;
    const struct registers *caller = &exit->caller;
    // Any other indirect jump may be a switch inside a frame.
    bool is_tail_call =
        exit->way == LOOKAHEAD_JUMP_BY_MEMORY &&
        (exit->is_by_import ||
         (search->frame->interrupted &&
          registers_pc(exit->state) - registers_pc(search->frame) <= IMPORT_STUB_SIZE));
    if ((exit->way != LOOKAHEAD_RETURN && !is_tail_call) ||
        registers_sp(caller) <= registers_sp(search->frame) ||
        !instruction_follows_call(search->memory, registers_pc(caller)))
        return false;
    if (search->frame->interrupted && !exit->has_passed_call)
        return true;
    // A call may never return, and what follows it may be another function. That one would take the
    // word at our stack pointer for its return address, and so be one word out of line. But gcc
    // does not align the stack for functions that it knows not to need it.
    return registers_sp(caller) % CALL_ALIGNMENT == 0 || is_called_directly(search, caller);
}

bool no_data_step_by_exit(const struct module *module, const struct memory *memory,
                          struct registers *registers) {
    struct search search = {module, memory, registers, false};
    struct lookahead_plan plan = {.start = module->start,
                                  .end = module->end,
                                  .budget = BUDGET,
                                  .accept = accept_exit,
                                  .argument = &search};
    return lookahead_run(memory, &plan, registers);
}

// The nearest `mov rbp, rsp` that ends at or before `pc`, in either encoding; 0 if there is none.
static uintptr_t find_frame_setup(const struct search *search, uintptr_t pc) {
    uintptr_t code;
    for (uintptr_t at = pc - 3; at >= search->module->start && pc - at < FARTHEST_PROLOGUE &&
                                memory_read_word(search->memory, at, &code);
         at--)
        if ((code & 0xffffff) == 0xe58948 || (code & 0xffffff) == 0xec8b48)
            return at;
    return 0;
}

bool no_data_step_by_frame_pointer(const struct module *module, const struct memory *memory,
                                   struct registers *registers) {
    // In a function that keeps no frame pointer, rbp may still be that of a caller further up.
    struct search search = {module, memory, registers, true};
    uintptr_t fp = registers_fp(registers);
    uintptr_t saved[2]; // the caller's fp and pc
    if (fp < registers_sp(registers) || fp % WORD != 0 ||
        !memory_read(memory, saved, fp, sizeof saved) ||
        !instruction_follows_call(memory, saved[1]))
        return false;
    uintptr_t setup = find_frame_setup(&search, registers_pc(registers));
    for (uintptr_t at = setup - 1; setup && setup - at <= LONGEST_PROLOGUE; at--) {
        uintptr_t code;
        if (memory_read_word(memory, at, &code) && (uint8_t)code == PUSH_RBP &&
            leads_to_frame(search, at, fp + WORD)) {
            registers_return_to(registers, saved[1], fp + sizeof saved, saved[0]);
            return true;
        }
    }
    return false;
}

bool no_data_step(const struct module *module, const struct memory *memory,
                  struct registers *registers) {
    return no_data_step_by_exit(module, memory, registers) ||
           no_data_step_by_frame_pointer(module, memory, registers);
}
