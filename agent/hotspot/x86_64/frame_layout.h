// Where HotSpot keeps things in its frames on x86-64, JDK 8 to 25. Safe in signal context.
#pragma once

#include "agent/hotspot/frames.h"

enum {
    WORD = sizeof(uintptr_t),
    // Words from the frame pointer. The bcp's slot depends on the version; see the layout.
    SLOT_RETURN_ADDRESS = 1,
    SLOT_SAVED_FP = 0,
    SLOT_SENDER_SP = -1, // interpreted frames only
    SLOT_METHOD = -3,
    // The interpreter's registers: the bcp, and between frames the sender's sp.
    REGISTER_BCP = REGISTER_R13,
    REGISTER_SENDER_SP = REGISTER_R13,
};

static inline uintptr_t frame_slot(uintptr_t fp, intptr_t slot) {
    return guard_word(fp + (uintptr_t)(slot * WORD));
}

// The lowest address of an interpreted frame's fixed part.
static inline uintptr_t frame_fixed_end(const struct layout *layout, uintptr_t fp) {
    return fp + (uintptr_t)((layout->interpreter_bcp_slot - 1) * WORD);
}

// Steps out of a frame that starts with `push rbp; mov rbp, rsp`.
static inline void frame_leave_by_fp(struct registers *registers) {
    uintptr_t fp = registers_fp(registers);
    registers_return_to(registers, frame_slot(fp, SLOT_RETURN_ADDRESS), fp + 2 * (uintptr_t)WORD,
                        frame_slot(fp, SLOT_SAVED_FP));
}

// Steps out of a frame that ends at `end`. Compiled code saves rbp there, even where it is no frame
// pointer.
static inline void frame_leave_at(struct registers *registers, uintptr_t end) {
    registers_return_to(registers, frame_slot(end, -1), end, frame_slot(end, -2));
}

// The method of the interpreted frame at the registers' fp, and its bci; NULL if there is no such
// frame.
static inline const struct method_view *
frame_read_interpreted(struct walker *walker, const struct registers *registers, int32_t *bci) {
    uintptr_t fp = registers_fp(registers);
    if (fp % WORD != 0 || fp <= registers_sp(registers) || frame_slot(fp, SLOT_SENDER_SP) <= fp)
        return NULL;
    const struct method_view *view = frames_view_method(walker, frame_slot(fp, SLOT_METHOD));
    *bci = -1;
    if (!view || view->code_size == 0)
        return view;
    // The slot is only brought up to date before calls. During a collection JDK 8 keeps a bci
    // there.
    uintptr_t bcp = frame_slot(fp, walker->layout->interpreter_bcp_slot);
    uintptr_t offset = bcp < view->code_size ? bcp : bcp - view->code;
    if (offset >= view->code_size)
        return NULL;
    uintptr_t live_offset = registers_get(registers, REGISTER_BCP) - view->code;
    *bci =
        (int32_t)(registers->interrupted && live_offset < view->code_size ? live_offset : offset);
    return view;
}
