// The parts of nativemem that need no process: its sampler, its sets, and live memory.
#include <math.h>

#include "agent/samples/live.h"
#include "native/base/address_set.h"
#include "native/base/gate.h"
#include "native/base/pages.h"
#include "native/base/random.h"
#include "native/base/range_set.h"
#include "native/events/byte_sampler.h"
#include "tests/unit/unit.h"

#include <sys/wait.h>

#define PAGE INT64_C(4096)

START_TEST(weights_have_no_bias) {
    static const uint64_t sizes[] = {1, 7, 33, 63, 64, 1000};
    const int rounds = 400000;
    double sums[ARRAY_LEN(sizes)] = {0};
    byte_sampler_start(64);
    for (int round = 0; round < rounds; round++)
        for (size_t i = 0; i < ARRAY_LEN(sizes); i++)
            sums[i] += byte_sampler_passes(sizes[i]) ? 0 : (double)byte_sampler_weigh(sizes[i]);
    for (size_t i = 0; i < ARRAY_LEN(sizes); i++) {
        double size = (double)sizes[i];
        double standard_error = size >= 64 ? 0 : sqrt((1 / (1 - exp(-size / 64)) - 1) / rounds);
        ck_assert_double_le(fabs(sums[i] / rounds / size - 1), 5 * standard_error);
    }
    byte_sampler_stop();
    ck_assert_int_eq(byte_sampler_weigh(1 << 30), 0);
    ck_assert(byte_sampler_passes(1 << 30));
    byte_sampler_start(0);
    ck_assert(!byte_sampler_passes(1));
    ck_assert_int_eq(byte_sampler_weigh(1), 1);
}
END_TEST

START_TEST(an_address_set_holds_300000_and_then_refuses) {
    struct address_set *set = pages_reserve(sizeof *set);
    uint64_t count = 0;
    while (address_set_add(set, (count + 1) * 48))
        count++;
    ck_assert_uint_gt(count, 300000);
    bool is_right = !address_set_has(set, 0) && !address_set_has(set, (count + 1) * 48);
    for (uint64_t i = 1; i <= count; i++)
        is_right &= address_set_remove(set, i * 48) && !address_set_remove(set, i * 48);
    ck_assert(is_right);
    ck_assert(!address_set_may_have(set, 48));
}
END_TEST

START_TEST(a_range_set_agrees_with_a_bitmap) {
    struct range_set *set = pages_reserve(sizeof *set);
    uint64_t bits = 0;
    for (int step = 0; step < 5000; step++) {
        uint64_t start = random_below(50);
        struct range range = {start, start + random_below(10)};
        uint64_t mask = (UINT64_C(1) << range.end) - (UINT64_C(1) << range.start);
        (step % 2 ? range_set_add : range_set_remove)(set, range);
        bits = step % 2 ? bits | mask : bits & ~mask;
        uint64_t found = 0;
        for (struct range part = {0};
             (part = range_set_first_in(set, (struct range){part.end, 63})).end;)
            found |= (UINT64_C(1) << part.end) - (UINT64_C(1) << part.start);
        ck_assert_uint_eq(found, bits);
        ck_assert_int_eq(set->count, __builtin_popcountll(bits & ~(bits << 1)));
    }
    for (uint64_t i = 0; i <= ARRAY_LEN(set->ranges); i++)
        range_set_add(set, (struct range){100 + 4 * i, 103 + 4 * i});
    range_set_remove(set, (struct range){101, 102});
    ck_assert(set->has_forgotten);
    ck_assert_uint_eq(range_set_first_in(set, (struct range){101, 102}).end, 0);
}
END_TEST

START_TEST(a_release_takes_its_share_of_each_block) {
    AUTO_PROFILE struct profile profile = {0};
    struct live live = {&profile};
    for (int64_t i = 0; i < 3; i++)
        live_add(&live, (struct profile_sample){.count = 1,
                                                .weight = 1000,
                                                .address = (10 + 10 * i) * PAGE,
                                                .size = 10 * PAGE});
    live_take_release(&live, 18 * PAGE, 15 * PAGE);
    ck_assert_int_eq(live.in_use, 800 + 700);
    live_take_release(&live, 12 * PAGE, PAGE);
    ck_assert_int_eq(live.in_use, 200 + 500 + 700);
    live_take_release(&live, 33 * PAGE, LIVE_MOVING);
    ck_assert_int_eq(live.in_use, 700);
    live_take_release(&live, 33 * PAGE, LIVE_STAYED);
    ck_assert_int_eq(live.in_use, 1400);
    live_take_release(&live, PAGE, 100 * PAGE);
    ck_assert_int_eq(live.in_use, 0);
    ck_assert_int_eq(live.high_water, 3000);
    live_deinit(&live);
}
END_TEST

START_TEST(a_gate_waits_for_those_inside_and_is_closed_in_a_child) {
    static struct gate gate;
    int state;
    ck_assert_ptr_null(gate_enter(&gate));
    gate_open(&gate, &state);
    ck_assert_ptr_eq(gate_enter(&gate), &state);
    pid_t child = fork();
    if (child == 0) {
        bool was_closed = !gate_enter(&gate);
        gate_open(&gate, &state);
        _exit(was_closed && gate_close(&gate) ? 0 : 1);
    }
    ck_assert_int_eq(waitpid(child, &state, 0), child);
    ck_assert_int_eq(state, 0);
    ck_assert(!gate_close(&gate));
    ck_assert_ptr_null(gate_enter(&gate));
    gate_leave(&gate);
    ck_assert(gate_close(&gate));
}
END_TEST

SUITE("native_events") {
    tcase_add_test(tests, weights_have_no_bias);
    tcase_add_test(tests, an_address_set_holds_300000_and_then_refuses);
    tcase_add_test(tests, a_range_set_agrees_with_a_bitmap);
    tcase_add_test(tests, a_release_takes_its_share_of_each_block);
    tcase_add_test(tests, a_gate_waits_for_those_inside_and_is_closed_in_a_child);
}
