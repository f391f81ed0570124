// The structures that signal handlers fill.
#include "tests/unit/unit.h"

#include <sched.h>

#include "agent/hotspot/method_table.h"
#include "agent/recorder/trace.h"
#include "native/base/sample_ring.h"
#include "native/base/stack_table.h"

enum {
    THREADS = 4,
    STACKS = 3000,
    DEEPEST = 40,
    SAMPLES = 100000
};

static uint64_t memory[1 << 20];
static uint32_t stack_ids[THREADS][STACKS];
static struct sample_ring ring;

static void start_threads(pthread_t *threads, void *(*function)(void *)) {
    for (uintptr_t i = 0; i < THREADS; i++)
        ck_assert_int_eq(pthread_create(&threads[i], NULL, function, (void *)i), 0);
}

static void join_threads(const pthread_t *threads) {
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
}

// Leaf first. All but the leaf is shared with other stacks.
static size_t make_stack(size_t number, uint64_t *frames) {
    size_t count = 1 + number % DEEPEST;
    for (size_t i = 0; i < count; i++)
        frames[i] = i == 0 ? 1000 + number : count - i;
    return count;
}

static void *add_stacks(void *thread) {
    uint64_t frames[DEEPEST];
    for (size_t i = 0; i < STACKS; i++)
        stack_ids[(uintptr_t)thread][i] =
            stack_table_add((struct record_table *)memory, 0, frames, make_stack(i, frames));
    return NULL;
}

START_TEST(threads_agree_on_stack_ids) {
    struct record_table *table = record_table_init(memory, sizeof memory, 16);
    pthread_t threads[THREADS];
    start_threads(threads, add_stacks);
    join_threads(threads);
    for (size_t thread = 1; thread < THREADS; thread++)
        ck_assert_mem_eq(stack_ids[thread], stack_ids[0], sizeof stack_ids[0]);
    for (size_t i = 0; i < STACKS; i++) {
        uint64_t expected[DEEPEST];
        uint64_t found[DEEPEST];
        size_t count = 0;
        for (uint32_t id = stack_ids[0][i]; id; id = stack_table_piece(table, id)->parent)
            for (size_t at = stack_table_piece(table, id)->count; at-- > 0;)
                found[count++] = stack_table_piece(table, id)->frames[at];
        ck_assert_uint_eq(count, make_stack(i, expected));
        ck_assert_mem_eq(found, expected, count * sizeof *found);
    }
}
END_TEST

START_TEST(stack_stores_only_what_follows_its_first_difference) {
    enum {
        PIECES = 20,
        DEPTH = PIECES * STACK_PIECE_FRAMES
    };
    struct record_table *table = record_table_init(memory, sizeof memory, 16);
    uint64_t frames[DEPTH] = {0};
    uint64_t empty = table->used;
    uint32_t first = stack_table_add(table, 0, frames, DEPTH);
    uint64_t piece_size = (table->used - empty) / PIECES;
    for (size_t at = 0; at < DEPTH; at++) {
        uint64_t before = table->used;
        frames[at] = 1;
        uint32_t id = stack_table_add(table, 0, frames, DEPTH);
        ck_assert_uint_eq(stack_table_add(table, 0, frames, DEPTH), id);
        frames[at] = 0;
        ck_assert_uint_ne(id, first);
        ck_assert_uint_eq(table->used - before, (at / STACK_PIECE_FRAMES + 1) * piece_size);
    }
    ck_assert_uint_eq(stack_table_add(table, 0, frames, DEPTH), first);
    ck_assert_uint_eq(stack_table_add(table, first, frames, 0), first);
}
END_TEST

START_TEST(full_table_still_finds_what_it_has) {
    struct record_table *table = record_table_init(memory, 4096, 16);
    const uint64_t deep[STACK_PIECE_FRAMES + 1] = {1};
    uint32_t first = stack_table_add(table, 0, deep + 1, STACK_PIECE_FRAMES);
    uint64_t frame = 1;
    while (stack_table_add(table, 0, &frame, 1) != STACK_CUT)
        frame++;
    ck_assert_uint_lt(frame, 4096 / 32);
    ck_assert_uint_eq(memory[4096 / 8], 0);
    ck_assert_uint_eq(stack_table_add(table, 0, deep + 1, STACK_PIECE_FRAMES), first);
    ck_assert_uint_eq(stack_table_add(table, 0, deep, ARRAY_LEN(deep)), first | STACK_CUT);
    ck_assert_uint_eq(stack_table_add(table, first | STACK_CUT, deep, 1), first | STACK_CUT);
}
END_TEST

static void *push_samples(void *thread) {
    for (uint32_t i = 0; i < SAMPLES; i++)
        while (!sample_ring_push(&ring, &(struct raw_sample){i, (uint32_t)(uintptr_t)thread, i, i}))
            sched_yield();
    return NULL;
}

START_TEST(ring_keeps_each_threads_order) {
    pthread_t threads[THREADS];
    uint32_t next[THREADS] = {0};
    size_t wrong = 0;
    start_threads(threads, push_samples);
    for (size_t left = (size_t)THREADS * SAMPLES; left > 0; left--) {
        struct raw_sample sample;
        while (!sample_ring_pop(&ring, &sample))
            sched_yield();
        wrong += sample.stack != next[sample.thread]++ || sample.count != sample.stack ||
                 sample.time_ns != sample.stack;
    }
    join_threads(threads);
    ck_assert_uint_eq(wrong, 0);
}
END_TEST

START_TEST(full_ring_refuses) {
    struct raw_sample sample = {0};
    for (size_t i = 1; i <= SAMPLE_RING_CAPACITY; i++)
        ck_assert_uint_eq(sample_ring_push(&ring, &sample), i);
    ck_assert_uint_eq(sample_ring_push(&ring, &sample), 0);
    ck_assert(sample_ring_pop(&ring, &sample));
    ck_assert_uint_eq(sample_ring_push(&ring, &sample), SAMPLE_RING_CAPACITY);
}
END_TEST

START_TEST(trace_keeps_both_ends) {
    size_t limit = (size_t)_i;
    AUTO_FREE uint64_t *frames = malloc(trace_capacity(limit) * sizeof *frames);
    for (size_t depth = 1; depth < 50; depth++) {
        struct trace trace = {.frames = frames, .limit = limit};
        for (size_t i = 0; i < depth; i++)
            trace_add(&trace, i);
        trace_cut(&trace);
        ck_assert_uint_eq(trace.count, depth <= limit ? depth : limit + 1);
        size_t gap = depth <= limit ? depth : limit - limit / 2;
        for (size_t i = 0; i < trace.count; i++)
            ck_assert_uint_eq(frames[i], i < gap    ? i
                                         : i == gap ? raw_frame_of_gap(GAP_TRUNCATED)
                                                    : depth - (trace.count - i));
    }
}
END_TEST

START_TEST(name_at_the_last_address_is_read_to_its_end) {
    struct record_table *methods = record_table_init(memory, 4096, 16);
    ck_assert_uint_eq(method_table_intern_stub(methods, UINTPTR_MAX),
                      method_table_intern_stub(methods, UINTPTR_MAX - 1));
}
END_TEST

// A method as HotSpot lays it out, but for the order of the fields.
static struct fake_method {
    void *constant, *pool, *holder, *class_name, *entries[3];
    uint16_t flags, code_size, name_index, signature_index;
    int32_t pool_length;
    struct {
        uint16_t size;
        char text[14];
    } symbols[2];
    _Alignas(8) uint8_t code[64];
} fake;

#define AT(member) offsetof(struct fake_method, member)

// `_i` is the size of its code, which the lines follow.
START_TEST(method_that_comes_back_with_other_lines_is_another) {
    static const uint8_t lines[] = {0xff, 0, 80, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 0};
    const struct layout layout = {.method_const = AT(constant),
                                  .const_pool = AT(pool),
                                  .class_pool = AT(pool),
                                  .pool_holder = AT(holder),
                                  .class_name = AT(class_name),
                                  .pool_size = AT(entries),
                                  .pool_length = AT(pool_length),
                                  .const_flags = AT(flags),
                                  .const_has_lines = 1,
                                  .const_code_size = AT(code_size),
                                  .const_name_index = AT(name_index),
                                  .const_signature_index = AT(signature_index),
                                  .const_size = AT(code),
                                  .symbol_body = 2};
    fake = (struct fake_method){&fake,
                                &fake,
                                &fake,
                                fake.symbols,
                                {0, fake.symbols, fake.symbols + 1},
                                1,
                                (uint16_t)_i,
                                1,
                                2,
                                3,
                                {{1, "a"}, {3, "()V"}}};
    memcpy(fake.code + _i, lines, sizeof lines);
    struct record_table *methods = record_table_init(memory, sizeof memory, 16);
    struct method_view first;
    struct method_view view;
    ck_assert(method_table_intern(methods, &layout, (uintptr_t)&fake, &first));
    for (size_t at = 2; lines[at]; at++) {
        fake.code[_i + at] += 2;
        ck_assert(method_table_intern(methods, &layout, (uintptr_t)&fake, &view));
        ck_assert_uint_ne(view.id, first.id);
        fake.code[_i + at] -= 2;
    }
    // What follows the table's last word may be another object.
    fake.code[(_i + sizeof lines + 7) / 8 * 8] = 1;
    ck_assert(method_table_intern(methods, &layout, (uintptr_t)&fake, &view));
    ck_assert_uint_eq(view.id, first.id);
}
END_TEST

SUITE("tables") {
    tcase_add_loop_test(tests, method_that_comes_back_with_other_lines_is_another, 1, 9);
    tcase_add_test(tests, name_at_the_last_address_is_read_to_its_end);
    tcase_add_test(tests, threads_agree_on_stack_ids);
    tcase_add_test(tests, stack_stores_only_what_follows_its_first_difference);
    tcase_add_test(tests, full_table_still_finds_what_it_has);
    tcase_add_test(tests, ring_keeps_each_threads_order);
    tcase_add_test(tests, full_ring_refuses);
    tcase_add_loop_test(tests, trace_keeps_both_ends, 1, 6);
}
