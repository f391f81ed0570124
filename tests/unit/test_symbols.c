#include "tests/unit/unit.h"

#include <stdio.h>
#include <sys/mman.h>

#include "native/base/hash.h"
#include "native/symbols/demangle.h"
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
                "ffffffffc0000000 t in_module\t[ext4]\n0000000000000000 T hidden\n");
    snprintf(path, sizeof path, "/proc/self/fd/%d", fd);
    struct kernel_symbols table;
    kernel_symbols_init(&table, path);
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff810000ff), "first");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffff81000100), "second");
    ck_assert_str_eq(kernel_symbols_find(&table, 0xffffffffc0000010), "in_module");
    ck_assert_ptr_null(kernel_symbols_find(&table, 0xffffffff81000208));
    ck_assert_ptr_null(kernel_symbols_find(&table, 0xffffffffd0000000));
    ck_assert_ptr_null(kernel_symbols_find(&table, 16));
    kernel_symbols_deinit(&table);
}
END_TEST

SUITE("symbols") {
    tcase_add_loop_test(tests, demangles, 0, ARRAY_LEN(symbols));
    tcase_add_loop_test(tests, drops_the_random_part_of_a_name, 0, ARRAY_LEN(paths));
    tcase_add_test(tests, names_this_process);
    tcase_add_test(tests, another_library_at_the_address_is_noticed);
    tcase_add_test(tests, damaged_file_costs_only_names);
    tcase_add_test(tests, reads_kallsyms);
}
