// Drives each lock-free structure from several threads at once, under ThreadSanitizer. The argument
// names the structure. Each case also checks what it reads.
#include <stdio.h>
#include <string.h>

#include "agent/recorder/sources/nativelock_table.h"
#include "native/base/address_set.h"
#include "native/base/gate.h"
#include "native/base/sample_ring.h"
#include "native/base/scratch.h"
#include "native/base/stack_table.h"
#include "native/modules/module_map.h"

enum {
    THREADS = 4,
    ROUNDS = 50000
};

#define CHECK(condition)                                                                           \
    ((condition) ? (void)0 : (fprintf(stderr, "FAILED: %s\n", #condition), _exit(1)))

static atomic_int finished; // of the threads other than the first

static void ring(size_t thread) {
    static struct sample_ring shared;
    uint32_t next[THREADS] = {0};
    struct raw_sample sample;
    for (uint32_t left = (THREADS - 1) * ROUNDS; thread == 0 && left > 0;)
        if (sample_ring_pop(&shared, &sample)) {
            CHECK(sample.count == next[sample.thread]++ && sample.weight == sample.count);
            left--;
        }
    for (uint32_t i = 0; thread > 0 && i < ROUNDS;)
        i += sample_ring_push(
                 &shared,
                 &(struct raw_sample){.thread = (uint32_t)thread, .count = i, .weight = i}) > 0;
}

static struct record_table *table;

static void stacks(size_t thread) {
    static _Atomic uint32_t ids[ROUNDS];
    for (uint64_t i = 0; i < ROUNDS; i++) {
        uint64_t frames[2 * STACK_PIECE_FRAMES] = {i, [STACK_PIECE_FRAMES] = i % 100};
        uint32_t id = stack_table_add(table, 0, frames, ARRAY_LEN(frames));
        const struct stack_piece *leaf = stack_table_piece(table, id);
        CHECK(leaf->frames[STACK_PIECE_FRAMES - 1] == i);
        CHECK(stack_table_piece(table, leaf->parent)->frames[STACK_PIECE_FRAMES - 1] == i % 100);
        uint32_t other = atomic_exchange_explicit(&ids[i], id, memory_order_relaxed);
        CHECK(!other || other == id);
    }
}

static void gates(size_t thread) {
    static struct gate gate;
    while (thread == 0 && finished < THREADS - 1) {
        AUTO_FREE int *state = malloc(sizeof *state);
        CHECK(state);
        *state = 1;
        gate_open(&gate, state);
        sched_yield();
        CHECK(gate_close(&gate));
        *state = 0;
    }
    for (int entered = 0; thread > 0 && entered < ROUNDS;) {
        SCOPED_GATE(int, state, &gate);
        CHECK(!state || *state == 1);
        entered += state != NULL;
    }
}

static struct scratch scratch;

static void use_slot(void *thread, void *memory) {
    *(void *volatile *)memory = thread;
    sched_yield();
    CHECK(*(void *volatile *)memory == thread);
}

static void slots(size_t thread) {
    for (int i = 0; i < ROUNDS / 50; i++)
        CHECK(scratch_run(&scratch, use_slot, (void *)thread));
}

static void addresses(size_t thread) {
    static struct address_set set;
    uint64_t own[3];
    for (uint64_t address = thread + 1, found = 0; found < ARRAY_LEN(own); address += THREADS)
        if (address_set_bucket(address) == 0)
            own[found++] = address;
    for (size_t i = 0; i < ROUNDS; i++) {
        uint64_t address = own[i % ARRAY_LEN(own)];
        CHECK(!address_set_has(&set, address) && address_set_add(&set, address));
        CHECK(address_set_has(&set, address) && address_set_remove(&set, address));
    }
}

static void locks(size_t thread) {
    static struct lock_table shared;
    for (int64_t i = 0; i < ROUNDS; i++) {
        struct lock_entry *entry = lock_table_join(&shared, (uint64_t)i + 1, i);
        CHECK(!entry || entry->waiters-- > 0);
    }
}

static bool read_stamp(const struct memory *self, void *to, uintptr_t from, size_t size) {
    memcpy(to, &from, size);
    return true;
}

// A reader copies a list that may be written meanwhile, and then discards the copy. That race is
// the design, so lock_free.supp names it, and this checks that no torn copy gets out.
static void modules(size_t thread) {
    static struct module_map map;
    for (uintptr_t version = 1; thread == 0 && finished < THREADS - 1; version++) {
        struct module *draft = module_map_draft(&map);
        for (uintptr_t i = 0; i < 8; i++)
            draft[i] = (struct module){.start = 16 * i,
                                       .end = 16 * i + 16,
                                       .bias = version + i,
                                       .stamp_address = version,
                                       .stamp = version};
        module_map_publish(&map, 8);
    }
    struct module found;
    for (uintptr_t i = 0; thread > 0 && i < ROUNDS;)
        if (module_map_find(&map, &(struct memory){read_stamp}, i % 128, &found)) {
            CHECK(found.start == i % 128 / 16 * 16 && found.bias == found.stamp + i % 128 / 16);
            i++;
        }
}

// Shows that the sanitizer is at work.
static void planted_race(size_t thread) {
    static volatile size_t unguarded;
    for (int i = 0; i < ROUNDS; i++)
        unguarded = unguarded + thread;
}

static void (*chosen)(size_t thread);

static void *run(void *thread) {
    chosen((size_t)thread);
    finished += thread != NULL;
    return NULL;
}

int main(int count, char **arguments) {
    static const struct {
        const char *name;
        void (*function)(size_t);
    } cases[] = {{"ring", ring},       {"stacks", stacks},       {"gates", gates},
                 {"slots", slots},     {"addresses", addresses}, {"locks", locks},
                 {"modules", modules}, {"planted", planted_race}};
    for (size_t i = 0; count == 2 && i < ARRAY_LEN(cases); i++)
        if (strcmp(cases[i].name, arguments[1]) == 0)
            chosen = cases[i].function;
    void *memory = pages_reserve(16 << 20);
    CHECK(chosen && memory && scratch_init(&scratch, sizeof(void *)));
    table = record_table_init(memory, 16 << 20, 1 << 12);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, run, (void *)i) == 0);
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    puts("OK");
    return 0;
}
