// How the CPU sampler shares a thread's time between the thread and slow walks.
#include <signal.h>

#include "native/base/clock.h"
#include "native/events/cpu_sampler.h"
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

SUITE("cpu sampler") {
    tcase_add_test(tests, slow_walks_leave_the_thread_as_much_time);
    tcase_add_test(tests, one_stalled_walk_does_not_pause_sampling);
}
