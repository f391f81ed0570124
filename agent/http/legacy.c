#include "agent/http/legacy.h"

#include <inttypes.h>

#include "agent/http/address_book.h"
#include "agent/profile/plumbing.h"

struct amount {
    int64_t count;
    int64_t weight;
};

// The sums of up to two events for one stack, over all threads and labels.
struct row {
    uint32_t stack;
    struct amount amounts[2];
};

struct table {
    const struct profile *profile;
    VEC(struct row) rows;
    struct amount sums[2];
    uint64_t *addresses; // by frame; 0 until needed
    VEC(uint32_t) frames;
    VEC(uint64_t) stack; // of the row that was loaded last, leaf first
    bool failed;
};

static void table_deinit(struct table *table) {
    VEC_DEINIT(&table->rows);
    VEC_DEINIT(&table->frames);
    VEC_DEINIT(&table->stack);
    free(table->addresses);
}

// The blocks that a sample of memory stands for are not known, so it counts as one.
static void table_init(struct table *table, const struct profile *profile, const char *first,
                       const char *second) {
    const uint32_t events[] = {profile_find_event(profile, first),
                               second ? profile_find_event(profile, second) : 0};
    struct idmap by_stack = {0};
    *table = (struct table){profile,
                            .addresses = calloc(profile->frames.list.count + 1, sizeof(uint64_t))};
    table->failed = !table->addresses;
    VEC_EACH (total, &profile->totals.list) {
        if (table->failed || total->count <= 0 ||
            (total->event != events[0] && total->event != events[1]))
            continue;
        uint32_t row = idmap_get(&by_stack, total->stack);
        if (!row) {
            row = (uint32_t)table->rows.count + 1;
            table->failed = !VEC_PUSH(&table->rows, (struct row){total->stack}) ||
                            !idmap_put(&by_stack, total->stack, row);
        }
        size_t column = total->event != events[0];
        struct amount *amounts[] = {&table->sums[column],
                                    table->failed ? NULL
                                                  : &table->rows.items[row - 1].amounts[column]};
        for (size_t i = 0; i < ARRAY_LEN(amounts) && amounts[i]; i++)
            *amounts[i] = (struct amount){amounts[i]->count + total->count,
                                          amounts[i]->weight + total->weight};
    }
    idmap_deinit(&by_stack);
    table->rows.count = table->failed ? 0 : table->rows.count;
}

// Clients take 1 off each return address, and ours are inside their calls already.
static void load_stack(struct table *table, uint32_t leaf) {
    const struct profile *profile = table->profile;
    size_t count = 0;
    for (uint32_t id = leaf; id; id = profile_stack(profile, id)->parent)
        count++;
    table->stack.count = 0;
    if ((table->failed |=
         !VEC_RESERVE(&table->frames, count) || !VEC_RESERVE(&table->stack, count)))
        return;
    for (size_t at = count; at > 0; leaf = profile_stack(profile, leaf)->parent)
        table->frames.items[--at] = profile_stack(profile, leaf)->frame;
    for (count = plumbing_hide(profile, table->frames.items, count); count-- > 0;
         table->stack.count++) {
        uint64_t *address = &table->addresses[table->frames.items[count]];
        if (!*address)
            table->failed |= !(*address = address_book_add(profile, table->frames.items[count]));
        table->stack.items[table->stack.count] = *address + (table->stack.count > 0);
    }
}

// With it, a client that is given the binary names native frames by itself.
static bool add_memory_map(struct buffer *out, const struct table *table, const char *heading) {
    buffer_add_text(out, heading);
    buffer_read_file(out, "/proc/self/maps");
    // Go's pprof asks for the names of addresses only if they are in a mapping, and Go 1.19's only
    // if that has no name in brackets. This one is perf's for generated code.
    buffer_printf(out, "%" PRIx64 "-%" PRIx64 " r-xp 00000000 00:00 0 //anon\n", MADE_UP_START,
                  MADE_UP_END);
    return !table->failed && !out->failed;
}

static void add_record(struct buffer *out, const struct table *table, int64_t count) {
    buffer_add(out, (const uint64_t[]){(uint64_t)count, table->stack.count}, 2 * sizeof(uint64_t));
    buffer_add(out, table->stack.items, table->stack.count * sizeof(uint64_t));
}

bool legacy_render_cpu(struct buffer *out, const struct profile *profile) {
    CLEANUP(table_deinit) struct table table;
    table_init(&table, profile, "cpu", NULL);
    uint32_t event = profile_find_event(profile, "cpu");
    uint64_t period_us = event ? (uint64_t)profile_event(profile, event)->interval / 1000 : 1;
    buffer_add(out, (const uint64_t[]){0, 3, 0, period_us, 0}, 5 * sizeof(uint64_t));
    // Clients take a second frame that nearly all records share for a signal handler's, and delete
    // it. So every other record has it one lower, which is still inside the call.
    size_t deep = 0;
    VEC_EACH (row, &table.rows) {
        load_stack(&table, row->stack);
        if (table.stack.count >= 2 && deep++ == 0) {
            table.stack.items[1]--;
            add_record(out, &table, 0);
            table.stack.items[1]++;
        } else if (table.stack.count >= 2) {
            table.stack.items[1] -= deep % 2 == 0;
        }
        add_record(out, &table, row->amounts[0].count);
    }
    buffer_add(out, (const uint64_t[]){0, 1, 0}, 3 * sizeof(uint64_t));
    return add_memory_map(out, &table, "");
}

static void add_addresses(struct buffer *out, struct table *table, uint32_t stack) {
    load_stack(table, stack);
    buffer_add_text(out, " @");
    VEC_EACH (address, &table->stack)
        buffer_printf(out, " 0x%" PRIx64, *address);
    buffer_add_byte(out, '\n');
}

static void add_amounts(struct buffer *out, const struct amount *in_use, const struct amount *all) {
    buffer_printf(out, "%" PRId64 ": %" PRId64 " [%" PRId64 ": %" PRId64 "]", in_use->count,
                  in_use->weight, all->count, all->weight);
}

static bool render_memory(struct buffer *out, const struct profile *profile, const char *first,
                          const char *second, const char *kind) {
    CLEANUP(table_deinit) struct table table;
    table_init(&table, profile, first, second);
    size_t last = second != NULL;
    buffer_add_text(out, "heap profile: ");
    add_amounts(out, &table.sums[0], &table.sums[last]);
    buffer_printf(out, " @ %s\n", kind);
    VEC_EACH (row, &table.rows) {
        add_amounts(out, &row->amounts[0], &row->amounts[last]);
        add_addresses(out, &table, row->stack);
    }
    return add_memory_map(out, &table, "\nMAPPED_LIBRARIES:\n");
}

bool legacy_render_heap(struct buffer *out, const struct profile *profile) {
    return render_memory(out, profile, "nativemem:live", "nativemem", "heapprofile");
}

bool legacy_render_growth(struct buffer *out, const struct profile *profile) {
    return render_memory(out, profile, "nativemem:growth", NULL, "growth");
}

bool legacy_render_contention(struct buffer *out, const struct profile *profile) {
    CLEANUP(table_deinit) struct table table;
    table_init(&table, profile, "nativelock", NULL);
    buffer_add_text(out, "--- contention:\ncycles/second=1000000000\nsampling period=1\n");
    VEC_EACH (row, &table.rows) {
        buffer_printf(out, "%" PRId64 " %" PRId64, row->amounts[0].weight, row->amounts[0].count);
        add_addresses(out, &table, row->stack);
    }
    return add_memory_map(out, &table, "--- Memory map: ---\n");
}
