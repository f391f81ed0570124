#include "callee.h"

#include <cerrno>
#include <cstdarg>
#include <cstdlib>
#include <stdexcept>

INLINE int64_t sleep_for(int64_t us) {
    int64_t start = now_ns();
    timespec time = {0, us * 1000};
    if (us > 0 && nanosleep(&time, nullptr) != 0)
        abort();
    return now_ns() - start;
}

FRAME int64_t lib_wait(int64_t us) {
    return sleep_for(us);
}

FRAME int64_t lib_rarely_slow(int64_t us) {
    return sleep_for(us);
}

FRAME int64_t sleeper(int64_t us) {
    return sleep_for(us);
}

FRAME int lib_throw(int round) {
    if (round % 2)
        throw std::runtime_error("odd");
    return round;
}

FRAME int64_t shape_thrower(int round) {
    if (round % 2)
        throw std::runtime_error("odd");
    return round;
}

FRAME int lib_jump(int round, jmp_buf target) {
    if (round % 2)
        longjmp(target, 1);
    return round;
}

FRAME int lib_recurse(int depth) {
    static int (*volatile const again)(int) = [](int next) {
        int result = lib_recurse(next);
        __asm__ volatile("" : "+r"(result));
        return result;
    };
    return depth == 0 ? 0 : 1 + again(depth - 1);
}

FRAME int lib_unmasked(int value) {
    return value + 1;
}

long double lib_block(int a, int b, int c, int d, int e, int f, int g, Block block, long double h) {
    long double sum = a + 2 * b + 3 * c + 4 * d + 5 * e + 6 * f + 7 * g + 8 * h;
    for (int i = 0; i < 300; i++)
        sum += (long double)(i * block.words[i]);
    errno = EDOM;
    return sum;
}

double lib_varying(int count, ...) {
    va_list arguments;
    va_start(arguments, count);
    double sum = 0;
    for (int i = 1; i <= count; i++)
        sum += i * va_arg(arguments, double);
    va_end(arguments);
    return sum;
}

Pair lib_pair(int64_t low, int64_t high) {
    return {low + high, low - high};
}

__m256d lib_vector(__m256d a, __m256d b) {
    return a + b + b;
}
