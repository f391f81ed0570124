// Signal context.
#include "native/base/gate.h"

#include "native/base/hash.h"

_Atomic uint32_t *_Atomic gate_process;

static atomic_int *own_lane(struct gate *gate) {
    static SIGNAL_SAFE_TLS char place;
    return &gate->lanes[hash_word((uintptr_t)&place) % ARRAY_LEN(gate->lanes)].inside;
}

void *gate_enter(struct gate *gate) {
    if (!gate->state || gate->process != *gate_process)
        return NULL;
    ++*own_lane(gate);
    void *state = gate->state;
    if (!state)
        gate_leave(gate);
    return state;
}

void gate_leave(struct gate *gate) {
    --*own_lane(gate);
}
