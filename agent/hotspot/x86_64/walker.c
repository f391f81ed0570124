// Signal context.
#include "agent/hotspot/walker.h"

#include "agent/hotspot/nmethod.h"
#include "agent/hotspot/x86_64/continuation.h"
#include "agent/hotspot/x86_64/frame_layout.h"
#include "agent/hotspot/x86_64/unsettled.h"
#include "native/unwind/x86_64/instruction.h"

void walker_init(struct walker *walker, struct hotspot *vm, const struct module_map *modules,
                 struct record_table *call_sites, uintptr_t thread) {
    walker->call_sites = call_sites;
    walker->vm = vm;
    walker->layout = &vm->layout;
    walker->modules = modules;
    walker->thread = thread;
    walker->anchor = thread ? thread + vm->layout.thread_anchor : 0;
    walker->is_settled = false;
    walker->deoptimized = thread ? guard_word(thread + vm->layout.thread_deoptimized_frames) : 0;
    walker->has_left_method = false;
    walker->frozen.chunk = 0;
    walker->frozen.has_met_yield = false;
    for (size_t i = 0; i < ARRAY_LEN(walker->recent); i++)
        walker->recent[i].method = 0;
    for (size_t i = 0; i < ARRAY_LEN(walker->recent_sites); i++)
        walker->recent_sites[i].pc = 0;
    code_cache_read(&walker->code, walker->layout);
}

static bool is_same_code(const struct walker *walker, uintptr_t pc, uintptr_t other) {
    struct blob blob;
    if (code_cache_is_interpreter(&walker->code, pc))
        return code_cache_is_interpreter(&walker->code, other);
    return code_cache_find_blob(&walker->code, walker->layout, pc, &blob) && other >= blob.code &&
           other < blob.end;
}

bool walker_take_anchor(struct walker *walker, struct registers *registers, bool may_skip) {
    const struct layout *layout = walker->layout;
    uintptr_t anchor = walker->anchor;
    uintptr_t sp = anchor ? guard_word(anchor + layout->anchor_sp) : 0;
    walker->is_settled = walker->has_left_method = false;
    if (!sp)
        return false;
    // The JVM leaves the pc out where the call has pushed it.
    uintptr_t pc = guard_word(anchor + layout->anchor_pc);
    if (!pc)
        pc = frame_slot(sp, -1);
    if (!walker_owns(walker, pc) ||
        (!may_skip && !is_same_code(walker, pc, registers_pc(registers))))
        return false;
    registers_return_to(registers, pc, sp, guard_word(anchor + layout->anchor_fp));
    walker->anchor = 0;
    walker->is_settled = true;
    return true;
}

// The frame through which native code calls Java. It holds the anchor of the Java code before it.
static enum walker_status step_entry(struct walker *walker, struct registers *registers) {
    static const char name[] = "call_stub";
    uintptr_t fp = registers_fp(registers);
    uintptr_t wrapper = frame_slot(fp, walker->layout->call_wrapper_slot);
    // The wrapper is a local of the caller.
    if (fp <= registers_sp(registers) || wrapper <= fp)
        return WALKER_BAD_FRAME;
    frames_add(walker, method_table_intern_stub(walker->vm->methods, (uintptr_t)name), -1,
               TIER_STUB);
    walker->anchor = wrapper + walker->layout->call_wrapper_anchor;
    frame_leave_by_fp(registers);
    return WALKER_STEPPED;
}

static enum walker_status step_interpreted(struct walker *walker, struct registers *registers) {
    bool was_settled = walker->is_settled;
    walker->is_settled = true;
    if (!was_settled && unsettled_leave_interpreter(walker, registers))
        return WALKER_STEPPED;
    int32_t bci;
    const struct method_view *view = frame_read_interpreted(walker, registers, &bci);
    if (!view)
        return WALKER_BAD_FRAME;
    frames_add(walker, view->id, bci, TIER_INTERPRETED);
    uintptr_t sender_sp = frame_slot(registers_fp(registers), SLOT_SENDER_SP);
    frame_leave_by_fp(registers);
    registers_set(registers, REGISTER_SP, sender_sp);
    return WALKER_STEPPED;
}

static size_t recent_index(const struct walker *walker, uintptr_t pc) {
    return (pc * UINT64_C(0x9e3779b97f4a7c15) >> 60) % ARRAY_LEN(walker->recent_sites);
}

// Leaves the frame at `site`, and those above it whose sites this walk has met before.
static void leave_known_sites(struct walker *walker, const struct call_site *site,
                              struct registers *registers) {
    uintptr_t pc = registers_pc(registers);
    uintptr_t sp = registers_sp(registers);
    size_t at = recent_index(walker, pc);
    walker->recent_sites[at].pc = pc;
    walker->recent_sites[at].site = site;
    size_t count = 0;
    do {
        for (uint32_t i = 0; i < site->count; i++)
            walker->frames[count++] = site->frames[i];
        sp += site->frame_size;
        pc = frame_slot(sp, -1);
        at = recent_index(walker, pc);
        site = pc && walker->recent_sites[at].pc == pc ? walker->recent_sites[at].site : NULL;
    } while (site && count + site->count <= ARRAY_LEN(walker->frames));
    walker->frame_count = count;
    frame_leave_at(registers, sp);
}

static enum walker_status step_nmethod(struct walker *walker, const struct blob *blob,
                                       struct registers *registers) {
    const struct layout *layout = walker->layout;
    unsigned failures = guard_failures;
    bool is_waiting = walker->is_settled && !registers->interrupted;
    uint64_t key = is_waiting ? call_site_key(layout, blob, registers_pc(registers)) : 0;
    const struct call_site *site = is_waiting ? call_site_find(walker->call_sites, key) : NULL;
    if (site) {
        leave_known_sites(walker, site, registers);
        return WALKER_STEPPED;
    }
    uintptr_t sp = registers_sp(registers);
    uintptr_t pc = registers->interrupted
                       ? registers_pc(registers) + 1
                       : nmethod_original_pc(layout, blob, registers_pc(registers), sp);
    struct scope_lookup found = nmethod_find_scope(layout, blob, pc);
    bool is_wrapper = !found.scope && guard_small(blob->address + layout->nmethod_level, 1) == 0;
    if (is_wrapper && walker->vm->continuations.knows_continuation)
        walker->frozen.has_met_yield |= guard_word(blob->address + layout->nmethod_method) ==
                                        walker->vm->continuations.do_yield;
    bool is_recorded_call = !registers->interrupted && (found.is_exact || is_wrapper);

    if (walker->is_settled && is_recorded_call && blob->frame_size > 0) {
        if (!frames_add_compiled(walker, blob, found.scope))
            return WALKER_BAD_FRAME;
        // The deoptimized frames of a method all have one pc, and a yield must be noticed.
        if (pc == registers_pc(registers) && !walker->frozen.has_met_yield &&
            guard_failures == failures)
            call_site_add(walker->call_sites, key, blob, walker->frames, walker->frame_count);
        frame_leave_at(registers, sp + blob->frame_size);
        return WALKER_STEPPED;
    }
    // A few calls into the JVM, such as those that release a monitor, have an anchor but no record.
    if (walker->is_settled && walker->has_left_method)
        return WALKER_BAD_FRAME;

    // A stub of the method returns into the method, which the next step adds.
    bool is_own_stub =
        registers->interrupted && nmethod_is_in_stubs(layout, blob, registers_pc(registers));
    bool has_frame;
    bool left = unsettled_leave_nmethod(walker, blob, registers, &has_frame);
    if (!(left && is_own_stub) && !frames_add_compiled(walker, blob, has_frame ? found.scope : 0))
        return WALKER_BAD_FRAME;
    walker->is_settled = true;
    return left ? WALKER_STEPPED : WALKER_UNKNOWN_FRAME_SIZE;
}

// An FFM upcall keeps the anchor of the Java code before it at the start of its frame data. JDK 21
// does not say where that is, but in 21 to 25 the stub's next call is given its address, by
// `lea rdi, [rsp + offset]`.
static uintptr_t find_upcall_anchor(const struct registers *registers) {
    enum {
        LEA = 0x8d,
        RSP = 4,
        RDI = 7,
        MOST_INSTRUCTIONS = 16
    };
    struct instruction in;
    uintptr_t pc = registers_pc(registers);
    for (int i = 0; i < MOST_INSTRUCTIONS && instruction_decode(NULL, pc, &in);
         i++, pc += in.length)
        if (in.map == 0 && in.opcode == LEA && in.reg == RDI && in.base == RSP)
            return registers_sp(registers) + (uintptr_t)in.displacement;
    return 0;
}

static enum walker_status step_stub(struct walker *walker, const struct blob *blob,
                                    struct registers *registers) {
    if (continuation_owns(walker, blob)) {
        enum walker_status status = continuation_step_stub(walker, blob, registers);
        if (status != WALKER_BAD_FRAME || walker->frame_count > 0)
            return status;
    }
    frames_add_stub(walker, blob, registers_site(registers));
    if (walker->is_settled && code_cache_name_holds(blob, "upcall_s"))
        walker->anchor = find_upcall_anchor(registers);
    if (walker->is_settled && blob->frame_size > 0) {
        frame_leave_at(registers, registers_sp(registers) + blob->frame_size);
        return WALKER_STEPPED;
    }
    // Its caller may have called it as a leaf, with no record.
    walker->is_settled = false;
    return unsettled_leave_stub(walker, blob, registers) ? WALKER_STEPPED
                                                         : WALKER_UNKNOWN_FRAME_SIZE;
}

// The JVM is replacing a compiled frame by interpreted ones, which it fills in last. Meanwhile only
// its own list tells what they are, innermost first, and which frame called them.
static enum walker_status step_deoptimized(struct walker *walker, struct registers *registers) {
    const struct layout *layout = walker->layout;
    uintptr_t list = walker->deoptimized;
    size_t count = (size_t)guard_int(list + layout->deopt_count);
    struct blob blob;
    walker->deoptimized = walker->anchor = 0;
    if (count == 0 || count >= ARRAY_LEN(walker->frames) ||
        !code_cache_find_blob(&walker->code, layout, registers_pc(registers), &blob) ||
        blob.is_nmethod)
        return WALKER_DEOPTIMIZING;
    frames_add_stub(walker, &blob, registers_site(registers));
    uintptr_t method = 0;
    uintptr_t element = list + layout->deopt_size - layout->deopt_element_size; // the last member
    for (size_t i = 0; i < count; i++, element += layout->deopt_element_size) {
        method = guard_word(element + layout->deopt_element_method);
        const struct method_view *view = frames_view_method(walker, method);
        if (!view)
            return WALKER_DEOPTIMIZING;
        frames_add(walker, view->id, MAX(guard_int(element + layout->deopt_element_bci), 0),
                   TIER_INTERPRETED);
    }
    // In JDK 8 to 25 a `frame` starts with its sp and pc, and ends with its fp and the sp that it
    // had before its callee's arguments.
    uintptr_t caller = list + layout->deopt_caller;
    uintptr_t end = caller + (layout->deopt_caller - layout->deopt_original);
    registers_return_to(registers, frame_slot(caller, 1), frame_slot(end, -1), frame_slot(end, -2));
    walker->is_settled = true;
    if (!walker_owns(walker, registers_pc(registers)))
        return WALKER_DEOPTIMIZING;
    return continuation_hides_frames(walker, method, registers_pc(registers))
               ? WALKER_SKIPPED_FROZEN
               : WALKER_STEPPED;
}

enum walker_status walker_step(struct walker *walker, struct registers *registers) {
    uintptr_t pc = registers_pc(registers);
    walker->frame_count = 0;
    if (walker->deoptimized)
        return step_deoptimized(walker, registers);
    if (walker->frozen.chunk)
        return continuation_step_frozen(walker, registers);
    if (pc == walker->code.call_stub_return)
        return step_entry(walker, registers);
    struct blob blob;
    bool is_interpreted = code_cache_is_interpreter(&walker->code, pc);
    if (!is_interpreted && !code_cache_find_blob(&walker->code, walker->layout, pc, &blob))
        return WALKER_BAD_FRAME;
    if (!is_interpreted && !blob.is_nmethod) {
        walker->has_left_method = false;
        return step_stub(walker, &blob, registers);
    }

    enum walker_status status = is_interpreted ? step_interpreted(walker, registers)
                                               : step_nmethod(walker, &blob, registers);
    if (status != WALKER_STEPPED)
        return status;
    walker->has_left_method = true;
    walker->anchor = 0; // if it was set, it was this frame's
    // Only generated code calls a Java method.
    return walker_owns(walker, registers_pc(registers)) ? WALKER_STEPPED : WALKER_BAD_FRAME;
}
