// Prints a line, in ms, whenever a processor has stood still, as under a busy hypervisor. The
// kernel may charge that time to whichever thread was running. It ends when its stdin does.
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

#include "native/base/clock.h"

enum {
    NAP_MS = 4,
    MOST_WATCHED = 8
};

static void *watch(void *processor) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET((size_t)processor, &one);
    sched_setaffinity(0, sizeof one, &one);
    // Without the right to this, waiting for other threads counts too.
    sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){1});
    for (int64_t before_ns = clock_ns(CLOCK_MONOTONIC);;) {
        usleep(NAP_MS * 1000);
        int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
        long ms = (long)((now_ns - before_ns) / NS_PER_MS);
        if (ms > 2L * NAP_MS)
            dprintf(STDOUT_FILENO, "%ld\n", ms);
        before_ns = now_ns;
    }
    return NULL;
}

int main(void) {
    cpu_set_t allowed;
    sched_getaffinity(0, sizeof allowed, &allowed);
    for (size_t processor = 0, watched = 0; processor < CPU_SETSIZE && watched < MOST_WATCHED;
         processor++)
        if (CPU_ISSET(processor, &allowed))
            watched += pthread_create(&(pthread_t){0}, NULL, watch, (void *)processor) == 0;
    while (getchar() != EOF) {
    }
    return 0;
}
