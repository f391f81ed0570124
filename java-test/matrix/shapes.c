// Frames of the shapes that compilers make. tests/e2e/test_matrix.py builds this, or its twin
// shapes.rs, in many ways. Each exported function burns `rounds` at the end of a known stack.
#include "../native/work.h"

// Keeps a local in memory.
#define ESCAPE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

INLINE void burn(int64_t rounds) {
    __asm__ volatile("1: imul %0, %%rax; dec %0; jg 1b" : "+r"(rounds) : : "rax"); // line: burn
}

static FRAME int64_t leaf(int64_t rounds) {
    burn(rounds); // line: leaf
    return rounds;
}

INLINE int64_t inner(int64_t rounds) {
    return leaf(rounds) + 1; // line: inner
}

INLINE int64_t outer(int64_t rounds) {
    return inner(rounds) * 3; // line: outer
}

static FRAME int64_t middle(int64_t rounds) {
    return outer(rounds) ^ rounds; // line: middle
}

FRAME int64_t calls(int64_t rounds) {
    return middle(rounds) + 1; // line: calls
}

// gcc describes this frame with expressions.
FRAME int64_t realigned(int64_t rounds) {
    _Alignas(256) char aligned[256];
    char variable[rounds % 100 + 1]; // NOLINT(clang-diagnostic-vla)
    ESCAPE(aligned);
    ESCAPE(variable);
    return calls(rounds) + 1; // line: realigned
}

FRAME int64_t huge(int64_t rounds) {
    char space[400 << 10];
    ESCAPE(space);
    return calls(rounds) + 1; // line: huge
}

// Its call comes after an epilogue, so gcc remembers and restores its rules.
FRAME int64_t two_exits(int64_t rounds) {
    int64_t first = leaf(0);
    if (__builtin_expect(first == rounds, 1))
        return first;
    return calls(rounds) * first + rounds; // line: two_exits
}

// NOLINTNEXTLINE(misc-no-recursion)
FRAME int64_t descend(int64_t depth, int64_t rounds) {
    int64_t result = depth > 1 ? descend(depth - 1, rounds) : calls(rounds); // line: descend
    ESCAPE(&result);
    return result;
}
