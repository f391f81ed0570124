// How the CPU sampler shares a thread's time between the thread and slow walks.
#include <signal.h>

#include "native/base/clock.h"
#include "native/events/cpu_sampler.h"
#include "native/events/walk_pace.h"
#include "tests/unit/unit.h"

enum {
    WALKS = 20
};

// On the thread's CPU clock.
static struct {
    int64_t cost_ns;
    int64_t began_ns;
    int64_t ended_ns;
} walks[WALKS];
static _Atomic int walk_count;

static void walk(void *argument, const struct cpu_sample *sample) {
    int at = walk_count;
    if (at == WALKS)
        return;
    walks[at].began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    do
        walks[at].ended_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    while (walks[at].ended_ns - walks[at].began_ns < walks[at].cost_ns);
    walk_count++;
}

static void ignore_miss(void *argument, uint32_t thread, enum cpu_miss why, uint32_t count) {}

static void run_walks(void) {
    static struct scratch scratch;
    struct error error = {0};
    struct thread_table *threads = thread_table_create();
    ck_assert(threads && scratch_init(&scratch, 0));
    thread_table_add_self(threads);
    struct cpu_sampler *sampler =
        cpu_sampler_start(&(struct cpu_options){NS_PER_MS, CPU_ENGINE_PERF, SIGURG},
                          (struct cpu_consumer){walk, ignore_miss}, threads, &scratch, &error);
    ck_assert(sampler);
    while (walk_count < WALKS)
        continue;
    ck_assert(cpu_sampler_stop(sampler));
    cpu_sampler_destroy(sampler);
    thread_table_destroy(threads);
}

static int64_t rest_after(int at) {
    return walks[at + 1].began_ns - walks[at].ended_ns;
}

START_TEST(slow_walks_leave_the_thread_as_much_time) {
    for (int i = 0; i < WALKS; i++)
        walks[i].cost_ns = 10 * NS_PER_MS;
    run_walks();
    for (int i = 1; i + 1 < WALKS; i++)
        ck_assert_int_ge(rest_after(i), walks[i].cost_ns * 9 / 10);
}
END_TEST

START_TEST(one_stalled_walk_does_not_pause_sampling) {
    walks[5].cost_ns = 500 * NS_PER_MS;
    run_walks();
    ck_assert_int_lt(rest_after(5), walks[5].cost_ns);
}
END_TEST

// Returns the CPU time that it took.
static int64_t walk_twice(struct walk_pace *pace, int64_t cost_ns, int64_t interval_ns) {
    int64_t first_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < 2; i++) {
        int64_t began_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
        walk_pace_begin(pace);
        while (clock_ns(CLOCK_THREAD_CPUTIME_ID) - began_ns < cost_ns)
            continue;
        walk_pace_end(pace, began_ns, interval_ns);
    }
    return clock_ns(CLOCK_THREAD_CPUTIME_ID) - first_ns;
}

// Each walk is within half its interval, but two samplers' would leave the thread almost nothing.
START_TEST(one_samplers_walks_do_not_end_anothers_rest) {
    int64_t walked_ns = 0;
    struct walk_pace paces[2];
    for (int i = 0; i < 2; i++)
        walk_pace_init(&paces[i], &walked_ns);
    walk_twice(&paces[1], 10 * NS_PER_MS, 21 * NS_PER_MS);
    int64_t rest_ns = walk_twice(&paces[0], 10 * NS_PER_MS, 21 * NS_PER_MS);
    int64_t ended_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
    int64_t before_ns = walked_ns;
    walk_twice(&paces[1], 10 * NS_PER_MS, 21 * NS_PER_MS);
    int64_t others_ns = walked_ns - before_ns;
    ck_assert_int_ge(others_ns, 20 * NS_PER_MS);
    ck_assert(walk_pace_is_resting(&paces[0], ended_ns + others_ns));
    ck_assert(!walk_pace_is_resting(&paces[0], ended_ns + others_ns + rest_ns));
}
END_TEST

SUITE("cpu sampler") {
    tcase_add_test(tests, slow_walks_leave_the_thread_as_much_time);
    tcase_add_test(tests, one_stalled_walk_does_not_pause_sampling);
    tcase_add_test(tests, one_samplers_walks_do_not_end_anothers_rest);
}
