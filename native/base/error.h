// The error of control code: one sentence that says what failed, on what, and what to try.
// A function that takes a `struct error *` fills it exactly when it returns false or NULL.
#pragma once

#include "native/base/util.h"

struct error {
    char message[1024];
};

// Always returns false, so that a caller can `return error_set(...)`.
bool error_set(struct error *error, const char *format, ...) PRINTF_LIKE(2);
