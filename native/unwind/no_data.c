// Signal context.
#include "native/unwind/no_data.h"

#include "native/unwind/x86_64/instruction.h"

enum {
    BUDGET = 2000,
    IMPORT_STUB_SIZE = 16
};

struct search {
    const struct memory *memory;
    uintptr_t start;
};

static bool accept_exit(void *argument, struct lookahead_exit *exit) {
    const struct search *search = argument;
    // Further on, an indirect jump may be a switch inside a frame.
    bool is_import_stub = exit->way == LOOKAHEAD_JUMP_BY_MEMORY &&
                          registers_pc(exit->state) - search->start <= IMPORT_STUB_SIZE;
    return (exit->way == LOOKAHEAD_RETURN || is_import_stub) &&
           instruction_follows_call(search->memory, registers_pc(&exit->caller));
}

bool no_data_step(const struct module *module, const struct memory *memory,
                  struct registers *registers) {
    struct search search = {memory, registers_pc(registers)};
    // A call may never return, and what follows it may be another function.
    struct lookahead_plan plan = {.start = module->start,
                                  .end = module->end,
                                  .budget = BUDGET,
                                  .stop_at_calls = true,
                                  .accept = accept_exit,
                                  .argument = &search};
    return registers->interrupted && lookahead_run(memory, &plan, registers);
}
