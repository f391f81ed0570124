// Parses the values of options. Nothing here depends on the host's locale.
#pragma once

#include "native/base/error.h"

bool option_value_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
                          struct error *error);
bool option_value_percent(const char *text, double *value, struct error *error);

// A bare number is nanoseconds, and `m` is milliseconds.
bool option_value_interval(const char *text, int64_t *ns, struct error *error);

// The same, but it may be 0.
bool option_value_threshold(const char *text, int64_t *ns, struct error *error);

// In `k`, `m` or `g`. It may be 0.
bool option_value_bytes(const char *text, int64_t *bytes, struct error *error);

// A bare number is seconds, and `m` is minutes. `hh:mm:ss` is the time until the local clock next
// shows that.
bool option_value_timeout(const char *text, int64_t *ns, struct error *error);

// `choices` are words between `|`. Gives the position of the one that `text` is.
bool option_value_choice(const char *text, const char *choices, int *position, struct error *error);

// The number of letters to add, drop, change or swap to make one word the other, ignoring case.
size_t option_value_distance(const char *left, const char *right);
