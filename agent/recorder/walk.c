// Signal context.
#include "agent/recorder/walk.h"

#include "agent/recorder/splice.h"
#include "native/trace/x86_64/thunk_code.h"
#include "native/unwind/no_data.h"
#include "native/unwind/x86_64/lost_fp.h"

enum {
    STEP_LIMIT = 1 << 23, // more frames than fit in a stack of 128 MB
    // Signal frames and frozen frames may lie lower than their callees. On a corrupt stack such
    // steps can lead in a circle.
    DOWNWARD_STEP_LIMIT = 1 << 12,
};

enum progress {
    STEPPED,
    AT_FIRST_FRAME,
    BROKE_OFF
};

struct state {
    const struct walk_setup *setup;
    struct walk *walk;
    struct registers registers;
    struct module module;  // the last one met
    struct walker *walker; // NULL if there can be no Java frames for it
    unsigned failures;     // those of the guard that do not bear on the next Java frame
};

static enum progress break_off(struct state *state, enum gap gap) {
    trace_add(&state->walk->trace, raw_frame_of_gap(gap));
    return BROKE_OFF;
}

// Our own library has thunks to leave out, so it goes step by step.
static bool run_native(struct state *state) {
    struct module *module = &state->module;
    struct trace *trace = &state->walk->trace;
    if (state->registers.interrupted || !guard_is_direct ||
        (uintptr_t)thunk_code - module->start < module->end - module->start)
        return false;
    size_t count = unwind_run(state->setup->cache, module, &state->registers,
                              raw_frame_of_native(module->image, 0), trace->frames + trace->count,
                              trace_capacity(trace->limit) - trace->count);
    trace->count += count;
    return count > 0;
}

static enum progress step_native(struct state *state) {
    struct module *module = &state->module;
    uintptr_t site = registers_site(&state->registers);
    if ((site < module->start || site >= module->end) &&
        !module_map_find(state->setup->modules, NULL, site, module)) {
        module->end = 0;
        state->walk->met_unknown_code = true;
        return break_off(state, GAP_UNKNOWN_CODE);
    }
    if (run_native(state))
        return STEPPED;
    uintptr_t pc = registers_pc(&state->registers);
    enum unwind_status status = unwind_step(state->setup->cache, module, NULL, &state->registers);
    // A signal handler returns to the very start of a routine that never called it.
    bool is_signal_frame = status == UNWIND_STEPPED && state->registers.interrupted;
    // The thunk of a traced function shows only where the time is spent in it.
    if (!trace_thunk_holds(site) || state->walk->trace.count == 0)
        trace_add(&state->walk->trace,
                  raw_frame_of_native(module->image, (is_signal_frame ? pc : site) - module->bias));
    switch (status) {
    case UNWIND_STEPPED:
        return STEPPED;
    case UNWIND_FIRST_FRAME:
        return AT_FIRST_FRAME;
    case UNWIND_NO_DATA:
        return no_data_step(module, NULL, &state->registers) ? STEPPED
                                                             : break_off(state, GAP_NO_UNWIND_DATA);
    case UNWIND_BAD_DATA:
        return break_off(state, GAP_BAD_UNWIND_DATA);
    case UNWIND_LOST_REGISTER:
        return lost_fp_step(state->setup->cache, module, NULL, &state->registers)
                   ? STEPPED
                   : break_off(state, GAP_LOST_REGISTER);
    default:
        return break_off(state, GAP_BAD_STACK);
    }
}

static enum progress step_java(struct state *state) {
    static const enum gap gaps[] = {[WALKER_BAD_FRAME] = GAP_BAD_JAVA_FRAME,
                                    [WALKER_UNKNOWN_FRAME_SIZE] = GAP_UNKNOWN_FRAME_SIZE,
                                    [WALKER_DEOPTIMIZING] = GAP_DEOPTIMIZING};
    struct walk *walk = state->walk;
    struct walker *walker = state->walker;
    if (walker->is_settled && !walk->has_settled) {
        walk->has_settled = true;
        walk->settled = state->registers;
        walk->methods_before_settled = walk->method_count;
    }
    enum walker_status status = walker_step(walker, &state->registers);
    // The walker takes a failed read for 0, which could pass for another frame.
    if (guard_failures != state->failures) {
        state->failures = guard_failures;
        return break_off(state, GAP_BAD_JAVA_FRAME);
    }
    for (size_t i = 0; i < walker->frame_count; i++) {
        uint64_t frame = raw_frame_of_java(walker->frames[i]);
        trace_add(&walk->trace, frame);
        walk->method_count += raw_frame_is_method(frame);
    }
    if (status == WALKER_SKIPPED_FROZEN)
        trace_add(&walk->trace, raw_frame_of_gap(GAP_FROZEN));
    return status == WALKER_STEPPED || status == WALKER_SKIPPED_FROZEN
               ? STEPPED
               : break_off(state, gaps[status]);
}

static bool is_in_java(const struct state *state) {
    return state->walker && walker_owns(state->walker, registers_pc(&state->registers));
}

static void walk_frames(struct state *state) {
    uintptr_t last_sp = 0;
    for (int steps = 0, downward = 0; steps < STEP_LIMIT && downward < DOWNWARD_STEP_LIMIT;
         steps++) {
        downward += registers_sp(&state->registers) <= last_sp;
        last_sp = registers_sp(&state->registers);
        if (!state->walk->context && guard_copy_lacks(last_sp))
            break;
        bool was_java = is_in_java(state);
        unsigned before = guard_failures;
        enum progress progress = was_java ? step_java(state) : step_native(state);
        if (!was_java) // it has dealt with its own
            state->failures += guard_failures - before;
        if (progress == STEPPED && (was_java || !is_in_java(state)))
            continue;
        // Native frames have ended, or the walk has broken off. The anchor knows best where Java
        // goes on.
        bool resumed = state->walker &&
                       walker_take_anchor(state->walker, &state->registers, progress != STEPPED);
        if (progress == AT_FIRST_FRAME && resumed) {
            break_off(state, GAP_BAD_STACK); // as on a coroutine's stack
        } else if (progress != STEPPED && !resumed) {
            state->walk->lacks_java_frames =
                progress == BROKE_OFF && (was_java || state->walk->method_count == 0);
            return;
        }
    }
    break_off(state, GAP_TRUNCATED);
}

void walk_stack(const struct walk_setup *setup, struct walk *walk) {
    struct state state = {.setup = setup, .walk = walk, .failures = guard_failures};
    if (walk->context)
        registers_from_context(&state.registers, walk->context);
    else
        state.registers = walk->blocked;
    struct walker walker;
    if (setup->vm && setup->vm->is_recognised) {
        walker_init(&walker, setup->vm, setup->modules, setup->call_sites,
                    walk->context ? hotspot_current_java_thread(setup->vm) : walk->thread);
        state.walker = &walker;
    }
    walk_frames(&state);

    // A second opinion is not worth a fault that we could not contain.
    bool may_ask = !state.walker || setup->mode == WALKER_ASGCT ||
                   (setup->mode == WALKER_AUTO && guard_is_direct);
    if (walk->context && setup->vm && walk->lacks_java_frames && may_ask)
        splice_java_only(setup, walk);
    else if (walk->context && setup->mode == WALKER_ASGCT && walk->method_count > 0)
        splice_asgct(setup, walk);
    trace_cut(&walk->trace);
}
