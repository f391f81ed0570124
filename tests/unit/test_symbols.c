#include "tests/unit/unit.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "native/base/hash.h"
#include "native/dwarf/headroom.h"
#include "native/dwarf/range_table.h"
#include "native/symbols/demangle.h"
#include "native/symbols/helper_link.h"
#include "native/symbols/helper_process.h"
#include "native/symbols/kernel_symbols.h"
#include "native/symbols/symbol_table.h"
#include "native/symbols/symbolizer.h"

static const char *const symbols[][2] = {
    {"plain", "plain"},
    {"inflate.part.0.isra.0", "inflate"},
    {"work.cold", "work"},
    {"memcpy@@GLIBC_2.14", "memcpy"},
    {"runtime.mallocgc", "runtime.mallocgc"},
    {"_ZN7rocksdb13CompactionJob3RunEv", "rocksdb::CompactionJob::Run"},
    {"_ZNK5store5TableIlE4scanERKlb.constprop.0", "store::Table<long>::scan"},
    {"_Z3maxIiET_S0_S0_", "max<int>"},
    {"_ZN4core3fmt5write17h0123456789abcdefE", "core::fmt::write"},
    {"_ZN42_$LT$a..Thing$u20$as$u20$core..a..Show$GT$3fmt17h0123456789abcdefE.llvm.123",
     "<a::Thing as core::a::Show>::fmt"},
    {"_RNvNtCs1234_7mycrate3foo3bar.llvm.99", "mycrate::foo::bar"},
    {"_Znot", "_Znot"},
    {"_Rubbish", "_Rubbish"},
};

START_TEST(demangles) {
    AUTO_BUFFER struct buffer name = {0};
    demangle_add(&name, symbols[_i][0]);
    ck_assert_str_eq(buffer_text(&name), symbols[_i][1]);
}
END_TEST

static const char *const paths[][2] = {
    {"/usr/lib/libc.so.6", "libc.so.6"},
    {"/tmp/librocksdbjni4872364872364823.so", "librocksdbjni.so"},
    {"/tmp/libzstd-jni-1.5.7-6918273645509182736.so", "libzstd-jni-1.5.7.so"},
    {"snappy-1.1.10-0f8fad5b-d9cb-469f-a165-70867728950e-libsnappyjava.so",
     "snappy-1.1.10-libsnappyjava.so"},
    {"libabsl_base.so.20220623", "libabsl_base.so.20220623"},
};

START_TEST(drops_the_random_part_of_a_name) {
    AUTO_BUFFER struct buffer name = {0};
    image_add_stable_name(&name, paths[_i][0]);
    ck_assert_str_eq(buffer_text(&name), paths[_i][1]);
}
END_TEST

static struct registry *registry; // lives as long as the process

static const char *name_at(struct symbolizer *symbolizer, uintptr_t address) {
    struct module module;
    struct symbol_result result;
    ck_assert(module_map_find(registry_map(registry), NULL, address, &module));
    ck_assert(symbolizer_name(symbolizer, module.image, address - module.bias, &result));
    return result.frames[0].name;
}

START_TEST(names_this_process) {
    registry = registry_create(NULL);
    registry_refresh(registry, true);
    struct symbolizer *symbolizer =
        symbolizer_create(image_source_of_registry(registry), &(struct symbolizer_options){0},
                          &(struct symbolizer_listener){0});
    ck_assert_str_eq(name_at(symbolizer, (uintptr_t)name_at + 1), "name_at");
    ck_assert_str_eq(name_at(symbolizer, (uintptr_t)getppid), "getppid");
    ck_assert(
        !module_map_find(registry_map(registry), NULL, (uintptr_t)&registry, &(struct module){0}));
    symbolizer_destroy(symbolizer);
}
END_TEST

START_TEST(another_library_at_the_address_is_noticed) {
    static struct module_map map;
    uintptr_t stamp = 1;
    *module_map_draft(&map) =
        (struct module){.start = 10, .end = 20, .stamp_address = (uintptr_t)&stamp, .stamp = 1};
    module_map_publish(&map, 1);
    struct module found;
    ck_assert(module_map_find(&map, NULL, 10, &found));
    ck_assert(!module_map_find(&map, NULL, 20, &found));
    *(volatile uintptr_t *)&stamp = 2;
    ck_assert(!module_map_find(&map, NULL, 10, &found));
}
END_TEST

START_TEST(damaged_file_costs_only_names) {
    guard_set_policy(GUARD_ALWAYS);
    guard_begin(NULL);
    AUTO_BUFFER struct buffer bytes = {0};
    AUTO_BUFFER struct buffer name = {0};
    ck_assert(buffer_read_file(&bytes, "/proc/self/exe"));
    size_t sections = ((Elf64_Ehdr *)bytes.data)->e_shoff;
    size_t loaded = 0;
    for (uint64_t seed = 0; seed < 400; seed++) {
        uint64_t random = hash_word(seed);
        char *damaged =
            bytes.data + (seed % 4 ? sections + random % (bytes.size - sections) : random % 1024);
        *damaged ^= (char)0xa5;
        struct elf_file file;
        struct symbol_table table;
        if (elf_file_borrow(&file, bytes.data, seed % 10 ? bytes.size : random % bytes.size) &&
            symbol_table_init(&table, &file, SHT_SYMTAB)) {
            elf_file_build_id(&file);
            loaded +=
                symbol_table_name(&table, &file, symbol_table_floor(&table, UINT64_MAX), &name);
            symbol_table_deinit(&table);
        }
        *damaged ^= (char)0xa5;
    }
    ck_assert_uint_gt(loaded, 200);
    ck_assert_uint_lt(loaded, 400);
}
END_TEST

START_TEST(reads_kallsyms) {
    char path[32];
    int fd = memfd_create("kallsyms", 0);
    dprintf(fd, "ffffffff81000100 T second\nffffffff81000000 t first\nffffffff81000200 D data\n"
                "ffffffff82000000 t __cfi_third\nffffffff82000010 t third\n"
                "ffffffff82000100 t __pfx_fourth\nffffffff82000110 t fourth\n"
                "ffffffff82000200 t fourth\nffffffffc0100000 t loaded_first\t[xfs]\n"
                "ffffffffc0000000 t in_module\t[ext4]\n0000000000000000 T hidden\n");
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct kernel_symbols table;
    kernel_symbols_init(&table, path);
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff810000ff), "first");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff81000100), "second");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffffc0000010), "in_module");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffffc0100010), "loaded_first");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff82000004), "third");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff820000ff), "third");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff82000100), "fourth");
    ck_assert_ptr_null(kernel_symbols_find(&table, 0xffffffff81000208));
    ck_assert_ptr_null(kernel_symbols_find(&table, 0xffffffffd0000000));
    ck_assert_ptr_null(kernel_symbols_find(&table, 16));
    kernel_symbols_deinit(&table);
}
END_TEST

START_TEST(many_kernel_symbols_in_any_order_keep_their_names) {
    enum {
        COUNT = 5003
    };
    AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
    for (long i = 0; i < COUNT; i++)
        dprintf(fd, "ffffffff8%07lx t ext4_function_%ld\n", i * 7 % COUNT * 4096, i * 7 % COUNT);
    char text[64];
    snprintf(text, sizeof text, "/proc/self/fd/%d", fd);
    CLEANUP(kernel_symbols_deinit) struct kernel_symbols table;
    kernel_symbols_init(&table, text);
    for (uint64_t i = 0; i < COUNT; i++) {
        snprintf(text, sizeof text, "ext4_function_%d", (int)i);
        ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff80000fff + i * 4096), text);
    }
}
END_TEST

START_TEST(overlapping_ranges_give_the_lowest_value) {
    static const struct range ranges[] = {{40, 50, 1}, {10, 100, 3}, {20, 30, 2}, {200, 210, 0}};
    static const int expected[][2] = {{9, -1}, {10, 3},   {25, 2},  {30, 3},  {45, 1},
                                      {99, 3}, {100, -1}, {209, 0}, {210, -1}};
    CLEANUP(range_table_deinit) struct range_table table = {0};
    for (size_t i = 0; i < ARRAY_LEN(ranges); i++)
        ck_assert(VEC_PUSH(&table.ranges, ranges[i]));
    ck_assert(range_table_sort(&table));
    for (size_t i = 0; i < ARRAY_LEN(expected); i++) {
        const struct range *found = range_table_find(&table, (uint64_t)expected[i][0]);
        ck_assert_int_eq(found ? (int)found->value : -1, expected[i][1]);
    }
}
END_TEST

// Names of folders and files, the files' content, and so on.
static const struct {
    uint64_t headroom;
    const char *entries[8][2];
} groups[] = {
    {UINT64_MAX, {{"self", "0::/\n"}, {"memory.max", "max\n"}}},
    {0, {{"self", "0::/\n"}, {"memory.max", "100\n"}, {"memory.current", "120\n"}}},
    {450,
     {{"self", "0::/pod/app\n"},
      {"pod"},
      {"pod/app"},
      {"pod/app/memory.max", "5000\n"},
      {"pod/memory.max", "1000\n"},
      {"pod/memory.current", "700\n"},
      {"pod/memory.stat", "anon 550\ninactive_file 100\nactive_file 50\n"}}},
    {300,
     {{"self", "5:cpu:/\n4:memory:/docker/unseen\n0::/\n"},
      {"memory"},
      {"memory/memory.limit_in_bytes", "1000\n"},
      {"memory/memory.usage_in_bytes", "700\n"}}},
};

START_TEST(finds_the_tightest_control_group) {
    char folder[] = "/tmp/straddle-XXXXXX";
    ck_assert(mkdtemp(folder) && chdir(folder) == 0);
    size_t count = 0;
    for (const char *const *entry; *(entry = groups[_i].entries[count]); count++) {
        FILE *file = entry[1] ? fopen(entry[0], "we") : NULL;
        ck_assert(file ? fputs(entry[1], file) >= 0 && fclose(file) == 0 : !mkdir(entry[0], 0700));
    }
    uint64_t headroom = headroom_bytes("self", folder);
    while (count > 0)
        remove(groups[_i].entries[--count][0]);
    rmdir(folder);
    ck_assert_uint_eq(headroom, groups[_i].headroom);
}
END_TEST

// As on a kernel before 5.9, with no descriptor left to list the others.
static void refuse_close_range_and_folders(void) {
    enum {
        CLOSE_RANGE = 436
    };
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, CLOSE_RANGE, 3, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_openat, 0, 3),
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[2])),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, O_RDONLY | O_DIRECTORY, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    ck_assert_int_eq(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
    ck_assert_int_eq(
        prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ARRAY_LEN(filter), filter}),
        0);
}

START_TEST(helper_inherits_no_descriptor) {
    if (_i)
        refuse_close_range_and_folders();
    AUTO_CLOSE int leaky = dup2(STDERR_FILENO, 77);
    char *arguments[] = {"/bin/sh", "-c",
                         "test -e /proc/self/fd/77 || printf '\\1%s' $(readlink /proc/$$/fd/2) >&0",
                         NULL};
    struct helper_process process = {0};
    struct error error;
    ck_assert(!helper_process_start(&process, (char *[]){"/missing", NULL}, environ, &error));
    ck_assert_str_eq(error.message, "cannot be started from /missing: No such file or directory");
    ck_assert(leaky == 77 && helper_process_start(&process, arguments, environ, &error));
    AUTO_BUFFER struct buffer reply = {0};
    while (helper_link_receive(process.socket, &reply) == HELPER_LINK_AGAIN)
        helper_link_wait(process.socket, 100000000);
    ck_assert_str_eq(buffer_text(&reply), "/dev/null");
    helper_process_stop(&process);
}
END_TEST

START_TEST(reply_that_is_cut_short_gives_no_frames) {
    const uint32_t words[] = {4, 'f' << 8, 0, 1, 1, 0, 7, 0};
    for (size_t size = 0; size <= sizeof words; size++) {
        CLEANUP(helper_reply_deinit) struct helper_reply reply;
        helper_reply_init(&reply, words, size);
        helper_reply_next(&reply);
        ck_assert_uint_eq(reply.frames.count, size == sizeof words);
        VEC_EACH (frame, &reply.frames)
            ck_assert(*frame->name == 'f' && !*frame->file && frame->line == 7);
    }
}
END_TEST

SUITE("symbols") {
    tcase_add_test(tests, overlapping_ranges_give_the_lowest_value);
    tcase_add_loop_test(tests, finds_the_tightest_control_group, 0, ARRAY_LEN(groups));
    tcase_add_loop_test(tests, helper_inherits_no_descriptor, 0, 2);
    tcase_add_test(tests, reply_that_is_cut_short_gives_no_frames);
    tcase_add_loop_test(tests, demangles, 0, ARRAY_LEN(symbols));
    tcase_add_loop_test(tests, drops_the_random_part_of_a_name, 0, ARRAY_LEN(paths));
    tcase_add_test(tests, names_this_process);
    tcase_add_test(tests, another_library_at_the_address_is_noticed);
    tcase_add_test(tests, damaged_file_costs_only_names);
    tcase_add_test(tests, reads_kallsyms);
    tcase_add_test(tests, many_kernel_symbols_in_any_order_keep_their_names);
}
