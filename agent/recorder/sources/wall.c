// The sources of `wall` and `offcpu`.
//
// A ticker thread looks at every thread. It walks a blocked one itself, and only if that has run
// since the last look. For one that runs it sets a timer on that thread's CPU clock, which can fire
// only while the thread runs. So no wait is ever interrupted.
#include <errno.h>
#include <string.h>
#include <sys/resource.h>

#include "agent/recorder/sources/wall_state.h"
#include "agent/recorder/thread_filter.h"
#include "native/base/hash.h"
#include "native/base/own_thread.h"
#include "native/events/cpu_timer.h"

#define IDLE_AFTER_NS (500 * NS_PER_MS)
#define LONGEST_STRIDE_NS NS_PER_S
#define NAME_LIFE_NS (200 * NS_PER_MS)
#define LONGEST_DEBT_NS (5 * NS_PER_S)

enum {
    IDLE_LOOKS_PER_TICK = 128,
    WALK_ATTEMPTS = 3
};

struct round {
    struct wall *wall;
    int64_t tick;
    bool is_last;
    void *memory;
};

static int64_t tick_now(const struct wall *wall) {
    return (clock_ns(CLOCK_MONOTONIC) - wall->start_ns) / wall->interval_ns;
}

static void write_off_debt(struct wall *wall, uint32_t index) {
    wall_queue(wall, index, wall->collector->store->gap_stacks[GAP_UNSAMPLED], THREAD_RUNNING,
               atomic_exchange(&wall->threads[index].owed, 0));
}

static void on_thread_added(void *argument, uint32_t index, pid_t tid, bool is_new) {
    struct wall *wall = argument;
    struct wall_thread *thread = &wall->threads[index];
    thread->is_idle = thread->is_chosen = false;
    // The look of the present tick may be past or still to come, and then counts one.
    thread->checked_tick = thread->ran_tick = thread->named_tick = is_new ? tick_now(wall) : -1;
    thread->cpu_ns = -1;
    thread->stack = 0;
    walk_pace_init(&thread->pace, &wall->collector->threads->walked_ns[index]);
}

static void on_thread_ended(void *argument, uint32_t index) {
    struct wall *wall = argument;
    struct wall_thread *thread = &wall->threads[index];
    int timer = atomic_exchange(&thread->timer, 0);
    if (timer) {
        cpu_timer_stop(timer - 1);
        wall->timer_count--;
    }
    write_off_debt(wall, index);
    if (thread->is_idle && thread->is_chosen)
        wall_queue(wall, index, thread->stack, thread->state,
                   tick_now(wall) - 1 - thread->checked_tick);
}

static void charge_running(const struct round *round, uint32_t index, pid_t tid, int64_t ticks) {
    struct wall *wall = round->wall;
    struct wall_thread *thread = &wall->threads[index];
    struct rlimit limit;
    if (!wall->counts_running)
        return;
    if (atomic_fetch_add(&thread->owed, (uint32_t)ticks) == 0)
        thread->owed_since_tick = round->tick;
    // We take at most a quarter of a limit that the host also lives under.
    if (!thread->timer && getrlimit(RLIMIT_SIGPENDING, &limit) == 0 &&
        wall->timer_count < limit.rlim_cur / 4) {
        thread->timer =
            cpu_timer_start(tid, wall->collector->signo, &sample_signal_clients, 0, 0) + 1;
        wall->timer_count += thread->timer != 0;
    }
    if (thread->timer)
        cpu_timer_fire_soon(thread->timer - 1);
}

// The thread's JavaThread, if the one that we were told of is still this thread's.
static uintptr_t java_thread_of(const struct wall *wall, const struct thread_names *names) {
    const struct hotspot *vm = wall->collector->walk.vm;
    if (!vm || !vm->is_recognised || !names->runtime_handle)
        return 0;
    uintptr_t os_thread = guard_word(names->runtime_handle + vm->layout.thread_os_thread);
    return guard_int(os_thread + vm->layout.os_thread_id) == names->tid ? names->runtime_handle : 0;
}

// Sets the thread's stack and state. A walk counts only if the thread did not run meanwhile.
static void observe(const struct round *round, struct wall_thread *thread,
                    const struct thread_names *names) {
    struct collector *collector = round->wall->collector;
    struct blocked_thread blocked;
    for (int attempt = 0; attempt < WALK_ATTEMPTS; attempt++) {
        if (!blocked_thread_read(names->tid, &blocked) || blocked.state == THREAD_RUNNING)
            break;
        struct registers registers = {.interrupted = true};
        registers_set(&registers, REGISTER_PC, blocked.pc);
        registers_set(&registers, REGISTER_SP, blocked.sp);
        thread->state = blocked.state;
        thread->stack = collector_walk_other(collector, &registers,
                                             java_thread_of(round->wall, names), round->memory);
        int64_t before_ns = thread->cpu_ns;
        thread->cpu_ns = clock_ns(clock_of_thread(names->tid));
        if (thread->cpu_ns == before_ns)
            return;
    }
    thread->state = THREAD_RUNNING;
    thread->stack = 0;
}

static const struct thread_names *apply_filter(const struct round *round, uint32_t index,
                                               bool has_run) {
    struct wall *wall = round->wall;
    struct wall_thread *thread = &wall->threads[index];
    const struct view_patterns *patterns = &wall->setup->options->threads;
    // A thread is often named just after its start.
    bool is_stale = (round->tick - thread->named_tick) * wall->interval_ns >= NAME_LIFE_NS ||
                    !thread->is_chosen;
    bool is_fresh = thread->cpu_ns < 0 || (patterns->count > 0 && has_run && is_stale);
    const struct thread_names *names =
        thread_table_names_held(wall->collector->threads, index, is_fresh);
    if (is_fresh)
        thread->named_tick = round->tick;
    thread->is_chosen = !own_thread_has_name(names->os_name) &&
                        (patterns->count == 0 || thread_filter_passes(patterns, names));
    return names;
}

static void look_at(const struct round *round, uint32_t index) {
    struct wall *wall = round->wall;
    struct wall_thread *thread = &wall->threads[index];
    SCOPED_LOCK(&wall->collector->threads->lock);
    pid_t tid = wall->collector->threads->live_tids[index];
    int64_t cpu_ns = tid ? clock_ns(clock_of_thread(tid)) : -1;
    if (cpu_ns < 0)
        return;
    int64_t ticks = MAX(round->tick - thread->checked_tick, round->is_last ? 0 : 1);
    struct wall_thread before = {
        .cpu_ns = thread->cpu_ns, .stack = thread->stack, .state = thread->state};
    bool has_run = cpu_ns != before.cpu_ns;
    const struct thread_names *names = apply_filter(round, index, has_run);
    thread->checked_tick = round->tick;
    thread->cpu_ns = cpu_ns;
    thread->ran_tick = has_run ? round->tick : thread->ran_tick;
    if (!thread->is_chosen || ticks == 0) {
        thread->stack = has_run ? 0 : thread->stack;
        thread->is_idle = !thread->is_chosen &&
                          (round->tick - thread->ran_tick) * wall->interval_ns >= IDLE_AFTER_NS;
        return;
    }
    if (has_run || !thread->stack)
        observe(round, thread, names);
    // An idle thread woke at some moment since the last look.
    if (has_run && thread->is_idle && before.stack) {
        int64_t still = MAX(ticks - 1 - (cpu_ns - before.cpu_ns) / wall->interval_ns, 0);
        still = thread->stack ? (still + (round->tick & 1)) / 2 : still;
        wall_queue(wall, index, before.stack, before.state, still);
        ticks -= still;
    }
    thread->is_idle =
        thread->stack && (round->tick - thread->ran_tick) * wall->interval_ns >= IDLE_AFTER_NS;
    if (thread->stack)
        wall_queue(wall, index, thread->stack, thread->state, ticks);
    else
        charge_running(round, index, tid, ticks);
    if ((round->tick - thread->owed_since_tick) * wall->interval_ns > LONGEST_DEBT_NS)
        write_off_debt(wall, index);
}

// Where many threads are idle, those take turns.
static void do_round(void *argument, void *memory) {
    struct round *round = argument;
    struct wall *wall = round->wall;
    const struct thread_table *table = wall->collector->threads;
    uint32_t end = table->end;
    int64_t idle = 0;
    for (uint32_t index = 1; index < end; index++)
        idle += table->live_tids[index] && wall->threads[index].is_idle;
    int64_t stride = MIN(idle / IDLE_LOOKS_PER_TICK, LONGEST_STRIDE_NS / wall->interval_ns);
    stride = round->is_last ? 1 : MAX(stride, 1);
    round->memory = memory;
    bool outer = guard_begin(NULL);
    for (uint32_t index = 1, turn = (uint32_t)(round->tick % stride); index < end; index++) {
        turn = turn ? turn - 1 : (uint32_t)stride - 1;
        if (table->live_tids[index] && (turn == 0 || !wall->threads[index].is_idle))
            look_at(round, index);
    }
    guard_end(outer);
}

static void run_ticker(void *argument) {
    struct wall *wall = argument;
    for (struct round round = {wall, -1}; !round.is_last;) {
        // At a random moment of each tick, so as not to keep step with a periodic program.
        int64_t due_ns = wall->start_ns + (round.tick + 1) * wall->interval_ns +
                         (int64_t)(hash_add((uint64_t)wall->start_ns, (uint64_t)round.tick) %
                                   (uint64_t)wall->interval_ns);
        for (int64_t left_ns;
             !wall->should_stop && (left_ns = due_ns - clock_ns(CLOCK_MONOTONIC)) > 0;)
            wakeup_wait(&wall->wakeup, left_ns);
        round.is_last = wall->should_stop;
        round.tick = round.is_last ? MAX(tick_now(wall) - 1, round.tick) : tick_now(wall);
        scratch_run(&wall->collector->scratch, do_round, &round);
    }
}

static bool release(struct wall *wall) {
    thread_table_unobserve(wall->collector->threads, &wall->observer);
    if (!sample_signal_remove(&wall->client))
        return false;
    pages_release(wall, sizeof *wall);
    return true;
}

static void *start(const struct source_setup *setup, enum event_kind kind, struct error *error) {
    static const char *const states[THREAD_STATE_COUNT] = {"running", "waiting", "sleeping", "io"};
    const struct event_request *request = event_options_find(setup->options, kind);
    struct collector *collector = setup->collector;
    if (!blocked_thread_read((pid_t)syscall(SYS_gettid), &(struct blocked_thread){0})) {
        error_set(error,
                  "%s needs /proc/self/task/*/syscall, which cannot be read (%s); a process that "
                  "has changed its "
                  "user, or a sandbox without that file, cannot have it",
                  request->name, strerror(errno));
        return NULL;
    }
    struct wall *wall = pages_reserve(sizeof *wall);
    if (!wall) {
        error_set(error, "out of memory for %s", request->name);
        return NULL;
    }
    wall->setup = setup;
    wall->collector = collector;
    wall->event = source_add_event(setup, request, request->name, UNIT_NANOSECONDS, NULL);
    wall->interval_ns = request->interval;
    wall->counts_running = kind == EVENT_WALL;
    wall->state_key = STORE_LITERAL(collector->store, "state");
    for (size_t state = 0; state < THREAD_STATE_COUNT; state++)
        wall->state_texts[state] =
            store_add_text(collector->store, states[state], strlen(states[state]));
    wall->client = (struct signal_client){wall_handle_signal, wall};
    wall->observer = (struct thread_observer){on_thread_added, on_thread_ended, wall};
    wall->start_ns = clock_ns(CLOCK_MONOTONIC);
    thread_table_observe(collector->threads, &wall->observer);
    if ((!wall->counts_running || sample_signal_add(&wall->client, collector->signo, error)) &&
        own_thread_start(&wall->ticker, "straddle-wall", event_options_signal(setup->options),
                         run_ticker, wall, error))
        return wall;
    release(wall);
    return NULL;
}

static void tend(void *state, bool thorough) {
    const struct wall *wall = state;
    if (wall->counts_running)
        sample_signal_take(wall->collector->signo);
}

static bool stop(void *state) {
    struct wall *wall = state;
    wall->should_stop = true;
    wakeup_set(&wall->wakeup);
    pthread_join(wall->ticker, NULL);
    return release(wall);
}

static bool wants_wall(const struct event_options *options) {
    return event_options_find(options, EVENT_WALL);
}

static bool wants_offcpu(const struct event_options *options) {
    return event_options_find(options, EVENT_OFFCPU);
}

static void *start_wall(const struct source_setup *setup, struct error *error) {
    return start(setup, EVENT_WALL, error);
}

static void *start_offcpu(const struct source_setup *setup, struct error *error) {
    return start(setup, EVENT_OFFCPU, error);
}

SOURCE(wall, wants_wall, start_wall, tend, stop)
SOURCE(offcpu, wants_offcpu, start_offcpu, tend, stop)
