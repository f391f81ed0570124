#include "agent/formats/number.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

struct number number_fixed(double value, int decimals) {
    double scale = 1;
    for (int i = 0; i < decimals; i++)
        scale *= 10;
    double size = MIN(fabs(value), 1e19);
    uint64_t whole = (uint64_t)size;
    uint64_t fraction = (uint64_t)nearbyint((size - (double)whole) * scale);
    if (fraction >= (uint64_t)scale) {
        whole++;
        fraction = 0;
    }
    struct number number;
    int length = snprintf(number.text, sizeof number.text, "%s%" PRIu64,
                          value < 0 && (whole || fraction) ? "-" : "", whole);
    if (decimals > 0)
        snprintf(number.text + length, sizeof number.text - (size_t)length, ".%0*" PRIu64,
                 MIN(decimals, 9), fraction);
    return number;
}

struct number number_short(double value) {
    struct number number = number_fixed(value, 3);
    char *end = number.text + strlen(number.text);
    while (end[-1] == '0')
        end--;
    end[end[-1] == '.' ? -1 : 0] = '\0';
    return number;
}

struct number number_per_run(uint64_t count, int64_t runs) {
    if (runs > 1)
        return number_short((double)count / (double)runs);
    struct number number;
    snprintf(number.text, sizeof number.text, "%" PRIu64, count);
    return number;
}

struct number number_percent(double part, double whole, int decimals) {
    return number_fixed(whole > 0 ? 100 * part / whole : 0, decimals);
}

struct number number_amount(double value, enum profile_unit unit) {
    static const char *const names[][6] = {[UNIT_NANOSECONDS] = {"ns", "us", "ms", "s"},
                                           [UNIT_BYTES] = {"B", "KiB", "MiB", "GiB", "TiB"}};
    if (unit == UNIT_EVENTS)
        return number_short(fabs(value) >= 100 ? nearbyint(value) : value);
    size_t step = 0;
    for (; fabs(value) >= 999.5 && names[unit][step + 1]; step++)
        value /= unit == UNIT_BYTES ? 1024 : 1000;
    struct number digits = number_fixed(value, step == 0 || fabs(value) >= 99.95 ? 0
                                               : fabs(value) >= 9.995            ? 1
                                                                                 : 2);
    struct number number;
    snprintf(number.text, sizeof number.text, "%.30s %s", digits.text, names[unit][step]);
    return number;
}

const char *number_unit_name(enum profile_unit unit) {
    return unit == UNIT_NANOSECONDS ? "nanoseconds" : unit == UNIT_BYTES ? "bytes" : "events";
}
