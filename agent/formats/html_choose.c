// Applies `include=` and `exclude=` to the totals of all events, by the rule of view.c.
#include "agent/formats/html_data.h"
#include "agent/profile/plumbing.h"

enum {
    INCLUDED = 1,
    EXCLUDED = 2,
    TRIED = 4
};

struct chooser {
    const struct profile *profile;
    const struct view_options *options;
    uint8_t *verdicts; // by frame
    struct buffer text;
    VEC(uint32_t) frames;
};

// Takes the name that was built in `text`.
static uint8_t judge_text(struct chooser *chooser) {
    const struct view_options *options = chooser->options;
    const char *name = buffer_text(&chooser->text);
    uint8_t verdict = TRIED;
    for (size_t i = 0; i < options->include.count; i++)
        verdict |= view_pattern_matches(options->include.items[i], name) ? INCLUDED : 0;
    for (size_t i = 0; i < options->exclude.count; i++)
        verdict |= view_pattern_matches(options->exclude.items[i], name) ? EXCLUDED : 0;
    chooser->text.size = 0;
    return verdict;
}

static uint8_t judge_frame(struct chooser *chooser, uint32_t id) {
    if (chooser->verdicts[id])
        return chooser->verdicts[id];
    const struct label_style styles[] = {{0}, {.dotted = true}, chooser->options->style};
    for (size_t i = 0; i < ARRAY_LEN(styles); i++) {
        label_add_frame(&chooser->text, chooser->profile, profile_frame(chooser->profile, id),
                        &styles[i]);
        chooser->verdicts[id] |= judge_text(chooser);
    }
    return chooser->verdicts[id];
}

static bool passes(struct chooser *chooser, const struct profile_total *total) {
    const struct profile *profile = chooser->profile;
    const struct view_options *options = chooser->options;
    size_t count = 0;
    for (uint32_t id = total->stack; id; id = profile_stack(profile, id)->parent)
        count++;
    if (!VEC_RESERVE(&chooser->frames, count)) {
        chooser->text.failed = true;
        return false;
    }
    uint32_t *frames = chooser->frames.items;
    size_t at = count;
    for (uint32_t id = total->stack; id; id = profile_stack(profile, id)->parent)
        frames[--at] = profile_stack(profile, id)->frame;
    if (options->java_only)
        count = plumbing_keep_java(profile, frames, count);
    else if (!options->vm_frames)
        count = plumbing_hide(profile, frames, count);

    uint8_t verdict = options->include.count == 0 ? INCLUDED : 0;
    if (options->threads) {
        label_add_thread(&chooser->text, profile, profile_thread(profile, total->thread));
        verdict |= judge_text(chooser);
    }
    for (size_t i = 0; i < count; i++)
        verdict |= judge_frame(chooser, frames[i]);
    return (verdict & (INCLUDED | EXCLUDED)) == INCLUDED;
}

bool *html_choose_totals(const struct profile *profile, const struct view_options *options) {
    bool has_patterns = options->include.count + options->exclude.count > 0;
    AUTO_FREE uint8_t *verdicts = calloc(profile->frames.list.count + 1, 1);
    struct chooser chooser = {profile, options, verdicts};
    bool *chosen = verdicts ? calloc(profile->totals.list.count + 1, sizeof *chosen) : NULL;
    for (uint32_t id = 1; chosen && id <= profile->totals.list.count; id++) {
        const struct profile_total *total = profile_total(profile, id);
        chosen[id] = total->count > 0 && (!has_patterns || passes(&chooser, total));
    }
    if (chooser.text.failed) {
        free(chosen);
        chosen = NULL;
    }
    buffer_deinit(&chooser.text);
    VEC_DEINIT(&chooser.frames);
    return chosen;
}
