// Patterns, and the places for probes against objdump, over all of the C library.
#include "tests/unit/unit.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>

#include "native/base/idmap.h"
#include "native/trace/sites.h"
#include "native/trace/tally.h"

static const struct {
    const char *pattern;
    const char *symbol;
    const char *name; // NULL if it does not fit
} fits[] = {
    {"deflate", "deflate", "deflate"},
    {"deflate", "deflateEnd", NULL},
    {"deflate", "deflate.part.0", "deflate"},
    {"memcpy", "memcpy@@GLIBC_2.14", "memcpy"},
    {"de*te*", "deflateEnd", "deflateEnd"},
    {"*a*b", "aab_ab_", NULL},
    {"db::Table::get", "_ZN2db5Table3getEi", "db::Table::get"},
    {"get", "_ZN2db5Table3getEi", NULL},
    {"*::get", "_ZN2db5Table3getEi", "db::Table::get"},
    {"*Ei", "_ZN2db5Table3getEi", NULL},
    {"_ZN2db5Table3getEi", "_ZN2db5Table3getEi", "db::Table::get"},
    {"_ZN2db5Table3getEi", "_ZN2db5Table3getEl", NULL},
    {"db::Map::get", "_ZN2db3MapIiE3getEi", "db::Map::get"},
    {"db::Map<int>::get", "_ZN2db3MapIiE3getEi", "db::Map<int>::get"},
    {"db::Map<long>::get", "_ZN2db3MapIiE3getEi", NULL},
    {"operator new", "_Znwm", "operator new"},
    {"std::allocator::allocator", "_ZNSaIcEC1Ev", "std::allocator::allocator"},
    {"app::parse", "_ZN3app5parse17h0123456789abcdefE", "app::parse"},
    {"Java_a_B_run", "Java_a_B_run", "Java_a_B_run"},
    {"a.B.run", "Java_a_B_run", "a.B.run"},
    {"a/B.run", "Java_a_B_run__I_3J", "a.B.run"},
    {"a.B$C.*", "Java_a_B_00024C_my_1caf_000e9", "a.B$C.my_caf\xc3\xa9"},
    {"a.B._run", "Java_a_B__1run", "a.B._run"},
    {"a.B.run", "Java_a_B_runs", NULL},
};

START_TEST(patterns_fit_what_a_programmer_would_write) {
    struct trace_pattern pattern;
    AUTO_BUFFER struct buffer name = {0};
    ck_assert(trace_pattern_init(&pattern, fits[_i].pattern));
    bool is_fit = trace_pattern_fits_symbol(&pattern, fits[_i].symbol, &name);
    ck_assert_pstr_eq(is_fit ? buffer_text(&name) : NULL, fits[_i].name);
    trace_pattern_deinit(&pattern);
}
END_TEST

START_TEST(a_bucket_is_the_next_power_of_two) {
    struct tally tally = {0};
    const int64_t durations[] = {0, 1, 1023, 1024, INT64_MAX / 2};
    for (size_t i = 0; i < ARRAY_LEN(durations); i++)
        tally_add(&tally, durations[i]);
    ck_assert(tally.buckets[0] == 1 && tally.buckets[1] == 1 && tally.buckets[10] == 1 &&
              tally.buckets[11] == 1 && tally.buckets[TALLY_BUCKETS - 1] == 1);
}
END_TEST

enum listed {
    OTHER = 1,
    RETURN,
    JUMP
};

static void list_instructions(struct idmap *listed, const char *path) {
    char line[512];
    snprintf(line, sizeof line, "objdump -d --no-show-raw-insn '%s'", path);
    FILE *listing = popen(line, "r"); // NOLINT(cert-env33-c)
    while (fgets(line, sizeof line, listing)) {
        char *text;
        uint64_t address = strtoull(line, &text, 16);
        if (strncmp(text, ":\t", 2) != 0)
            continue;
        bool returns = strncmp(text + 2, "ret", 3) == 0 || strstr(text, "repz ret");
        bool jumps = text[2] == 'j' || strstr(text, " jmp ");
        ck_assert(idmap_put(listed, address, returns ? RETURN : jumps ? JUMP : OTHER));
    }
    ck_assert_int_eq(pclose(listing), 0);
}

static void check_sites(const struct idmap *listed, const struct found_function *function,
                        const site_list *sites) {
    size_t returns = 0;
    VEC_EACH (site, sites) {
        uint32_t kind = idmap_get(listed, site->address);
        if (!kind || (site->roles & (SITE_JUMP | SITE_RETURN) && kind == OTHER))
            ck_abort_msg("%s has a bad site at %lx", function->name, site->address);
        returns += kind == RETURN && site->address - function->address < function->size;
    }
    for (uint64_t at = function->address; at < function->address + function->size; at++)
        returns -= idmap_get(listed, at) == RETURN;
    if (returns != 0)
        ck_abort_msg("%s lacks a return", function->name);
}

START_TEST(sites_are_the_returns_and_jumps_that_objdump_lists) {
    guard_set_policy(GUARD_ALWAYS);
    guard_begin(NULL);
    Dl_info library;
    struct elf_file file;
    struct trace_pattern all;
    found_functions functions = {0};
    struct idmap listed = {0};
    ck_assert(dladdr((void *)strverscmp, &library) && elf_file_open(&file, library.dli_fname));
    ck_assert(trace_pattern_init(&all, "*") &&
              functions_find(&functions, &file, SHT_DYNSYM, &all, 1));
    list_instructions(&listed, library.dli_fname);

    size_t accepted = 0;
    VEC_EACH (function, &functions) {
        site_list sites = {0};
        struct error error;
        bool leaves;
        if (sites_find(&sites, &(struct site_file){&file}, function, 0, &leaves, &error)) {
            check_sites(&listed, function, &sites);
            accepted++;
        }
        VEC_DEINIT(&sites);
    }
    ck_assert_uint_gt(functions.count, 1500);
    ck_assert_uint_gt(accepted, functions.count * 9 / 10);
    idmap_deinit(&listed);
    functions_deinit(&functions);
    trace_pattern_deinit(&all);
    elf_file_close(&file);
}
END_TEST

SUITE("trace") {
    tcase_add_loop_test(tests, patterns_fit_what_a_programmer_would_write, 0, ARRAY_LEN(fits));
    tcase_add_test(tests, a_bucket_is_the_next_power_of_two);
    tcase_add_test(tests, sites_are_the_returns_and_jumps_that_objdump_lists);
}
