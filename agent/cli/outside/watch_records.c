// Turns the kernel's records into samples, in the order of their times. See perf_event_open(2).
#include "agent/cli/outside/watch_state.h"

#include <string.h>

#include "agent/samples/argument_label.h"
#include "native/base/hash.h"
#include "native/events/x86_64/perf_registers.h"

enum {
    KERNEL_DEPTH = 128,
    SWITCH_WAS_PREEMPTION = 1 << 14, // which older headers lack
};

static struct raw_sample sample_of(struct watch *watch, struct task *task, uint32_t event,
                                   uint32_t stack, int64_t time_ns) {
    return (struct raw_sample){.time_ns = time_ns,
                               .thread = task ? processes_thread_index(&watch->processes, task) : 0,
                               .stack = stack,
                               .count = 1,
                               .event = event,
                               .labels = task ? task->process->labels : 0};
}

void watch_queue(struct watch *watch, size_t feed, struct task *task, uint32_t stack, int64_t count,
                 int64_t time_ns) {
    if (count <= 0)
        return;
    struct raw_sample sample = sample_of(watch, task, watch->tallies[feed].event, stack, time_ns);
    sample.count = (uint32_t)MIN(count, UINT32_MAX);
    sample.weight = sample.count * watch->feeds.items[feed].request->interval;
    watch->tallies[feed].weight += sample.weight;
    store_queue(watch->intake.store, &sample);
}

// Each interval of a thread's blocked time makes a sample. The first starts at a random point.
static void count_blocked(struct watch *watch, struct task *task, int64_t end_ns) {
    if (!task->blocked_stack || end_ns <= task->blocked_since_ns)
        return;
    int64_t interval_ns = watch->feeds.items[watch->offcpu_feed].request->interval;
    if (task->carried_ns == 0)
        task->carried_ns =
            (int64_t)(hash_add((uint64_t)end_ns, (uint64_t)task->tid) % (uint64_t)interval_ns);
    task->carried_ns += end_ns - task->blocked_since_ns;
    watch_queue(watch, watch->offcpu_feed, task, task->blocked_stack,
                task->carried_ns / interval_ns, end_ns);
    task->carried_ns = MAX(task->carried_ns % interval_ns, 1);
    task->blocked_since_ns = end_ns;
}

void watch_count_blocked(struct watch *watch, int64_t end_ns) {
    VEC_EACH (task, &watch->processes.tasks)
        count_blocked(watch, *task, end_ns);
}

static uint32_t walk(struct watch *watch, const struct task *task, const struct stack_copy *copy) {
    uint32_t stack = copy_walk(&watch->walker, task->process, copy);
    watch->cut_count += watch->walker.was_cut;
    return stack;
}

static uint32_t stack_of(struct watch *watch, const struct task *task, struct cursor *body) {
    struct store *store = watch->intake.store;
    uint64_t kernel[KERNEL_DEPTH];
    size_t depth = 0;
    for (uint64_t left = cursor_unsigned(body, 8); left > 0 && !body->failed; left--) {
        uint64_t address = cursor_unsigned(body, 8);
        if (address < (uint64_t)PERF_CONTEXT_MAX && raw_frame_kind(address) == RAW_KERNEL &&
            depth < KERNEL_DEPTH) {
            kernel[depth] = address - (depth > 0); // from a return address into its call
            depth++;
        }
    }
    uint32_t stack = store->gap_stacks[GAP_UNKNOWN_CODE];
    if (cursor_unsigned(body, 8) == PERF_SAMPLE_REGS_ABI_64) {
        struct stack_copy copy;
        perf_registers_read(body, &copy.registers);
        uint64_t room = cursor_unsigned(body, 8);
        copy.address = registers_sp(&copy.registers);
        copy.bytes = cursor_take(body, room);
        uint64_t copied = cursor_unsigned(body, 8);
        copy.size = body->failed ? 0 : MIN(copied, room);
        stack = walk(watch, task, &copy);
    }
    return stack & STACK_CUT ? stack : stack_table_add(store_stacks(store), stack, kernel, depth);
}

static void take_switch(struct watch *watch, struct task *task, const struct record *record) {
    uint16_t flags = record->header.misc;
    bool blocks = (flags & PERF_RECORD_MISC_SWITCH_OUT) && !(flags & SWITCH_WAS_PREEMPTION);
    if (!(flags & PERF_RECORD_MISC_SWITCH_OUT))
        count_blocked(watch, task, record->time_ns);
    uint32_t stack =
        task->switch_stack ? task->switch_stack : watch->intake.store->gap_stacks[GAP_RING_FULL];
    // Before the start there were no stacks to lose.
    if (record->time_ns >= watch->intake.start_ns) {
        task->blocked_stack = blocks ? stack : 0;
        task->blocked_since_ns = record->time_ns;
    }
    task->switch_stack = 0;
}

// Returns "" unless it ends within the record.
static const char *take_text(struct cursor *body) {
    const char *text = (const char *)body->data + body->at;
    return memchr(text, '\0', cursor_left(body)) ? text : "";
}

static void take_mapping(struct watch *watch, struct task *task, struct cursor *body) {
    cursor_take(body, 8); // pid and tid
    struct mapped_code code = {.start = cursor_unsigned(body, 8)};
    code.end = code.start + cursor_unsigned(body, 8);
    code.offset = cursor_unsigned(body, 8);
    uint32_t major = (uint32_t)cursor_unsigned(body, 4);
    code.device = idmap_pair(major, (uint32_t)cursor_unsigned(body, 4));
    code.inode = cursor_unsigned(body, 8);
    cursor_take(body, 16); // the inode's generation, the protection and the flags
    code.path = take_text(body);
    processes_map(&watch->processes, task->process, &code);
}

// A thread may also name another.
static void take_name(struct watch *watch, struct task *task, struct record *record) {
    cursor_take(&record->body, 4);
    struct task *named =
        processes_find(&watch->processes, (pid_t)cursor_unsigned(&record->body, 4));
    if (record->header.misc & PERF_RECORD_MISC_COMM_EXEC)
        task->process->modules.count = 0;
    if (named)
        processes_rename(&watch->processes, named, take_text(&record->body));
}

static void take_fork(struct watch *watch, const struct task *parent, struct cursor *body) {
    pid_t pid = (pid_t)cursor_unsigned(body, 4);
    cursor_take(body, 4);
    pid_t tid = (pid_t)cursor_unsigned(body, 4);
    const struct task *known = processes_find(&watch->processes, tid);
    if ((!known || known->ended_ns) && (watch->setup.has_children || pid == parent->process->pid))
        processes_fork(&watch->processes, parent, pid, tid);
}

// Returns NULL for a record that does not count.
static struct task *task_of(struct watch *watch, const struct record *record) {
    struct processes *all = &watch->processes;
    struct task *task = processes_find(all, record->tid);
    pid_t root = (pid_t)idmap_get(&watch->feeds.roots, record->id);
    // A thread that calls exec takes the number of the first one, which has ended.
    bool is_exec = record->header.type == PERF_RECORD_COMM &&
                   (record->header.misc & PERF_RECORD_MISC_COMM_EXEC);
    if (task && task->ended_ns && is_exec) {
        VEC_EACH (other, &all->tasks)
            if ((*other)->process == task->process)
                (*other)->ended_ns = record->time_ns;
        task->ended_ns = 0;
        task->root = root;
    }
    // We have missed its start.
    if (!task && record->tid > 0 &&
        (watch->setup.has_children || record->pid == watch->setup.pid) &&
        (task = processes_add(all, record->pid, record->tid, root)) &&
        task->process->thread_count == 1)
        processes_read_maps(all, task->process);
    return task && task->root == root ? task : NULL;
}

static void take_loss(struct watch *watch, size_t feed, struct record *record) {
    cursor_take(&record->body, 8);
    int64_t count = (int64_t)cursor_unsigned(&record->body, 8);
    if (feed == 0) {
        watch->lost_news_count += (uint64_t)count;
        watch->needs_new_look = true;
    } else if (feed != watch->offcpu_feed) { // for that, take_switch counts the time
        watch_queue(watch, feed, NULL, watch->intake.store->gap_stacks[GAP_RING_FULL], count,
                    record->time_ns);
    }
}

static void take_record(struct watch *watch, size_t feed, struct record *record) {
    uint32_t type = record->header.type;
    struct task *task = type == PERF_RECORD_LOST ? NULL : task_of(watch, record);
    if (type == PERF_RECORD_LOST)
        take_loss(watch, feed, record);
    else if (!task && type == PERF_RECORD_SAMPLE && processes_find(&watch->processes, record->tid))
        watch->tallies[feed].repeated += watch->feeds.items[feed].request->interval;
    else if (!task)
        return;
    else if (type == PERF_RECORD_SAMPLE && feed == watch->offcpu_feed)
        task->switch_stack = stack_of(watch, task, &record->body);
    else if (type == PERF_RECORD_SAMPLE)
        watch_queue(watch, feed, task, stack_of(watch, task, &record->body), 1, record->time_ns);
    else if (type == PERF_RECORD_SWITCH)
        take_switch(watch, task, record);
    else if (type == PERF_RECORD_MMAP2)
        take_mapping(watch, task, &record->body);
    else if (type == PERF_RECORD_COMM)
        take_name(watch, task, record);
    else if (type == PERF_RECORD_FORK)
        take_fork(watch, task, &record->body);
    else if (type == PERF_RECORD_EXIT) {
        task->ended_ns = record->time_ns;
        task->blocked_stack = 0;
    }
}

static void take_call(struct watch *watch, const struct call_copy *call) {
    struct store *store = watch->intake.store;
    struct task *task = processes_find(&watch->processes, (pid_t)call->tid);
    uint32_t function = call->function % TRACE_FUNCTION_LIMIT;
    uint32_t event = traces_event(&watch->traces, function);
    struct stack_copy copy = {call_copy_registers(call), call->sp & -(uint64_t)CALL_COPY_PAGE,
                              call->bytes, call->size};
    struct raw_sample sample = sample_of(
        watch, task, event, task ? walk(watch, task, &copy) : store->gap_stacks[GAP_UNKNOWN_CODE],
        call->end_ns);
    sample.weight = call->duration_ns;
    if (watch->traces.functions[function].is_pair)
        sample.labels = argument_label_add(store, sample.labels, call->argument);
    if (event)
        store_queue(store, &sample);
}

// Whatever led to a record was written before its time, and so is seen here before it.
void watch_read(struct watch *watch, int64_t end_ns) {
    for (;;) {
        int64_t time_ns;
        struct record record;
        const struct feed_ring *oldest = feeds_oldest(&watch->feeds, &time_ns);
        const struct call_copy *call = call_ring_peek(&watch->traces.ring);
        if (call && call->end_ns <= MIN(time_ns, end_ns)) {
            take_call(watch, call);
            call_ring_drop(&watch->traces.ring);
        } else if (time_ns <= end_ns && record_ring_peek(&oldest->ring, &record, watch->spare)) {
            take_record(watch, oldest->feed, &record);
            record_ring_drop(&oldest->ring, &record);
        } else {
            break;
        }
    }
    if (watch->needs_new_look)
        watch_look_again(watch);
    watch->needs_new_look = false;
}
