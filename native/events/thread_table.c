#include "native/events/thread_table.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "native/base/pages.h"

static const char task_folder[] = "/proc/self/task";

static uint32_t *bucket_of(struct thread_table *table, pid_t tid) {
    return &table->buckets[(size_t)tid % ARRAY_LEN(table->buckets)];
}

// The newest entry for `tid`, live or ended.
static uint32_t find(struct thread_table *table, pid_t tid) {
    uint32_t index = *bucket_of(table, tid);
    while (index && table->entries[index].names.tid != tid)
        index = table->entries[index].next;
    return index;
}

static bool exists(pid_t tid) {
    return syscall(SYS_tgkill, getpid(), tid, 0) == 0;
}

// While the kernel still lists an ended thread, its entry keeps the scan from adding it again.
static bool is_gone(struct thread_table *table, uint32_t index) {
    pid_t tid = table->entries[index].names.tid;
    return tid && !table->live_tids[index] && (find(table, tid) != index || !exists(tid));
}

static void free_entry(struct thread_table *table, uint32_t index) {
    uint32_t *link = bucket_of(table, table->entries[index].names.tid);
    while (*link != index)
        link = &table->entries[*link].next;
    *link = table->entries[index].next;
    table->entries[index].names.tid = 0;
    table->entries[index].next = table->first_free;
    table->first_free = index;
}

static void add(struct thread_table *table, pid_t tid, bool is_new) {
    if (table->frees_itself && !table->first_free && table->end > 2 * table->live_count + 64)
        for (uint32_t index = 1; index < table->end; index++)
            if (is_gone(table, index))
                free_entry(table, index);
    uint32_t index = table->first_free;
    if (index)
        table->first_free = table->entries[index].next;
    else if (table->end < THREAD_TABLE_CAPACITY)
        index = table->end++;
    else
        return;
    table->entries[index].names = (struct thread_names){.tid = tid};
    table->entries[index].last_scan = table->scan_count;
    table->entries[index].next = *bucket_of(table, tid);
    *bucket_of(table, tid) = index;
    table->labels[index] = 0;
    table->live_tids[index] = tid;
    table->live_count++;
    for (size_t i = 0; i < ARRAY_LEN(table->observers); i++)
        if (table->observers[i])
            table->observers[i]->added(table->observers[i]->argument, index, tid, is_new);
}

static void end(struct thread_table *table, uint32_t index) {
    if (!table->live_tids[index])
        return;
    for (size_t i = ARRAY_LEN(table->observers); i-- > 0;)
        if (table->observers[i])
            table->observers[i]->ended(table->observers[i]->argument, index);
    table->live_tids[index] = 0;
    table->live_count--;
}

struct thread_table *thread_table_create(void) {
    struct thread_table *table = pages_reserve(sizeof *table);
    if (table) {
        pthread_mutex_init(&table->lock, NULL);
        table->end = 1;
    }
    return table;
}

void thread_table_destroy(struct thread_table *table) {
    pages_release(table, sizeof *table);
}

void thread_table_observe(struct thread_table *table, const struct thread_observer *observer) {
    SCOPED_LOCK(&table->lock);
    size_t free_at = 0;
    while (free_at < ARRAY_LEN(table->observers) - 1 && table->observers[free_at])
        free_at++;
    table->observers[free_at] = observer;
    for (uint32_t index = 1; index < table->end; index++)
        if (table->live_tids[index])
            observer->added(observer->argument, index, table->live_tids[index], false);
}

void thread_table_unobserve(struct thread_table *table, const struct thread_observer *observer) {
    SCOPED_LOCK(&table->lock);
    for (size_t i = 0; i < ARRAY_LEN(table->observers); i++) {
        if (table->observers[i] != observer)
            continue;
        table->observers[i] = NULL;
        for (uint32_t index = 1; index < table->end; index++)
            if (table->live_tids[index])
                observer->ended(observer->argument, index);
    }
}

void thread_table_add_self(void *argument) {
    struct thread_table *table = argument;
    pid_t tid = (pid_t)syscall(SYS_gettid);
    SCOPED_LOCK(&table->lock);
    // The scan may have been first, or the id may have been another thread's.
    end(table, find(table, tid));
    add(table, tid, true);
}

void thread_table_end_self(void *argument) {
    struct thread_table *table = argument;
    SCOPED_LOCK(&table->lock);
    uint32_t index = find(table, (pid_t)syscall(SYS_gettid));
    if (!table->live_tids[index])
        return;
    prctl(PR_GET_NAME, table->entries[index].names.os_name);
    end(table, index);
}

static bool counts_agree(struct thread_table *table) {
    struct stat status;
    SCOPED_LOCK(&table->lock);
    return stat(task_folder, &status) == 0 && status.st_nlink == table->live_count + 2;
}

static void note_seen(struct thread_table *table, pid_t tid) {
    SCOPED_LOCK(&table->lock);
    uint32_t index = find(table, tid);
    if (index)
        table->entries[index].last_scan = table->scan_count;
    else
        add(table, tid, table->scan_count > 1);
}

static void begin_scan(struct thread_table *table) {
    SCOPED_LOCK(&table->lock);
    table->scan_count++;
}

void thread_table_scan(struct thread_table *table, bool thorough) {
    if (!thorough && counts_agree(table))
        return;
    begin_scan(table);
    note_seen(table, (pid_t)syscall(SYS_gettid)); // also where /proc is not mounted
    // opendir would allocate, and this also runs as a process forks or exits.
    AUTO_CLOSE int folder = open(task_folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    _Alignas(struct dirent64) char entries[2048];
    for (long size;
         folder >= 0 && (size = syscall(SYS_getdents64, folder, entries, sizeof entries)) > 0;)
        for (const char *at = entries; at < entries + size;
             at += ((const struct dirent64 *)at)->d_reclen)
            if (at[offsetof(struct dirent64, d_name)] != '.')
                note_seen(table, (pid_t)strtol(at + offsetof(struct dirent64, d_name), NULL, 10));

    // A listing can skip threads while others end, so absence from it proves nothing.
    SCOPED_LOCK(&table->lock);
    for (uint32_t index = 1; index < table->end; index++)
        if (table->live_tids[index] && table->entries[index].last_scan != table->scan_count &&
            !exists(table->live_tids[index]))
            end(table, index);
}

void thread_table_list_gone(struct thread_table *table, thread_list *gone) {
    SCOPED_LOCK(&table->lock);
    for (uint32_t index = 1; index < table->end; index++)
        if (is_gone(table, index) && !VEC_PUSH(gone, index))
            return;
}

void thread_table_free(struct thread_table *table, uint32_t index) {
    SCOPED_LOCK(&table->lock);
    free_entry(table, index);
}

void thread_table_each_live(struct thread_table *table, void (*visit)(void *, uint32_t),
                            void *argument) {
    for (uint32_t index = 1; index < table->end; index++) {
        SCOPED_LOCK(&table->lock);
        if (table->live_tids[index])
            visit(argument, index);
    }
}

// A native thread may attach before any scan has seen it.
static uint32_t find_or_add(struct thread_table *table, pid_t tid) {
    if (!find(table, tid))
        add(table, tid, true);
    return find(table, tid);
}

void thread_table_set_labels(struct thread_table *table, pid_t tid, uint32_t labels) {
    SCOPED_LOCK(&table->lock);
    uint32_t index = find_or_add(table, tid);
    if (index)
        table->labels[index] = labels;
}

void thread_table_set_name(struct thread_table *table, pid_t tid, const char *name,
                           int64_t runtime_id, uintptr_t runtime_handle) {
    SCOPED_LOCK(&table->lock);
    uint32_t index = find_or_add(table, tid);
    struct thread_names *names = &table->entries[index].names;
    names->runtime_handle = index ? runtime_handle : 0;
    if (index && (!names->runtime_name[0] || names->runtime_id == runtime_id)) {
        snprintf(names->runtime_name, sizeof names->runtime_name, "%s", name);
        names->runtime_id = runtime_id;
        for (size_t i = 0; i < ARRAY_LEN(table->observers); i++)
            if (table->observers[i] && table->observers[i]->named)
                table->observers[i]->named(table->observers[i]->argument, index);
    }
}

static void read_os_name(struct thread_names *names) {
    char path[64];
    snprintf(path, sizeof path, "%s/%d/comm", task_folder, names->tid);
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
    char name[sizeof names->os_name];
    ssize_t size = fd < 0 ? -1 : read(fd, name, sizeof name);
    if (size > 0) {
        name[size - 1] = '\0'; // the newline
        memcpy(names->os_name, name, (size_t)size);
    }
}

const struct thread_names *thread_table_names_held(struct thread_table *table, uint32_t index,
                                                   bool is_fresh) {
    if (is_fresh && table->live_tids[index])
        read_os_name(&table->entries[index].names);
    return &table->entries[index].names;
}

struct thread_names thread_table_names(struct thread_table *table, uint32_t index) {
    SCOPED_LOCK(&table->lock);
    return *thread_table_names_held(table, index, true);
}
