// Signal context.
//
// A wait or hold of at least the interval is a sample. A shorter one is a sample of the interval,
// with the chance that keeps sums right.
#include "agent/recorder/sources/nativelock_state.h"

#include <errno.h>

#include "agent/recorder/sources/x86_64/caller.h"
#include "native/base/random.h"

// A wait that is likely to be a sample is walked before it begins, while its thread has nothing to
// do. Afterwards the thread holds the lock, and others would wait for the walk.
#define LIKELY_WAIT_NS (50 * NS_PER_US)

struct gate nativelock_gate;
atomic_int nativelock_mode;
struct lock_table nativelock_table;
struct lock_table *_Atomic nativelock_shared_table;

// The contended locks that this thread holds, oldest first.
static SIGNAL_SAFE_TLS struct {
    size_t count;
    struct {
        uint64_t address;
        int64_t since_ns;
    } locks[4];
} holds;

static void queue(struct nativelock *source, uint32_t thread, uint32_t event,
                  struct lock_subject subject, uint32_t stack, int64_t weight_ns) {
    int saved_errno = errno;
    struct raw_sample sample = collector_sample(source->collector, thread, event, stack, 1,
                                                MAX(weight_ns, source->interval_ns));
    sample.time_ns -= weight_ns; // as in JFR, an event's time is its start
    sample.address = subject.address;
    sample.size = subject.kind;
    collector_queue(source->collector, sample);
    errno = saved_errno;
}

void nativelock_queue(struct nativelock *source, uint32_t thread, struct lock_subject subject,
                      uint32_t stack, int64_t weight_ns) {
    queue(source, thread, subject.is_for_work ? source->wait_event : source->event, subject, stack,
          weight_ns);
}

// Forked processes have their own locks at the same addresses, so only a semaphore that glibc has
// marked as shared goes into the table that they share.
static struct lock_table *table_for(uint64_t address, enum lock_kind kind) {
    struct lock_table *shared = nativelock_shared_table;
    return shared && kind == LOCK_SEMAPHORE && ((const int *)address)[2] != 0 ? shared
                                                                              : &nativelock_table;
}

static void join_waiters(struct lock_wait *wait) {
    wait->entry = lock_table_join(table_for(wait->subject.address, wait->subject.kind),
                                  wait->subject.address, clock_ns(CLOCK_MONOTONIC));
    wait->wakes = wait->entry ? wait->entry->wakes : 0;
}

void nativelock_begin(struct lock_wait *wait, const void *frame) {
    SCOPED_GATE(struct nativelock, source, &nativelock_gate);
    if (!source || source->is_own_thread())
        return;
    struct collector *collector = source->collector;
    wait->opening = gate_opening(&nativelock_gate);
    wait->thread = thread_table_self(collector->threads);
    wait->threshold_ns = (int64_t)random_below((uint64_t)source->interval_ns);
    if (nativelock_wants() & (NATIVELOCK_WAKERS | NATIVELOCK_HELD))
        join_waiters(wait);
    if (wait->threshold_ns < LIKELY_WAIT_NS)
        wait->stack = collector_walk_here(collector, LEAF_CALLER);
    wait->start_ns = clock_ns(CLOCK_MONOTONIC);
    if (!wait->thread)
        return;
    struct lock_slot *slot = &source->slots[wait->thread];
    slot->since_ns = 0;
    slot->wait = wait;
    slot->tid = collector->threads->live_tids[wait->thread];
    slot->stack = wait->stack;
    slot->subject = wait->subject;
    caller_registers(&slot->caller, frame);
    slot->since_ns = wait->start_ns;
}

// `stack` with all of the stack `other` on top. It takes no memory, since the thread may have
// little.
static uint32_t append_stack(struct store *store, uint32_t stack, uint32_t other) {
    struct record_table *table = store_stacks(store);
    uint32_t last = other & ~STACK_CUT;
    for (uint32_t done = 0; done != last;) {
        uint32_t next = last;
        while (stack_table_piece(table, next)->parent != done)
            next = stack_table_piece(table, next)->parent;
        const struct stack_piece *piece = stack_table_piece(table, next);
        uint64_t frames[STACK_PIECE_FRAMES];
        for (uint32_t i = 0; i < piece->count; i++)
            frames[i] = piece->frames[piece->count - 1 - i];
        stack = stack_table_add(table, stack, frames, piece->count);
        done = next;
    }
    return stack | (other & STACK_CUT);
}

static uint32_t add_waker(struct nativelock *source, const struct lock_wait *wait, uint32_t stack) {
    struct store *store = source->collector->store;
    const struct lock_entry *entry = wait->entry;
    // A stack from before this wait could be of another recording.
    if (entry->wakes == wait->wakes)
        return stack;
    uint64_t waker = entry->waker;
    if (waker >> 32 != (uint32_t)wait->subject.address)
        return stack;
    return append_stack(store, store_push_frame(store, stack, source->woken_by), (uint32_t)waker);
}

void nativelock_end(const struct lock_wait *wait, enum lock_outcome outcome) {
    if (wait->entry)
        wait->entry->waiters--;
    SCOPED_GATE(struct nativelock, source, &nativelock_gate);
    if (!source || gate_opening(&nativelock_gate) != wait->opening)
        return;
    struct collector *collector = source->collector;
    struct lock_slot *slot = &source->slots[wait->thread];
    // A wait in a signal handler may have taken the slot.
    int64_t since_ns = slot->wait == wait ? atomic_exchange(&slot->since_ns, 0) : 0;
    int64_t waited_ns = clock_ns(CLOCK_MONOTONIC) - (since_ns ? since_ns : wait->start_ns);
    if (waited_ns <= wait->threshold_ns || outcome == LOCK_REFUSED)
        return;
    uint32_t stack = wait->stack;
    if (!stack)
        stack = outcome == LOCK_ABANDONED ? collector->store->gap_stacks[GAP_UNSAMPLED]
                                          : collector_walk_here(collector, LEAF_CALLER);
    if (outcome == LOCK_WOKEN && wait->entry)
        stack = add_waker(source, wait, stack);
    nativelock_queue(source, wait->thread, wait->subject, stack, waited_ns);
}

void nativelock_waking(uint64_t address, enum lock_kind kind) {
    struct lock_entry *entry = lock_table_find(table_for(address, kind), address);
    if (!entry || entry->waiters == 0)
        return;
    SCOPED_GATE(struct nativelock, source, &nativelock_gate);
    if (!source)
        return;
    entry->waker = address << 32 | collector_walk_here(source->collector, LEAF_CALLER);
    entry->wakes++;
}

// Returns since when it was held.
static int64_t forget_hold(size_t at) {
    int64_t since_ns = holds.locks[at].since_ns;
    for (holds.count--; at < holds.count; at++)
        holds.locks[at] = holds.locks[at + 1];
    return since_ns;
}

// Returns 0 if this thread is not known to hold it.
static int64_t take_hold(uint64_t address) {
    for (size_t at = 0; at < holds.count; at++)
        if (holds.locks[at].address == address)
            return forget_hold(at);
    return 0;
}

void nativelock_acquired(uint64_t address) {
    take_hold(address); // its release has gone unseen
    if (!nativelock_is_contended(address))
        return;
    if (holds.count == ARRAY_LEN(holds.locks))
        forget_hold(0);
    holds.locks[holds.count].address = address;
    holds.locks[holds.count++].since_ns = clock_ns(CLOCK_MONOTONIC);
}

int64_t nativelock_releasing(uint64_t address) {
    struct lock_entry *entry = lock_table_find(&nativelock_table, address);
    int64_t since_ns = take_hold(address);
    if (!entry || since_ns < entry->known_ns) // the hooks passed the lock by for a while
        since_ns = 0;
    bool has_waiters = entry && entry->waiters > 0;
    if (!since_ns && !has_waiters)
        return 0;
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    // If it first became contended during this hold, that is all we know of the hold.
    int64_t contended_ns = has_waiters ? atomic_exchange(&entry->since_ns, now_ns) : 0;
    return now_ns - (since_ns ? since_ns : contended_ns);
}

void nativelock_released(uint64_t address, int64_t held_ns) {
    SCOPED_GATE(struct nativelock, source, &nativelock_gate);
    if (!source || !source->held_event || source->is_own_thread() ||
        held_ns <= (int64_t)random_below((uint64_t)source->interval_ns))
        return;
    struct collector *collector = source->collector;
    held_ns = MIN(held_ns, clock_ns(CLOCK_MONOTONIC) - source->start_ns);
    queue(source, thread_table_self(collector->threads), source->held_event,
          (struct lock_subject){address}, collector_walk_here(collector, LEAF_CALLER), held_ns);
}
