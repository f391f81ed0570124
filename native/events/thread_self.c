// Signal context.
#include "native/events/thread_table.h"

#include <sys/syscall.h>

static SIGNAL_SAFE_TLS pid_t own_tid;
static SIGNAL_SAFE_TLS uint32_t own_index; // a guess, checked at each use

uint32_t thread_table_self(const struct thread_table *table) {
    if (own_index && table->live_tids[own_index] == own_tid)
        return own_index;
    own_tid = (pid_t)syscall(SYS_gettid);
    for (own_index = table->end - 1; own_index > 0; own_index--)
        if (table->live_tids[own_index] == own_tid)
            break;
    return own_index;
}
