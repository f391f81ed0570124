// A library that native code loads. It is built twice, alike but for the name BURN.
#include <pthread.h>

#include "work.h"

#ifndef BURN
#define BURN burn_in_a
#endif

static FRAME int64_t BURN(int64_t ns) {
    return spin_for(ns);
}

int64_t plugin_run(int64_t ns) {
    return BURN(ns);
}

static FRAME void *plugin_thread(void *ns) {
    pthread_setname_np(pthread_self(), "plugin-worker");
    return (void *)BURN((int64_t)ns);
}

int64_t plugin_run_threads(int count, int64_t ns) {
    pthread_t threads[8];
    int64_t total = 0;
    int started = 0;
    while (started < count &&
           pthread_create(&threads[started], NULL, plugin_thread, (void *)ns) == 0)
        started++;
    while (started-- > 0) {
        void *spent;
        pthread_join(threads[started], &spent);
        total += (int64_t)spent;
    }
    return total;
}
