#include "native/trace/removals.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>

#include "native/base/buffer.h"
#include "native/base/clock.h"
#include "native/base/own_thread.h"

#define LONGEST_WAIT_NS (5 * NS_PER_S)

struct removal {
    probe_handles handles;
    size_t closing; // handles that threads have taken from it
    uint64_t serial;
    bool has_file;
    struct file_mark file;
    struct removal *next;
};

// They outlive their recording. No other lock is taken under this one.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct removal *queue;
static _Atomic uint64_t last_added;
static _Atomic uint64_t last_started;
static atomic_size_t descriptors;

void removals_add(probe_handles *handles, const struct file_mark *file) {
    struct removal *removal = handles->count > 0 ? calloc(1, sizeof *removal) : NULL;
    if (!removal) {
        VEC_EACH (handle, handles)
            probe_handle_close(handle);
        VEC_DEINIT(handles);
        return;
    }
    removal->handles = *handles;
    *handles = (probe_handles){0};
    removal->has_file = file;
    if (file)
        removal->file = *file;
    SCOPED_LOCK(&lock);
    descriptors += removal->handles.count;
    removal->serial = ++last_added;
    removal->next = queue;
    queue = removal;
}

size_t removals_count(void) {
    return descriptors;
}

// Returns NULL if there is none to take; `is_busy` then tells whether other threads have some.
static struct removal *take_handle(uint64_t last, bool only_stale, struct probe_handle *handle,
                                   bool *is_busy) {
    SCOPED_LOCK(&lock);
    for (struct removal *removal = queue; removal; removal = removal->next) {
        if (removal->serial > last ||
            (only_stale && removal->has_file && !file_mark_is_stale(&removal->file)))
            continue;
        if (removal->handles.count > 0) {
            *handle = removal->handles.items[--removal->handles.count];
            removal->closing++;
            return removal;
        }
        *is_busy = true;
    }
    return NULL;
}

// Returns whether that was its last, and it has left the queue.
static bool settle_handle(struct removal *removal) {
    SCOPED_LOCK(&lock);
    descriptors--;
    if (--removal->closing > 0 || removal->handles.count > 0)
        return false;
    struct removal **link = &queue;
    while (*link != removal)
        link = &(*link)->next;
    *link = removal->next;
    return true;
}

static void finish(uint64_t last, bool only_stale, int64_t longest_wait_ns) {
    int64_t deadline = clock_ns(CLOCK_MONOTONIC) + longest_wait_ns;
    for (;;) {
        struct probe_handle handle;
        bool is_busy = false;
        struct removal *removal = take_handle(last, only_stale, &handle, &is_busy);
        if (!removal && (!is_busy || clock_ns(CLOCK_MONOTONIC) >= deadline))
            return;
        if (!removal) {
            usleep(5000);
            continue;
        }
        probe_handle_close(&handle);
        if (settle_handle(removal)) {
            VEC_DEINIT(&removal->handles);
            free(removal);
        }
    }
}

void removals_finish_stale(void) {
    if (descriptors > 0)
        finish(last_added, true, LONGEST_WAIT_NS);
}

static bool has_pending(long tid, int signo) {
    static const char key[] = "\nSigPnd:";
    char path[64];
    AUTO_BUFFER struct buffer status = {0};
    snprintf(path, sizeof path, "/proc/self/task/%ld/status", tid);
    const char *line = buffer_read_file(&status, path) ? strstr(buffer_text(&status), key) : NULL;
    return line && !strstr(buffer_text(&status), "\nState:\tZ") &&
           (strtoull(line + strlen(key), NULL, 16) >> (signo - 1) & 1);
}

// No more are raised, so a thread that is seen without one is done. Returns false if we cannot
// tell.
static bool wait_for_signals(int signo) {
    enum {
        PAUSE_US = 100000
    };
    VEC(long) tids = {0};
    DIR *folder = opendir("/proc/self/task");
    bool is_known = folder;
    for (const struct dirent *entry; is_known && (entry = readdir(folder));)
        is_known = *entry->d_name == '.' || VEC_PUSH(&tids, strtol(entry->d_name, NULL, 10));
    if (folder)
        closedir(folder);
    VEC_EACH (tid, &tids)
        while (has_pending(*tid, signo))
            usleep(PAUSE_US);
    VEC_DEINIT(&tids);
    usleep(PAUSE_US); // for a handler that has just been entered
    return is_known;
}

struct job {
    uint64_t last;
    int signo;
    struct probe_table *table;
};

static void run_job(const struct job *job, bool may_linger) {
    finish(job->last, false, job->table && may_linger ? LONGEST_WAIT_NS : 0);
    if (!job->table)
        return;
    bool has_strays = job->table->raised != job->table->taken;
    munmap(job->table, sizeof *job->table);
    if (!has_strays || (may_linger && wait_for_signals(job->signo)))
        probe_table_strays--;
}

static void run_job_thread(void *job) {
    run_job(job, true);
    free(job);
}

void removals_start(int signo, struct probe_table *table) {
    struct job job = {last_added, signo, table};
    if (atomic_exchange(&last_started, job.last) == job.last && !table)
        return;
    bool is_slow = descriptors > 0 || (table && table->raised != table->taken);
    struct job *copy = is_slow ? malloc(sizeof *copy) : NULL;
    pthread_t thread;
    struct error unused;
    if (copy && own_thread_start(&thread, "straddle-probes", signo, run_job_thread,
                                 memcpy(copy, &job, sizeof job), &unused)) {
        pthread_detach(thread);
        return;
    }
    free(copy);
    run_job(&job, false);
}

void removals_forget(void) {
    pthread_mutex_init(&lock, NULL);
    queue = NULL;
    descriptors = 0;
}
