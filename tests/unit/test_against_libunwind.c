// The unwinder against libunwind, at every instruction of real code: the test single-steps itself.
#include "tests/unit/unit.h"

#define UNW_LOCAL_ONLY
#include <libunwind.h>
#include <stdio.h>
#include <time.h>

#include "native/modules/registry.h"
#include "native/unwind/no_data.h"
#include "native/unwind/unwind.h"

enum {
    TRAP_FLAG = 0x100,
    FRAMES_BY_CODE = 3,
};

static struct registry *registry;
static struct unwind_cache cache;
static volatile bool is_stepping;
static struct {
    size_t stacks, frames, in_runs, differing, misled, by_exit, by_frame_pointer, by_code_wrongly;
    uintptr_t first_wrong_pc;
    uintptr_t first_differing_pc;
} counts;

static bool stands_at(unw_cursor_t *cursor, const struct registers *registers) {
    static const int numbers[] = {REGISTER_PC,  REGISTER_SP,  REGISTER_FP,
                                  REGISTER_RBX, REGISTER_R12, REGISTER_R15};
    for (size_t i = 0; i < ARRAY_LEN(numbers); i++) {
        unw_word_t value; // libunwind numbers registers as DWARF does
        if (unw_get_reg(cursor, numbers[i], &value) != 0 ||
            value != registers_get(registers, (unsigned)numbers[i]))
            return false;
    }
    return true;
}

// Following the instructions must lead where the unwind data does, if it leads anywhere.
static void compare_steps_by_code(const struct module *module, const struct registers *frame) {
    struct registers expected = *frame;
    struct module caller;
    if (unwind_step(&cache, module, NULL, &expected) != UNWIND_STEPPED ||
        !module_map_find(registry_map(registry), NULL, registers_pc(&expected), &caller))
        return;
    for (int way = 0; way < 2; way++) {
        struct registers found = *frame;
        if (!(way ? no_data_step_by_frame_pointer : no_data_step_by_exit)(module, NULL, &found))
            continue;
        ++*(way ? &counts.by_frame_pointer : &counts.by_exit);
        if ((registers_pc(&found) != registers_pc(&expected) ||
             registers_sp(&found) != registers_sp(&expected) ||
             registers_fp(&found) != registers_fp(&expected)) &&
            counts.by_code_wrongly++ == 0)
            counts.first_wrong_pc = registers_pc(frame) - module->bias;
    }
}

// A run over many frames must end as that many single steps do.
static bool run_agrees(const struct module *module, const struct registers *frame) {
    struct registers run = *frame;
    struct registers stepped = *frame;
    uint64_t sites[8];
    size_t count = unwind_run(&cache, module, &run, 0, sites, ARRAY_LEN(sites));
    counts.in_runs += count;
    for (size_t i = 0; i < count; i++)
        if (sites[i] != registers_site(&stepped) - module->bias ||
            unwind_step(&cache, module, NULL, &stepped) != UNWIND_STEPPED)
            return false;
    return run.known == stepped.known && run.carried == stepped.carried &&
           memcmp(run.value, stepped.value, sizeof run.value) == 0;
}

static bool agrees(ucontext_t *context) {
    unw_cursor_t cursor;
    struct registers registers;
    struct module module;
    unw_init_local2(&cursor, context, UNW_INIT_SIGNAL_FRAME);
    registers_from_context(&registers, context);
    for (int depth = 0;; depth++, counts.frames++) {
        if (!stands_at(&cursor, &registers))
            return false;
        // Some of glibc's arithmetic pushes registers without saying so, and misleads both alike.
        if (!module_map_find(registry_map(registry), NULL, registers_site(&registers), &module)) {
            counts.misled++;
            return true;
        }
        if (depth < FRAMES_BY_CODE)
            compare_steps_by_code(&module, &registers);
        if (!registers.interrupted && !run_agrees(&module, &registers))
            return false;
        enum unwind_status status = unwind_step(&cache, &module, NULL, &registers);
        int more = unw_step(&cursor);
        if (status != UNWIND_STEPPED || more <= 0)
            return status == UNWIND_FIRST_FRAME && more == 0;
    }
}

static void on_step(int signo, siginfo_t *info, void *argument) {
    ucontext_t *context = argument;
    greg_t *registers = context->uc_mcontext.gregs;
    registers[REG_EFL] =
        is_stepping ? registers[REG_EFL] | TRAP_FLAG : registers[REG_EFL] & ~TRAP_FLAG;
    counts.stacks++;
    if (!agrees(context) && counts.differing++ == 0)
        counts.first_differing_pc = (uintptr_t)registers[REG_RIP];
}

static int compare_texts(const void *left, const void *right) {
    return strverscmp(*(char *const *)left, *(char *const *)right);
}

// Library code of many shapes, which neither allocates nor locks while it is stepped.
static void work(void) {
    char *words[] = {"item 10", "item 9", "2.5e-3", "b", "a", "item 100"};
    char text[256];
    struct tm parts;
    volatile size_t size = 3000;
    volatile char *sized = __builtin_alloca_with_align(size, 512);
    qsort(words, ARRAY_LEN(words), sizeof *words, compare_texts);
    snprintf(text, sizeof text, "%s %.30f %Lg", words[0], strtod("1.0000000000000000123e-20", NULL),
             1.5L);
    strptime("2024-02-29 12:30", "%Y-%m-%d %H:%M", &parts);
    sized[0] = text[time(NULL) % 2];
}

static void step_through_work(int unused) {
    work(); // binds its imports
    is_stepping = true;
    raise(SIGTRAP);
    work();
    is_stepping = false;
}

START_TEST(same_frames_at_every_instruction) {
    guard_set_policy(GUARD_ALWAYS);
    guard_begin(NULL);
    registry = registry_create(NULL);
    registry_refresh(registry, true);
    sigaction(SIGTRAP, &(struct sigaction){.sa_sigaction = on_step, .sa_flags = SA_SIGINFO}, NULL);
    sigaction(SIGUSR1, &(struct sigaction){.sa_handler = step_through_work}, NULL);
    if (_i)
        raise(SIGUSR1); // so that each stack has a signal frame in it
    else
        step_through_work(0);
    ck_assert_msg(counts.differing == 0, "%zu of %zu stacks differ, first at %#zx",
                  counts.differing, counts.stacks, counts.first_differing_pc);
    ck_assert_uint_gt(counts.stacks, 5000);
    ck_assert_uint_lt(counts.misled, counts.stacks / 50);
    ck_assert_uint_gt(counts.frames, 8 * counts.stacks);
    ck_assert_uint_gt(counts.in_runs, counts.frames);
    ck_assert_uint_gt(counts.by_exit, 2 * counts.stacks);
    ck_assert_uint_gt(counts.by_frame_pointer, counts.stacks / 50);
    ck_assert_msg(counts.by_code_wrongly == 0, "%zu wrong steps without unwind data, first at %#zx",
                  counts.by_code_wrongly, counts.first_wrong_pc);
}
END_TEST

SUITE("against libunwind") {
    tcase_add_loop_test(tests, same_frames_at_every_instruction, 0, 2);
}
