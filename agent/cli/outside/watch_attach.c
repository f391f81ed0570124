// What /proc tells of the threads that were there before us.
#include "agent/cli/outside/watch_state.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>

#include "native/base/clock.h"

enum {
    MOST_ROUNDS = 16,
    BLOCKED_COPY_SIZE = 1 << 20
};

typedef VEC(pid_t) pid_list;

static void list_numbers(const char *path, pid_list *numbers) {
    DIR *folder = opendir(path);
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        pid_t number = (pid_t)strtol(entry->d_name, NULL, 10);
        if (number > 0 && !VEC_PUSH(numbers, number))
            break;
    }
    if (folder)
        closedir(folder);
}

// Returns false for a thread that has ended. The fields follow its name, which may hold anything.
static bool read_parent(pid_t tid, pid_t *parent) {
    char path[64];
    AUTO_BUFFER struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%d/task/%d/stat", tid, tid);
    const char *rest = buffer_read_file(&text, path) ? strrchr(buffer_text(&text), ')') : NULL;
    *parent = rest && strlen(rest) > 4 ? (pid_t)strtol(rest + 4, NULL, 10) : 0;
    return rest && strlen(rest) > 4 && !strchr("ZX", rest[2]);
}

// We may be among them ourselves, as when a shell is watched.
static void add_descendants(pid_list *family) {
    pid_list all = {0};
    pid_list parents = {0};
    list_numbers("/proc", &all);
    if (VEC_RESERVE(&parents, all.count))
        for (; parents.count < all.count; parents.count++)
            read_parent(all.items[parents.count], &parents.items[parents.count]);
    for (size_t next = 0; next < family->count && family->count <= all.count; next++)
        for (size_t i = 0; i < parents.count; i++)
            if (parents.items[i] == family->items[next] && all.items[i] != getpid() &&
                !VEC_PUSH(family, all.items[i]))
                break;
    VEC_DEINIT(&all);
    VEC_DEINIT(&parents);
}

static bool attach_process(struct watch *watch, pid_t pid, struct error *error) {
    char path[32];
    pid_list tids = {0};
    struct process *process = NULL;
    bool is_attached = true;
    snprintf(path, sizeof path, "/proc/%d/task", pid);
    list_numbers(path, &tids);
    VEC_EACH (tid, &tids) {
        pid_t parent;
        if (processes_find(&watch->processes, *tid) || !read_parent(*tid, &parent))
            continue;
        if (!(is_attached = feeds_attach(&watch->feeds, *tid, error)))
            break;
        const struct task *task = processes_add(&watch->processes, pid, *tid, *tid);
        process = task ? task->process : process;
    }
    VEC_DEINIT(&tids);
    if (process)
        processes_read_maps(&watch->processes, process);
    return is_attached;
}

static void probe_program(struct watch *watch, const char *program) {
    struct process *process = processes_find_process(&watch->processes, watch->setup.pid);
    AUTO_FREE char *path = realpath(program, NULL);
    struct stat status;
    struct module module;
    if (process && path && stat(path, &status) == 0 &&
        images_load(&watch->processes.images, process->pid,
                    &(struct mapped_code){.inode = status.st_ino, .path = path}, &module))
        traces_attach(&watch->traces, process, module.image);
}

// A thread that has no events yet may start others, so we go round until none is new.
bool watch_attach(struct watch *watch, struct error *error) {
    bool is_attached = true;
    size_t known = SIZE_MAX;
    for (int round = 0; is_attached && round < MOST_ROUNDS && known != watch->processes.tasks.count;
         round++) {
        pid_list family = {0};
        known = watch->processes.tasks.count;
        if (VEC_PUSH(&family, watch->setup.pid) && watch->setup.has_children)
            add_descendants(&family);
        VEC_EACH (pid, &family)
            is_attached = is_attached && attach_process(watch, *pid, error);
        VEC_DEINIT(&family);
    }
    if (is_attached && watch->setup.program)
        probe_program(watch, watch->setup.program);
    return is_attached && (watch->processes.tasks.count > 0 ||
                           error_set(error, "process %d has ended", watch->setup.pid));
}

// The file holds `running`, or the call's number, any arguments, the sp and the pc. If it is the
// same after the stack is read, the thread has not gone on. Returns 0 for one that runs.
static uint32_t walk_blocked(struct watch *watch, const struct task *task, char *bytes) {
    char path[64];
    AUTO_BUFFER struct buffer before = {0};
    AUTO_BUFFER struct buffer after = {0};
    snprintf(path, sizeof path, "/proc/%d/task/%d/mem", task->process->pid, task->tid);
    AUTO_CLOSE int memory = open(path, O_RDONLY | O_CLOEXEC);
    snprintf(path, sizeof path, "/proc/%d/task/%d/syscall", task->process->pid, task->tid);
    uintptr_t sp = 0;
    uintptr_t pc = 0;
    for (const char *word = buffer_read_file(&before, path) ? buffer_text(&before) : "";
         (word = strchr(word, ' ')); word++) {
        sp = pc;
        pc = strtoull(word, NULL, 16);
    }
    ssize_t size = sp ? pread(memory, bytes, BLOCKED_COPY_SIZE, (off_t)sp) : 0;
    if (size <= 0 || !buffer_read_file(&after, path) ||
        strcmp(buffer_text(&before), buffer_text(&after)) != 0)
        return 0;
    struct stack_copy copy = {{.interrupted = true}, sp, bytes, (size_t)size};
    registers_set(&copy.registers, REGISTER_PC, pc);
    registers_set(&copy.registers, REGISTER_SP, sp);
    return copy_walk(&watch->walker, task->process, &copy);
}

void watch_find_blocked(struct watch *watch) {
    AUTO_FREE char *bytes = malloc(BLOCKED_COPY_SIZE);
    VEC_EACH (task, &watch->processes.tasks) {
        (*task)->blocked_stack = bytes ? walk_blocked(watch, *task, bytes) : 0;
        (*task)->blocked_since_ns = watch->intake.start_ns;
    }
}

void watch_look_again(struct watch *watch) {
    VEC_EACH (item, &watch->processes.tasks) {
        struct task *task = *item;
        pid_t parent;
        task->blocked_stack = 0; // it may have woken
        if (!task->ended_ns && !read_parent(task->tid, &parent))
            task->ended_ns = clock_ns(CLOCK_MONOTONIC);
        else if (!task->ended_ns && task->tid == task->process->pid)
            processes_read_maps(&watch->processes, task->process);
    }
}
