#include "agent/recorder/relay.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

void relay_begin_process(struct relay *relay) {
    struct store *store = shared_store(relay->shared);
    char name[96];
    snprintf(name, sizeof name, "%.64s pid=%d", program_invocation_short_name, getpid());
    relay->process_key = STORE_LITERAL(store, "process");
    relay->process_name = store_add_text(store, name, strlen(name));
    relay->address_salt = (uint64_t)++relay->shared->process_count << 47;
}

static void copy_names(void *argument, uint32_t index) {
    struct relay *relay = argument;
    if (relay->threads[index])
        relay->shared->threads[relay->threads[index]].names =
            *thread_table_names_held(relay->table, index, false);
}

static void on_thread_added(void *argument, uint32_t index, pid_t tid, bool is_new) {
    struct relay *relay = argument;
    uint32_t slot =
        relay->shared->thread_count < SHARED_THREAD_LIMIT ? ++relay->shared->thread_count : 0;
    relay->threads[index] = slot = slot < SHARED_THREAD_LIMIT ? slot : 0;
    if (!slot)
        return;
    relay->shared->threads[slot].pid = getpid();
    thread_table_names_held(relay->table, index, !is_new); // its process may end before anyone asks
    copy_names(relay, index);
}

static void on_thread_ended(void *argument, uint32_t index) {
    struct relay *relay = argument;
    copy_names(relay, index);
    relay->shared->threads[relay->threads[index]].has_ended = true;
}

void relay_follow_threads(struct relay *relay, struct thread_table *table) {
    relay->table = table;
    table->frees_itself = true;
    relay->observer = (struct thread_observer){on_thread_added, on_thread_ended, relay, copy_names};
    thread_table_observe(table, &relay->observer);
}

void relay_leave_threads(struct relay *relay) {
    thread_table_unobserve(relay->table, &relay->observer);
}
