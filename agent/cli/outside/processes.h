// What is known of the watched processes, as of the record that is being read. For one thread at a
// time, but for processes_thread_names.
#pragma once

#include "agent/cli/outside/images.h"
#include "agent/samples/store.h"
#include "native/events/thread_table.h"
#include "native/trace/probes.h"

struct process {
    pid_t pid;
    size_t thread_count;        // with those that have ended lately
    uint32_t labels;            // in the store
    VEC(struct module) modules; // the newest last; `image` is 0 for code that is no file's
    struct idmap probed_images;
    probe_handles probes;
};

struct task {
    pid_t tid;
    // The thread whose events count for this one. One that starts while we attach may have both its
    // own and inherited ones.
    pid_t root;
    struct process *process;
    char name[16];
    uint32_t index;   // among the names; 0 until it has a sample
    int64_t ended_ns; // 0 while it lives

    uint32_t switch_stack;    // of a switch that we have yet to learn the kind of
    uint32_t blocked_stack;   // 0 unless it is blocked
    int64_t blocked_since_ns; // or since its last sample
    int64_t carried_ns;       // blocked time that has not made a sample yet
};

// Set the first four members, and zero the rest.
struct processes {
    struct store *store;
    void (*loaded)(void *argument, struct process *process, uint32_t image);
    void (*gone)(void *argument, struct process *process);
    void *argument;

    struct images images;
    VEC(struct task *) tasks;
    struct idmap places; // in `tasks`, plus one, by tid
    pthread_mutex_t names_lock;
    VEC(struct thread_names) names;
};

struct task *processes_find(const struct processes *all, pid_t tid);
struct process *processes_find_process(const struct processes *all, pid_t pid);

// Both return NULL when memory runs out.
// Adds a thread by what /proc tells, and its process if that is new.
struct task *processes_add(struct processes *all, pid_t pid, pid_t tid, pid_t root);
// Adds a thread or process that `parent` has started.
struct task *processes_fork(struct processes *all, const struct task *parent, pid_t pid, pid_t tid);

void processes_rename(struct processes *all, struct task *task, const char *name);
void processes_map(struct processes *all, struct process *process, const struct mapped_code *code);
// Replaces its modules by those that /proc tells.
void processes_read_maps(struct processes *all, struct process *process);
// Forgets the threads that ended before `end_ns`. Returns how many others still live.
size_t processes_sweep(struct processes *all, int64_t end_ns);

const struct module *process_module_at(const struct process *process, uintptr_t address);

uint32_t processes_thread_index(struct processes *all, struct task *task);
struct thread_names processes_thread_names(struct processes *all, uint32_t index);
