// Each file declares its tests with SUITE, and main.c runs them all, each in its own process.
#pragma once

#include <check.h>
#include <string.h>

#include "native/base/util.h"

void unit_register(const char *name, void (*add_tests)(TCase *));

// Starts the function that adds this file's tests to `tests`.
#define SUITE(name)                                                                                \
    static void add_tests(TCase *tests);                                                           \
    __attribute__((constructor)) static void register_suite(void) {                                \
        unit_register(name, add_tests);                                                            \
    }                                                                                              \
    static void add_tests(TCase *tests)
