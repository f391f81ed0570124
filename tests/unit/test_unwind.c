// The unwinder as a pure function, on a made-up module in an array.
#include "tests/unit/unit.h"

#include "native/base/hash.h"
#include "native/unwind/no_data.h"
#include "native/unwind/unwind.h"

enum {
    HEADER = 0x100,
    CIE = 0x200,
    FDE = 0x300,
    CODE = 0x1000,
    CODE_SIZE = 0x800,
    STACK = 0x2000,
};

static uint8_t space[0x3000];
static struct unwind_cache cache;
static const struct module module = {
    .start = CODE, .end = STACK, .eh_frame_hdr = HEADER, .image = 1};

static bool read_space(const struct memory *self, void *to, uintptr_t from, size_t size) {
    return from <= sizeof space && size <= sizeof space - from && memcpy(to, space + from, size);
}

static const struct memory memory = {read_space};

static void put(size_t address, uint64_t value, size_t size) {
    memcpy(space + address, &value, size);
}

// Each word of the stack holds its own address plus one.
static void build(const char *program, size_t size) {
    // Augmentation zR, alignments 1 and -8, pc-relative pointers; CFA = rsp + 8, pc at CFA - 8.
    static const char cie[] = "\x12\0\0\0\0\0\0\0\1zR\0\1\x78\x10\1\x1b\x0c\7\x08\x90\1";
    memcpy(space + HEADER, (const uint8_t[]){1, 0x1b, 3, 0x3b}, 4);
    put(HEADER + 8, 1, 4);
    put(HEADER + 12, CODE - HEADER, 4);
    put(HEADER + 16, FDE - HEADER, 4);
    memcpy(space + CIE, cie, sizeof cie);
    put(FDE, 13 + size, 4);
    put(FDE + 4, FDE + 4 - CIE, 4);
    put(FDE + 8, CODE - (FDE + 8), 4);
    put(FDE + 12, CODE_SIZE, 4);
    memcpy(space + FDE + 17, program, size);
    for (size_t address = STACK; address < sizeof space; address += 8)
        put(address, address + 1, 8);
}

static enum unwind_status step_at(uintptr_t offset, struct registers *registers) {
    registers_return_to(registers, CODE + offset, STACK, STACK + 0x100);
    registers_set(registers, REGISTER_RAX, 0x777);
    registers->interrupted = true;
    return unwind_step(&cache, &module, &memory, registers);
}

#define PROGRAM(bytes) bytes, sizeof(bytes) - 1
// push rbp at 0; mov rbp, rsp at 1; an early return at 8; the frame is back at 9.
#define FRAME_POINTER PROGRAM("\x41\x0e\x10\x86\x02\x43\x0d\x06\x44\x0a\x0c\x07\x08\xc6\x41\x0b")
// The PLT's: CFA = rsp + 8 + ((pc & 15) >= 11) * 8.
#define IMPORT_STUBS PROGRAM("\x0f\x0b\x77\x08\x80\x00\x3f\x1a\x3b\x2a\x33\x24\x22")

static const struct {
    const char *program;
    size_t size;
    uintptr_t offset;
    enum unwind_status status;
    uintptr_t sp, pc, fp;
} cases[] = {
    {FRAME_POINTER, 0, UNWIND_STEPPED, STACK + 8, STACK + 1, STACK + 0x100},
    {FRAME_POINTER, 1, UNWIND_STEPPED, STACK + 16, STACK + 9, STACK + 1},
    {FRAME_POINTER, 4, UNWIND_STEPPED, STACK + 0x110, STACK + 0x109, STACK + 0x101},
    {FRAME_POINTER, 8, UNWIND_STEPPED, STACK + 8, STACK + 1, STACK + 0x100},
    {FRAME_POINTER, 9, UNWIND_STEPPED, STACK + 0x110, STACK + 0x109, STACK + 0x101},
    {IMPORT_STUBS, 10, UNWIND_STEPPED, STACK + 8, STACK + 1, STACK + 0x100},
    {IMPORT_STUBS, 11, UNWIND_STEPPED, STACK + 16, STACK + 9, STACK + 0x100},
    // The return address is in rax, as in vfork.
    {PROGRAM("\x0e\x00\x09\x10\x00"), 0, UNWIND_STEPPED, STACK, 0x777, STACK + 0x100},
    // rbp is saved where rbp points, as in a realigned frame.
    {PROGRAM("\x10\x06\x02\x76\x00"), 0, UNWIND_STEPPED, STACK + 8, STACK + 1, STACK + 0x101},
    // A register after an expression goes on from the last offset, as in libgcc.
    {PROGRAM("\x0e\x20\x0f\x01\x30\x0d\x06"), 0, UNWIND_STEPPED, STACK + 0x120, STACK + 0x119,
     STACK + 0x100},
    // The CFA is DW_OP_reg6 + 16; rbp is the CFA - 16, and then the value of an expression.
    {PROGRAM("\x0f\x03\x56\x23\x10\x14\x06\x02"), 0, UNWIND_STEPPED, STACK + 0x110, STACK + 0x109,
     STACK + 0x100},
    {PROGRAM("\x16\x06\x02\x38\x22"), 0, UNWIND_STEPPED, STACK + 8, STACK + 1, STACK + 16},
    {PROGRAM("\x07\x10"), 0, UNWIND_FIRST_FRAME},
    {PROGRAM(""), CODE_SIZE, UNWIND_NO_DATA},
    {PROGRAM("\x0d\x03"), 0, UNWIND_LOST_REGISTER},
    {PROGRAM("\x0f\x03\x2f\xfd\xff"), 0, UNWIND_LOST_REGISTER}, // an endless expression
    {PROGRAM("\x0e\x80\x80\x04"), 0, UNWIND_BAD_STACK},
    {PROGRAM("\x0b"), 0, UNWIND_BAD_DATA},
    {PROGRAM("\x0c\x07"), 0, UNWIND_BAD_DATA},
};

START_TEST(steps_by_the_rules) {
    build(cases[_i].program, cases[_i].size);
    for (int pass = 0; pass < 2; pass++) { // the second is from the cache
        struct registers registers;
        ck_assert_int_eq(step_at(cases[_i].offset, &registers), cases[_i].status);
        if (cases[_i].status != UNWIND_STEPPED)
            continue;
        ck_assert_uint_eq(registers_sp(&registers), cases[_i].sp);
        ck_assert_uint_eq(registers_pc(&registers), cases[_i].pc);
        ck_assert_uint_eq(registers_fp(&registers), cases[_i].fp);
        ck_assert(!registers_know(&registers, REGISTER_RAX));
    }
}
END_TEST

// The callee at 0 leaves rax alone, saves it or gives it up. Its caller's CFA is rax + 8.
START_TEST(callers_rule_uses_a_scratch_register) {
    static const struct {
        char program[8];
        enum unwind_status status;
        uintptr_t sp;
    } ways[] = {
        {"\0\0\x41\x0d\0", UNWIND_STEPPED, STACK + 0x208},
        {"\x80\x03\x41\x0d\0", UNWIND_STEPPED, STACK + 0x308},
        {"\x07\0\x41\x0d\0", UNWIND_LOST_REGISTER, STACK + 8},
    };
    build(ways[_i].program, sizeof ways[_i].program);
    put(STACK, CODE + 2, 8);
    put(STACK - 16, STACK + 0x300, 8);
    for (int pass = 0; pass < 2; pass++) {
        struct registers registers;
        registers_return_to(&registers, CODE, STACK, 0);
        registers_set(&registers, REGISTER_RAX, STACK + 0x200);
        registers.interrupted = true;
        ck_assert_int_eq(unwind_step(&cache, &module, &memory, &registers), UNWIND_STEPPED);
        ck_assert_int_eq(unwind_step(&cache, &module, &memory, &registers), ways[_i].status);
        ck_assert_uint_eq(registers_sp(&registers), ways[_i].sp);
    }
}
END_TEST

// Code without unwind data, whose frame waits at `offset`, after a call. A return address lies in
// each word of the stack, so only the checks keep a step from going wrong.
static const struct {
    const char *code;
    size_t size;
    uintptr_t offset;
    uintptr_t fp;
    uintptr_t sp; // the caller's; 0 for no step
} bare[] = {
#define CALL "\xe8\0\1\0\0"
    // sub rsp, 24; call; call; add rsp, 24; ret
    {PROGRAM("\x48\x83\xec\x18" CALL CALL "\x48\x83\xc4\x18\xc3"), 9, 0, STACK + 32},
    // push rbx; call; pop rbx; jmp [rip]
    {PROGRAM("\x53" CALL "\x5b\xff\x25\0\0\0\0"), 6, 0, STACK + 16},
    // A switch: push rbx; call; jmp [rax * 8]
    {PROGRAM("\x53" CALL "\xff\x24\xc5\0\0\0\0"), 6, 0, 0},
    // The call never returns, and another function follows: push rbx; pop rbx; ret
    {PROGRAM("\x53" CALL "\x53\x5b\xc3"), 6, 0, 0},
    // An endless loop: push rbp; mov rbp, rsp; sub rsp, 16; call; jmp back
    {PROGRAM("\x55\x48\x89\xe5\x48\x83\xec\x10" CALL "\xeb\xf9"), 13, STACK + 16, STACK + 32},
    // The same loop without a frame pointer, after a function that has one and called it.
    {PROGRAM("\x55\x48\x89\xe5" CALL "\x53" CALL "\xeb\xf9"), 15, STACK + 16, 0},
    // rbp points to a local: push rbp; sub rsp, 16; mov rbp, rsp; call; jmp back
    {PROGRAM("\x55\x48\x83\xec\x10\x48\x89\xe5" CALL "\xeb\xf9"), 13, STACK, 0},
};

START_TEST(steps_without_data_only_where_it_is_sure) {
    memcpy(space + CODE, bare[_i].code, bare[_i].size);
    memcpy(space + CODE + 0x400, "\xff\xd0", 3); // call rax
    for (size_t address = STACK; address < sizeof space; address += 8)
        put(address, CODE + 0x402, 8);
    struct registers registers;
    registers_return_to(&registers, CODE + bare[_i].offset, STACK, bare[_i].fp);
    bool stepped = no_data_step(&module, &memory, &registers);
    ck_assert_uint_eq(stepped ? registers_sp(&registers) : 0, bare[_i].sp);
}
END_TEST

START_TEST(program_longer_than_the_window) {
    char program[4 * 400];
    for (size_t i = 0; i < 400; i++) { // at offset i + 1, the CFA is rsp + 128 + 8 * i
        size_t offset = 128 + 8 * i;
        memcpy(program + 4 * i,
               (const uint8_t[]){0x41, 0x0e, (uint8_t)(offset | 0x80), (uint8_t)(offset >> 7)}, 4);
    }
    build(program, sizeof program);
    for (size_t i = 0; i < 400; i++) {
        struct registers registers;
        ck_assert_int_eq(step_at(i + 1, &registers), UNWIND_STEPPED);
        ck_assert_uint_eq(registers_sp(&registers), STACK + 128 + 8 * i);
    }
}
END_TEST

START_TEST(corrupt_data_never_steps_down_the_stack) {
    size_t stepped = 0;
    for (uint64_t seed = 0; seed < 20000; seed++) {
        static const size_t parts[] = {HEADER, CIE, FDE, FDE + 17};
        build(FRAME_POINTER);
        for (uint64_t i = 0; i < 3; i++) {
            uint64_t random = hash_add(seed, i);
            space[parts[random & 3] + (random >> 8) % 22] = (uint8_t)(random >> 32);
        }
        struct module fresh = module;
        struct registers registers;
        fresh.image = (uint32_t)seed;
        registers_return_to(&registers, CODE + 10, STACK, STACK + 0x100);
        if (unwind_step(&cache, &fresh, &memory, &registers) == UNWIND_STEPPED &&
            !registers.interrupted) {
            ck_assert_uint_gt(registers_sp(&registers), STACK);
            stepped++;
        }
        memset(space, 0, CODE);
    }
    ck_assert_uint_gt(stepped, 100);
}
END_TEST

SUITE("unwind") {
    tcase_add_loop_test(tests, steps_by_the_rules, 0, ARRAY_LEN(cases));
    tcase_add_loop_test(tests, callers_rule_uses_a_scratch_register, 0, 3);
    tcase_add_loop_test(tests, steps_without_data_only_where_it_is_sure, 0, ARRAY_LEN(bare));
    tcase_add_test(tests, program_longer_than_the_window);
    tcase_add_test(tests, corrupt_data_never_steps_down_the_stack);
}
