// A plugin that spends its time in a known chain of inlined calls. Tests build it in many ways, and
// find the lines by their comments.
#include <cstdint>
#include <ctime>

#define INLINE inline __attribute__((always_inline))

int64_t cpu_time_ns();

namespace engine {
template <typename Word> struct Mixer {
    Word state; // NOLINT(misc-non-private-member-variables-in-classes)

    INLINE void mix(int rounds) {
        for (int i = 0; i < rounds; i++)
            __asm__ volatile(".rept 32; imul %0, %0; .endr" : "+r"(state)); // at: mix
    }
};

namespace {
INLINE uint64_t stir(uint64_t seed) {
    Mixer<uint64_t> mixer{seed};
    mixer.mix(10000); // at: stir
    return mixer.state;
}
} // namespace

__attribute__((noinline, visibility("hidden"))) uint64_t work(int64_t ns) {
    uint64_t state = 3;
    for (int64_t end = cpu_time_ns() + ns; cpu_time_ns() < end;)
        state = stir(state); // at: work
    return state;
}

// Nothing calls this, so a linker may discard it. Its lines then cover the addresses of the rest.
__attribute__((visibility("hidden"))) uint64_t unused(uint64_t state) {
#define TEN_TIMES(code) code code code code code code code code code code
    TEN_TIMES(TEN_TIMES(state = stir(state);))
    return state;
}
} // namespace engine

extern "C" uint64_t with_lambda(uint64_t seed) {
    auto twice = [](uint64_t state) __attribute__((always_inline)) {
        return engine::stir(engine::stir(state));
    };
    return twice(seed);
}

extern "C" int64_t plugin_run(int64_t ns) {
    return static_cast<int64_t>(engine::work(ns)) + 1;
}
