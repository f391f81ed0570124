#include "native/base/gate.h"

#include "native/base/clock.h"
#include "native/base/pages.h"

#define LONGEST_CLOSE_NS (2 * NS_PER_S)

static void after_fork_in_child(void) {
    *gate_process = 0;
}

// The kernel also wipes the page for children that run no fork handlers, since Linux 4.14.
static void watch_for_forks(void) {
    static _Atomic uint32_t without_page;
    size_t size = (size_t)getpagesize();
    void *page = pages_reserve(size);
    if (page)
        madvise(page, size, MADV_WIPEONFORK);
    gate_process = page ? page : &without_page;
    pthread_atfork(NULL, NULL, after_fork_in_child);
}

void gate_open(struct gate *gate, void *state) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint32_t processes;
    pthread_once(&once, watch_for_forks);
    uint32_t none = 0;
    atomic_compare_exchange_strong(gate_process, &none, ++processes);
    if (gate->process != *gate_process) { // those inside were the parent's threads
        gate->state = NULL;
        for (size_t i = 0; i < ARRAY_LEN(gate->lanes); i++)
            gate->lanes[i].inside = 0;
        gate->process = *gate_process;
    }
    gate->opening++;
    gate->state = state;
}

bool gate_close(struct gate *gate) {
    gate->state = NULL;
    if (!gate_process || gate->process != *gate_process)
        return true;
    int64_t end_ns = clock_ns(CLOCK_MONOTONIC) + LONGEST_CLOSE_NS;
    for (size_t i = 0; i < ARRAY_LEN(gate->lanes); i++)
        while (gate->lanes[i].inside > 0) {
            if (clock_ns(CLOCK_MONOTONIC) > end_ns)
                return false;
            usleep(100);
        }
    return true;
}
