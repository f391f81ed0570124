// Signal context.
#include "agent/hotspot/x86_64/continuation.h"

#include "agent/hotspot/nmethod.h"
#include "agent/hotspot/x86_64/frame_layout.h"

// All of this holds for JDK 21 to 25.
enum {
    // The barrier starts with `mov rsp, [r15 + offset]`, which loads the thread's innermost
    // ContinuationEntry. No routine before it in its blob has that instruction.
    LOAD_ENTRY = 0xa78b49,
    LOAD_ENTRY_SIZE = 3,
    // A ContinuationEntry is the top of enterSpecial's frame. Its first word is for other
    // processors.
    ENTRY_PARENT = WORD,
    ENTRY_CONTINUATION = 2 * WORD,
    SLOT_LOCALS = -7,
    MARK_FORWARDED = 3,
    MOST_LINKS = 64, // between nested continuations, or empty chunks
};

bool continuation_owns(const struct walker *walker, const struct blob *blob) {
    return walker->vm->continuations.knows_continuation && !blob->is_nmethod &&
           code_cache_name_holds(blob, "ontinuat");
}

static uintptr_t find_barrier(const struct walker *walker, const struct blob *blob) {
    _Atomic uintptr_t *barrier = &walker->vm->continuations.return_barrier;
    for (uintptr_t at = blob->code; !*barrier && at < blob->end; at++)
        if ((guard_word(at) & 0xffffff) == LOAD_ENTRY)
            *barrier = at;
    return *barrier;
}

bool continuation_is_barrier(const struct walker *walker, const struct blob *blob, uintptr_t pc) {
    return continuation_owns(walker, blob) && pc == find_barrier(walker, blob);
}

bool continuation_hides_frames(const struct walker *walker, uintptr_t method, uintptr_t pc) {
    const struct continuation_layout *known = &walker->vm->continuations;
    struct blob blob;
    return known->knows_continuation && method != known->enter &&
           code_cache_find_blob(&walker->code, walker->layout, pc, &blob) && blob.is_nmethod &&
           guard_word(blob.address + walker->layout->nmethod_method) == known->enter_special;
}

// The entry of the continuation that the frame at `sp` runs in, or 0.
static uintptr_t find_entry(const struct walker *walker, uintptr_t barrier, uintptr_t sp) {
    int32_t offset = (int32_t)guard_word(barrier + LOAD_ENTRY_SIZE);
    uintptr_t entry = barrier && walker->thread ? guard_word(walker->thread + offset) : 0;
    for (int links = 0; entry && entry < sp; links++)
        entry = links < MOST_LINKS ? guard_word(entry + ENTRY_PARENT) : 0;
    return entry;
}

static enum walker_status go_to_entry(struct walker *walker, struct registers *registers,
                                      enum walker_status status) {
    const struct layout *layout = walker->layout;
    uintptr_t nmethod = guard_word(walker->vm->continuations.enter_special + layout->method_code);
    struct blob blob;
    walker->frozen.chunk = 0;
    if (!nmethod)
        return WALKER_BAD_FRAME;
    code_cache_read_blob(layout, nmethod, &blob);
    // It has no debug data, so any address in it will do.
    registers_return_to(registers, blob.code + 1, walker->frozen.entry, 0);
    walker->is_settled = true;
    walker->anchor = 0;
    return status;
}

// Returns false if a collector is moving the object, so that its fields may be out of date.
static bool settle_object(const struct continuation_layout *known, uintptr_t *object) {
    uintptr_t mark = *object ? guard_word(*object) : 0;
    if ((mark & MARK_FORWARDED) != MARK_FORWARDED)
        return true;
    *object = mark & ~(uintptr_t)MARK_FORWARDED;
    return known->objects_move_concurrently && *object;
}

static bool read_reference(const struct walker *walker, uintptr_t field, uintptr_t *object) {
    const struct continuation_layout *known = &walker->vm->continuations;
    const struct layout *layout = walker->layout;
    *object = known->has_narrow_references ? guard_small(field, 4) : guard_word(field);
    if (*object && known->has_narrow_references)
        *object =
            guard_word(layout->narrow_base) + (*object << (guard_int(layout->narrow_shift) & 63));
    return settle_object(known, object);
}

// Makes `registers` those of the frozen frame whose return address is just below `sp`. The frame
// pointer of an interpreted one is kept as a distance.
static void stand_at(const struct walker *walker, struct registers *registers, uintptr_t sp,
                     uintptr_t unextended_sp) {
    uintptr_t pc = frame_slot(sp, -1);
    bool is_interpreted = code_cache_is_interpreter(&walker->code, pc);
    uintptr_t link = sp - 2 * (uintptr_t)WORD;
    registers_return_to(registers, pc, is_interpreted ? sp : unextended_sp,
                        is_interpreted ? link + guard_word(link) * WORD : 0);
}

// Goes to the top frame of the first chunk that has one, from the one that `field` refers to. If
// there is none, `walker->frozen.chunk` is 0.
static bool enter_chunk(struct walker *walker, uintptr_t field, struct registers *registers) {
    const struct continuation_layout *known = &walker->vm->continuations;
    for (int links = 0; links < MOST_LINKS; links++) {
        uintptr_t chunk;
        if (!read_reference(walker, field, &chunk))
            return false;
        walker->frozen.chunk = chunk;
        if (!chunk)
            return true;
        int64_t size = guard_int(chunk + known->size);
        int64_t sp = guard_int(chunk + known->sp);
        int64_t bottom = known->bottom ? guard_int(chunk + known->bottom)
                                       : size - guard_int(chunk + known->argument_words);
        if (sp < 2 || sp > size || bottom > size)
            return false;
        if (sp < bottom) {
            uintptr_t top = chunk + known->stack + (uintptr_t)sp * WORD;
            walker->frozen.end = chunk + known->stack + (uintptr_t)bottom * WORD;
            stand_at(walker, registers, top, top);
            return true;
        }
        field = chunk + known->parent;
    }
    return false;
}

// While frames are being frozen they are both on the stack and, in part, in a chunk. Since 24 that
// also happens without a yield, when the thread waits for a monitor.
static bool is_freezing(const struct walker *walker, const struct registers *top_frozen) {
    uintptr_t anchor = walker->thread + walker->layout->thread_anchor;
    uintptr_t sp = guard_word(anchor + walker->layout->anchor_sp);
    uintptr_t pc = guard_word(anchor + walker->layout->anchor_pc);
    return walker->frozen.has_met_yield || sp == walker->frozen.entry ||
           (sp && (pc ? pc : frame_slot(sp, -1)) == registers_pc(top_frozen));
}

enum walker_status continuation_step_stub(struct walker *walker, const struct blob *blob,
                                          struct registers *registers) {
    const struct continuation_layout *known = &walker->vm->continuations;
    uintptr_t pc = registers_pc(registers);
    uintptr_t barrier = find_barrier(walker, blob);
    uintptr_t entry = find_entry(walker, barrier, registers_sp(registers));
    if (!entry)
        return WALKER_BAD_FRAME;
    walker->frozen.entry = entry;
    if (pc != barrier || registers->interrupted) {
        // The first routine mounts the thread, which is the carrier's work.
        frames_add_stub(walker, blob, registers_site(registers));
        return go_to_entry(walker, registers,
                           pc < barrier ? WALKER_STEPPED : WALKER_SKIPPED_FROZEN);
    }
    uintptr_t continuation = guard_word(entry + ENTRY_CONTINUATION);
    if (known->knows_chunk && continuation && settle_object(known, &continuation) &&
        enter_chunk(walker, continuation + known->tail, registers) && walker->frozen.chunk &&
        !is_freezing(walker, registers))
        return WALKER_STEPPED;
    return go_to_entry(walker, registers, WALKER_SKIPPED_FROZEN);
}

// Each of these adds the frame and returns its Method *, or 0. At the chunk's last frame they leave
// `registers` alone.

static uintptr_t pass_interpreted(struct walker *walker, struct registers *registers) {
    uintptr_t fp = registers_fp(registers);
    if (fp <= registers_sp(registers) || fp > walker->frozen.end)
        return 0;
    const struct method_view *view = frames_view_method(walker, frame_slot(fp, SLOT_METHOD));
    if (!view)
        return 0;
    uintptr_t bci = frame_slot(fp, walker->layout->interpreter_bcp_slot) - view->code;
    if (bci >= view->code_size)
        return 0;
    frames_add(walker, view->id, (int32_t)bci, TIER_INTERPRETED);
    if (fp + (frame_slot(fp, SLOT_LOCALS) + 1) * WORD < walker->frozen.end)
        stand_at(walker, registers, fp + 2 * (uintptr_t)WORD,
                 fp + frame_slot(fp, SLOT_SENDER_SP) * WORD);
    return view->method;
}

static uintptr_t pass_compiled(struct walker *walker, struct registers *registers) {
    const struct layout *layout = walker->layout;
    uintptr_t pc = registers_pc(registers);
    uintptr_t sp = registers_sp(registers);
    struct blob blob;
    if (!code_cache_find_blob(&walker->code, layout, pc, &blob) || !blob.is_nmethod ||
        blob.frame_size == 0)
        return 0;
    struct scope_lookup found =
        nmethod_find_scope(layout, &blob, nmethod_original_pc(layout, &blob, pc, sp));
    if (!found.is_exact || !frames_add_compiled(walker, &blob, found.scope))
        return 0;
    uintptr_t end = sp + blob.frame_size;
    if (end + 2 * (uintptr_t)WORD < walker->frozen.end)
        stand_at(walker, registers, end, end);
    return guard_word(blob.address + layout->nmethod_method);
}

enum walker_status continuation_step_frozen(struct walker *walker, struct registers *registers) {
    const struct continuation_layout *known = &walker->vm->continuations;
    uintptr_t sp = registers_sp(registers);
    uintptr_t method = code_cache_is_interpreter(&walker->code, registers_pc(registers))
                           ? pass_interpreted(walker, registers)
                           : pass_compiled(walker, registers);
    bool is_sound = method && registers_sp(registers) >= sp;
    if (is_sound && registers_sp(registers) == sp)
        is_sound = enter_chunk(walker, walker->frozen.chunk + known->parent, registers);
    if (is_sound && walker->frozen.chunk)
        return WALKER_STEPPED;
    // Every continuation starts in this method.
    return go_to_entry(walker, registers,
                       is_sound && method == known->enter ? WALKER_STEPPED : WALKER_SKIPPED_FROZEN);
}
