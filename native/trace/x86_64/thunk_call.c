// Signal context.
#include "native/trace/thunks.h"

#include <errno.h>

#include "native/base/clock.h"
#include "native/base/hash.h"
#include "native/unwind/cfi.h"
#include "native/unwind/cfi_index.h"

_Static_assert(sizeof(struct thunk) == THUNK_SIZE, "as the code has it");
_Static_assert(offsetof(struct thunk, function) == THUNK_FUNCTION, "as the code has it");
_Static_assert(offsetof(struct thunk_frame, caller_fp) == 88, "as the code has it");

// The code takes no argument of ours.
struct thunk thunks[THUNK_COUNT];
struct gate thunk_gate;

// Where a caller's frame ends: so many words above its sp or, with FROM_FP, above its fp.
enum {
    RULE_BITS = 16,
    FROM_FP = 1 << (RULE_BITS - 1),
    NO_RULE = FROM_FP - 1,
    WORD = sizeof(uintptr_t),
};

// A return address, shifted, and its rule. An address has two places.
static _Atomic uint64_t rules[1 << 12][2];

void thunks_forget_callers(void) {
    for (size_t i = 0; i < ARRAY_LEN(rules); i++)
        if (rules[i][0] || rules[i][1])
            rules[i][0] = rules[i][1] = 0;
}

// Apart, so that only the first call from a place needs this much stack.
__attribute__((noinline)) static uint64_t find_rule(const struct thunk_client *client,
                                                    uintptr_t return_address) {
    uintptr_t site = return_address - 1;
    struct module module;
    struct eh_entry entry;
    struct cfi_row row;
    if (!module_map_find(client->modules, NULL, site, &module)) {
        long bytes = client->argument_bytes_at(client->argument, site);
        return bytes < 0 ? NO_RULE : (uint64_t)bytes / WORD;
    }
    if (cfi_index_find(NULL, &module, site, &entry) != EH_FOUND ||
        !cfi_row_at(NULL, &entry, site, &row))
        return NO_RULE;
    // GCC realigns a stack this way. The frame then lies below the frame pointer.
    if (row.cfa.kind == CFI_IS_EXPRESSION)
        return row.registers[REGISTER_FP].kind == CFI_AT_EXPRESSION ? FROM_FP : NO_RULE;
    uint64_t words = (uint64_t)row.cfa.operand / WORD;
    if (words >= NO_RULE || (row.cfa.source != REGISTER_SP && row.cfa.source != REGISTER_FP))
        return NO_RULE;
    return words | (row.cfa.source == REGISTER_FP ? FROM_FP : 0);
}

static uint64_t rule_for(const struct thunk_client *client, uintptr_t return_address) {
    _Atomic uint64_t *places = rules[hash_word(return_address) % ARRAY_LEN(rules)];
    for (size_t i = 0; i < ARRAY_LEN(rules[0]); i++) {
        uint64_t known = atomic_load_explicit(&places[i], memory_order_relaxed);
        if (known >> RULE_BITS == return_address)
            return known % (1 << RULE_BITS);
    }
    int saved_errno = errno;
    uint64_t rule = find_rule(client, return_address);
    errno = saved_errno;
    places[1] = atomic_exchange(&places[0], return_address << RULE_BITS | rule);
    return rule;
}

static long callers_frame_size(const struct thunk_client *client, const struct thunk_frame *frame) {
    uint64_t rule = rule_for(client, frame->return_address);
    uintptr_t sp = (uintptr_t)frame->arguments;
    uintptr_t size = (rule & FROM_FP ? frame->caller_fp : sp) + rule % FROM_FP * WORD - sp;
    return rule == NO_RULE || size > THUNK_LONGEST_COPY ? -1 : (long)(size / WORD * WORD);
}

long thunk_enter(struct thunk_frame *frame) {
    SCOPED_GATE(struct thunk_client, client, &thunk_gate);
    const struct thunk *thunk = frame->thunk;
    uint32_t function = thunk->function;
    if (!client || !function--)
        return -1;
    long bytes = thunk->argument_bytes == THUNK_CALLERS_FRAME ? callers_frame_size(client, frame)
                                                              : thunk->argument_bytes;
    if (client->is_own_call()) { // it does not count, but an import may need mending after it
        frame->opening = gate_opening(&thunk_gate) - 1;
        return thunk->unbound_import ? bytes : -1;
    }
    if (bytes < 0) {
        client->untimed[function]++;
        return -1;
    }
    client->tallies[function].entries++;
    frame->function = function;
    frame->opening = gate_opening(&thunk_gate);
    frame->start_ns = clock_ns(CLOCK_MONOTONIC);
    return bytes;
}

// The loader has put the function where the thunk was.
static void mend_import(struct thunk *thunk) {
    void *bound = __atomic_load_n(thunk->unbound_import, __ATOMIC_ACQUIRE);
    if (thunk_at(bound))
        return;
    __atomic_store_n(&thunk->forward, bound, __ATOMIC_RELEASE);
    __atomic_compare_exchange_n(thunk->unbound_import, &bound, thunk_address(thunk), false,
                                __ATOMIC_RELEASE, __ATOMIC_RELAXED);
}

void thunk_leave(const struct thunk_frame *frame) {
    int64_t duration_ns = clock_ns(CLOCK_MONOTONIC) - frame->start_ns;
    if (frame->thunk->unbound_import)
        mend_import(frame->thunk);
    SCOPED_GATE(struct thunk_client, client, &thunk_gate);
    if (!client || frame->opening != gate_opening(&thunk_gate))
        return;
    struct tally *tally = &client->tallies[frame->function];
    tally_add(tally, duration_ns);
    if (duration_ns >= tally->threshold_ns) {
        int saved_errno = errno;
        client->returned(client->argument, frame->thunk, frame->function, duration_ns);
        errno = saved_errno;
    }
}
