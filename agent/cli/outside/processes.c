#include "agent/cli/outside/processes.h"

#include <stdio.h>
#include <string.h>

enum {
    NAMED_THREAD_LIMIT = 1 << 18
};

struct task *processes_find(const struct processes *all, pid_t tid) {
    uint32_t place = idmap_get(&all->places, (uint32_t)tid);
    return place ? all->tasks.items[place - 1] : NULL;
}

struct process *processes_find_process(const struct processes *all, pid_t pid) {
    VEC_EACH (task, &all->tasks)
        if ((*task)->process->pid == pid && !(*task)->ended_ns)
            return (*task)->process;
    return NULL;
}

static void release(struct processes *all, struct process *process) {
    if (--process->thread_count > 0)
        return;
    all->gone(all->argument, process);
    VEC_DEINIT(&process->modules);
    idmap_deinit(&process->probed_images);
    free(process);
}

static void label(struct processes *all, struct process *process, const char *name) {
    char text[48];
    snprintf(text, sizeof text, "%s pid=%d", name, process->pid);
    process->labels = store_add_label(all->store, 0, STORE_LITERAL(all->store, "process"),
                                      store_add_text(all->store, text, strlen(text)));
}

// `process` is NULL for a new one. An earlier thread of this number stays until it is swept.
static struct task *add_task(struct processes *all, struct process *process, pid_t pid, pid_t tid,
                             pid_t root) {
    if (!process && !(process = calloc(1, sizeof *process)))
        return NULL;
    process->pid = pid;
    process->thread_count++;
    struct task *task = malloc(sizeof *task);
    if (!task || !VEC_RESERVE(&all->tasks, all->tasks.count + 1) ||
        !idmap_put(&all->places, (uint32_t)tid, (uint32_t)all->tasks.count + 1)) {
        free(task);
        release(all, process);
        return NULL;
    }
    *task = (struct task){tid, root, process};
    return all->tasks.items[all->tasks.count++] = task;
}

static const char *read_name(struct buffer *name, pid_t pid, pid_t tid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/task/%d/comm", pid, tid);
    name->size = 0;
    if (buffer_read_file(name, path) && name->size > 0)
        name->size--;
    return buffer_text(name);
}

struct task *processes_add(struct processes *all, pid_t pid, pid_t tid, pid_t root) {
    struct task *task = add_task(all, processes_find_process(all, pid), pid, tid, root);
    AUTO_BUFFER struct buffer name = {0};
    if (!task)
        return NULL;
    snprintf(task->name, sizeof task->name, "%s", read_name(&name, pid, tid));
    if (task->process->thread_count == 1)
        label(all, task->process, read_name(&name, pid, pid));
    return task;
}

struct task *processes_fork(struct processes *all, const struct task *parent, pid_t pid,
                            pid_t tid) {
    bool is_thread = pid == parent->process->pid;
    struct task *task = add_task(all, is_thread ? parent->process : NULL, pid, tid, parent->root);
    if (!task)
        return NULL;
    processes_rename(all, task, parent->name);
    if (is_thread)
        return task;
    VEC_EACH (module, &parent->process->modules)
        if (VEC_PUSH(&task->process->modules, *module) && module->image)
            all->loaded(all->argument, task->process, module->image);
    return task;
}

void processes_rename(struct processes *all, struct task *task, const char *name) {
    snprintf(task->name, sizeof task->name, "%s", name);
    if (task->tid == task->process->pid)
        label(all, task->process, task->name);
    SCOPED_LOCK(&all->names_lock);
    if (task->index)
        memcpy(all->names.items[task->index - 1].os_name, task->name, sizeof task->name);
}

// Nothing tells of an unmapping, so a module stays until another takes its place.
void processes_map(struct processes *all, struct process *process, const struct mapped_code *code) {
    struct module module = {.start = code->start, .end = code->end};
    bool is_needed = images_load(&all->images, process->pid, code, &module);
    size_t kept = 0;
    VEC_EACH (old, &process->modules) {
        if (old->start >= code->start && old->end <= code->end)
            continue;
        is_needed |= old->image && old->start < code->end && code->start < old->end;
        process->modules.items[kept++] = *old;
    }
    process->modules.count = kept;
    if (is_needed && VEC_PUSH(&process->modules, module) && module.image)
        all->loaded(all->argument, process, module.image);
}

// A line is `START-END rwxp OFFSET MAJOR:MINOR INODE PATH`.
void processes_read_maps(struct processes *all, struct process *process) {
    char path[32];
    AUTO_BUFFER struct buffer text = {0};
    snprintf(path, sizeof path, "/proc/%d/maps", process->pid);
    if (!buffer_read_file(&text, path) || text.size == 0 || !*buffer_text(&text))
        return;
    process->modules.count = 0;
    for (char *rest = text.data; rest;) {
        char *at = strsep(&rest, "\n");
        struct mapped_code code = {.start = strtoull(at, &at, 16)};
        code.end = *at == '-' ? strtoull(at + 1, &at, 16) : 0;
        if (strlen(at) < 6 || at[3] != 'x')
            continue;
        code.offset = strtoull(at + 5, &at, 16);
        uint32_t major = (uint32_t)strtoul(at, &at, 16);
        code.device = idmap_pair(major, (uint32_t)strtoul(at + (*at == ':'), &at, 16));
        code.inode = strtoull(at, &at, 10);
        code.path = at + strspn(at, " ");
        processes_map(all, process, &code);
    }
}

size_t processes_sweep(struct processes *all, int64_t end_ns) {
    size_t kept = 0;
    size_t living = 0;
    for (size_t i = 0; i < all->tasks.count; i++) {
        struct task *task = all->tasks.items[i];
        bool is_latest = idmap_get(&all->places, (uint32_t)task->tid) == i + 1;
        if (task->ended_ns && task->ended_ns < end_ns) {
            if (is_latest)
                idmap_remove(&all->places, (uint32_t)task->tid);
            release(all, task->process);
            free(task);
            continue;
        }
        living += !task->ended_ns;
        all->tasks.items[kept++] = task;
        if (is_latest)
            idmap_put(&all->places, (uint32_t)task->tid, (uint32_t)kept);
    }
    all->tasks.count = kept;
    return living;
}

const struct module *process_module_at(const struct process *process, uintptr_t address) {
    for (size_t i = process->modules.count; i-- > 0;) {
        const struct module *module = &process->modules.items[i];
        if (address >= module->start && address < module->end)
            return module->image ? module : NULL;
    }
    return NULL;
}

uint32_t processes_thread_index(struct processes *all, struct task *task) {
    if (task->index)
        return task->index;
    SCOPED_LOCK(&all->names_lock);
    struct thread_names names = {.tid = task->tid};
    memcpy(names.os_name, task->name, sizeof task->name);
    if (all->names.count + 1 < NAMED_THREAD_LIMIT && VEC_PUSH(&all->names, names))
        task->index = (uint32_t)all->names.count;
    return task->index;
}

struct thread_names processes_thread_names(struct processes *all, uint32_t index) {
    SCOPED_LOCK(&all->names_lock);
    return all->names.items[index - 1];
}
