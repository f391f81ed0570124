// Instruction lengths against objdump, over all of the C library.
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <stdio.h>

#include "native/unwind/x86_64/instruction.h"

START_TEST(lengths_agree_with_objdump) {
    guard_set_policy(GUARD_ALWAYS);
    guard_begin(NULL);
    Dl_info library;
    ck_assert(dladdr((void *)strverscmp, &library));
    char line[512];
    snprintf(line, sizeof line, "objdump -d -j .text --insn-width=15 '%s'", library.dli_fname);
    FILE *listing = popen(line, "r"); // NOLINT(cert-env33-c)

    size_t checked = 0;
    size_t calls = 0;
    while (fgets(line, sizeof line, listing)) { // "ADDRESS:\tBYTES\tTEXT"
        char *bytes;
        uintptr_t address = (uintptr_t)library.dli_fbase + strtoull(line, &bytes, 16);
        const char *text = strncmp(bytes, ":\t", 2) == 0 ? strchr(bytes + 2, '\t') : NULL;
        if (!text || strncmp(bytes + 2, "9b", 2) == 0) // objdump joins `wait` to what follows
            continue;
        size_t length = 0;
        for (bytes += 2; bytes < text && *bytes != ' '; bytes += 3)
            length++;
        struct instruction instruction;
        if (!instruction_decode(NULL, address, &instruction) || instruction.length != length)
            ck_abort_msg("wrong length for %s", line);
        bool is_call = strncmp(text, "\tcall", 5) == 0;
        if (is_call && !instruction_follows_call(NULL, address + length))
            ck_abort_msg("not seen as a call: %s", line);
        calls += is_call;
        checked++;
    }
    ck_assert_int_eq(pclose(listing), 0);
    ck_assert_uint_gt(checked, 100000);
    ck_assert_uint_gt(calls, 1000);
}
END_TEST

SUITE("instruction") {
    tcase_add_test(tests, lengths_agree_with_objdump);
}
