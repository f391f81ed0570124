#include "agent/options/option_value.h"

#include <ctype.h>
#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "native/base/clock.h"

#define NS_PER_DAY (86400 * NS_PER_S)

struct unit {
    const char *suffix;
    int64_t size;
};

// Reads digits with an optional fraction, and returns what follows; NULL if there are none.
static const char *read_number(const char *text, double *value) {
    bool has_digits = false;
    for (*value = 0; *text >= '0' && *text <= '9'; text++, has_digits = true)
        *value = *value * 10 + (*text - '0');
    if (*text == '.') {
        double place = 1;
        for (text++; *text >= '0' && *text <= '9'; text++, has_digits = true)
            *value += (*text - '0') * (place /= 10);
    }
    return has_digits ? text : NULL;
}

bool option_value_integer(const char *text, int64_t lowest, int64_t highest, int64_t *value,
                          struct error *error) {
    double number;
    const char *rest = read_number(text, &number);
    if (!rest || *rest || strchr(text, '.') || number < (double)lowest || number > (double)highest)
        return error_set(error, "give a whole number from %" PRId64 " to %" PRId64, lowest,
                         highest);
    *value = (int64_t)number;
    return true;
}

bool option_value_percent(const char *text, double *value, struct error *error) {
    const char *rest = read_number(text, value);
    return (rest && (!*rest || strcmp(rest, "%") == 0) && *value <= 100) ||
           error_set(error, "give a percentage from 0 to 100");
}

// Accepts up to ten years' worth of nanoseconds.
static bool read_amount(const char *text, const struct unit *units, size_t count, int64_t *amount) {
    double number;
    const char *suffix = read_number(text, &number);
    for (size_t i = 0; suffix && i < count; i++) {
        double total = number * (double)units[i].size + 0.5;
        if (strcasecmp(suffix, units[i].suffix) == 0 && total <= 3650.0 * NS_PER_DAY) {
            *amount = (int64_t)total;
            return true;
        }
    }
    return false;
}

bool option_value_threshold(const char *text, int64_t *ns, struct error *error) {
    static const struct unit units[] = {{"", 1},          {"ns", 1},         {"us", NS_PER_US},
                                        {"u", NS_PER_US}, {"ms", NS_PER_MS}, {"m", NS_PER_MS},
                                        {"s", NS_PER_S}};
    return read_amount(text, units, ARRAY_LEN(units), ns) ||
           error_set(error, "give a time in ns, us, ms or s, such as 10ms");
}

bool option_value_interval(const char *text, int64_t *ns, struct error *error) {
    return (option_value_threshold(text, ns, error) && *ns > 0) ||
           error_set(error, "give a time above zero in ns, us, ms or s, such as 10ms");
}

bool option_value_bytes(const char *text, int64_t *bytes, struct error *error) {
    static const struct unit units[] = {{"", 1},         {"b", 1},       {"k", 1 << 10},
                                        {"kb", 1 << 10}, {"m", 1 << 20}, {"mb", 1 << 20},
                                        {"g", 1 << 30},  {"gb", 1 << 30}};
    return read_amount(text, units, ARRAY_LEN(units), bytes) ||
           error_set(error, "give a size in k, m or g, such as 512k");
}

static bool read_time_of_day(const char *text, int64_t *ns) {
    static const double limits[] = {24, 60, 60};
    double parts[3] = {0};
    for (size_t i = 0; i == 0 || *text; i++) {
        if (i == ARRAY_LEN(parts) || (i > 0 && *text++ != ':') ||
            !(text = read_number(text, &parts[i])) || parts[i] >= limits[i])
            return false;
    }
    time_t now = time(NULL);
    struct tm local;
    localtime_r(&now, &local);
    double seconds = (parts[0] - local.tm_hour) * 3600 + (parts[1] - local.tm_min) * 60 + parts[2] -
                     local.tm_sec;
    *ns = (int64_t)(seconds * NS_PER_S) + (seconds <= 0 ? NS_PER_DAY : 0);
    return true;
}

bool option_value_timeout(const char *text, int64_t *ns, struct error *error) {
    static const struct unit units[] = {{"", NS_PER_S},         {"ms", NS_PER_MS},
                                        {"s", NS_PER_S},        {"m", 60 * NS_PER_S},
                                        {"h", 3600 * NS_PER_S}, {"d", NS_PER_DAY}};
    return (strchr(text, ':') ? read_time_of_day(text, ns)
                              : read_amount(text, units, ARRAY_LEN(units), ns) && *ns > 0) ||
           error_set(
               error,
               "give a time above zero in s, m, h or d, such as 30s, or a time of day as hh:mm:ss");
}

bool option_value_choice(const char *text, const char *choices, int *position,
                         struct error *error) {
    const char *word = choices;
    for (int at = 0; *word; at++) {
        size_t length = strcspn(word, "|");
        if (strlen(text) == length && strncasecmp(text, word, length) == 0) {
            *position = at;
            return true;
        }
        word += length + (word[length] == '|');
    }
    return error_set(error, "give one of %s", choices);
}

size_t option_value_distance(const char *left, const char *right) {
    enum {
        LONGEST = 32
    };
    size_t rows = strnlen(left, LONGEST);
    size_t columns = strnlen(right, LONGEST);
    size_t cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int a = tolower((unsigned char)left[i - 1]);
            int b = tolower((unsigned char)right[j - 1]);
            cost[i][j] =
                MIN(MIN(cost[i - 1][j], cost[i][j - 1]) + 1, cost[i - 1][j - 1] + (a != b));
            if (i > 1 && j > 1 && a == tolower((unsigned char)right[j - 2]) &&
                b == tolower((unsigned char)left[i - 2]))
                cost[i][j] = MIN(cost[i][j], cost[i - 2][j - 2] + 1);
        }
    }
    return cost[rows][columns];
}
