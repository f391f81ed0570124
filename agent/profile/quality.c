#include "agent/profile/quality.h"

static uint32_t first_marker(const struct profile *profile, uint32_t stack) {
    for (; stack; stack = profile_stack(profile, stack)->parent) {
        const struct profile_frame *frame =
            profile_frame(profile, profile_stack(profile, stack)->frame);
        if (frame->kind == FRAME_MARKER)
            return profile_function(profile, frame->function)->name;
    }
    return 0;
}

static bool count_reason(struct quality *quality, uint32_t marker, uint64_t count) {
    VEC_EACH (reason, &quality->reasons) {
        if (reason->marker == marker) {
            reason->count += count;
            return true;
        }
    }
    return VEC_PUSH(&quality->reasons, (struct quality_reason){marker, count});
}

static int compare_reasons(const void *left, const void *right) {
    const struct quality_reason *a = left;
    const struct quality_reason *b = right;
    return (a->count < b->count) - (a->count > b->count);
}

bool quality_init(struct quality *quality, const struct profile *profile, uint32_t event) {
    *quality = (struct quality){0};
    VEC_EACH (total, &profile->totals.list) {
        if (total->count <= 0 || (event && total->event != event))
            continue;
        uint32_t marker = first_marker(profile, total->stack);
        quality->total += total->count;
        if (!marker)
            quality->whole += total->count;
        else if (!count_reason(quality, marker, total->count))
            return false;
    }
    if (quality->reasons.count > 0)
        qsort(quality->reasons.items, quality->reasons.count, sizeof(struct quality_reason),
              compare_reasons);
    return true;
}

void quality_deinit(struct quality *quality) {
    VEC_DEINIT(&quality->reasons);
}
