// Signal context.
#include "agent/recorder/sources/nativelock_table.h"

// An empty way, or else the one that has been quiet for longest; -1 if all have waiters.
static int spare_way(const struct lock_table *table, size_t row) {
    const struct lock_entry *entries = table->entries[row];
    int best = -1;
    for (int way = 0; way < LOCK_TABLE_WAYS; way++) {
        if (!table->keys[row][way])
            return way;
        if (!entries[way].waiters && (best < 0 || entries[way].since_ns < entries[best].since_ns))
            best = way;
    }
    return best;
}

static struct lock_entry *claim(struct lock_table *table, uint64_t key, int64_t now_ns) {
    size_t row = lock_table_row(key);
    for (int tries = 0; tries <= LOCK_TABLE_WAYS; tries++) {
        int way = spare_way(table, row);
        uint64_t old = way < 0 ? 0 : table->keys[row][way];
        struct lock_entry *entry = lock_table_find(table, key);
        if (entry || way < 0)
            return entry;
        if (atomic_compare_exchange_strong(&table->keys[row][way], &old, key)) {
            table->entries[row][way].known_ns = now_ns;
            return &table->entries[row][way];
        }
    }
    return NULL;
}

struct lock_entry *lock_table_join(struct lock_table *table, uint64_t key, int64_t now_ns) {
    struct lock_entry *entry = claim(table, key, now_ns);
    if (entry && entry->waiters == 0)
        entry->since_ns = now_ns;
    if (entry)
        entry->waiters++;
    return entry;
}
