// JFR, a chunk at a time: ours, the JDK's and async-profiler's.
#include "agent/formats/read/reader.h"

#include <inttypes.h>

#include "agent/formats/read/jfr_events.h"
#include "agent/profile/merge.h"

// Beside our chunks, the events of others are `jdk:cpu` and so on, so that no time counts twice.
static void join_foreign(struct profile *profile, struct profile *foreign) {
    VEC_EACH (event, &foreign->events) {
        AUTO_BUFFER struct buffer name = {0};
        buffer_printf(&name, "jdk:%s", profile_text(foreign, event->name));
        event->name = profile_add_text(foreign, buffer_text(&name));
    }
    merge_add(profile, foreign, &(struct merge_options){.follows_clock = true});
}

bool read_jfr(struct profile *profile, struct input *input, struct error *error) {
    AUTO_PROFILE struct profile foreign = {.keeps_timeline = profile->keeps_timeline};
    AUTO_JFR_FILE struct jfr_file file = {input};
    struct jfr_events ours = {.names.profile = profile};
    struct jfr_events others = {.names.profile = &foreign};
    bool is_read = true;
    while (is_read && jfr_file_next(&file)) {
        bool is_ours = jfr_events_origin(&file.chunk) == ORIGIN_STRADDLE;
        is_read = jfr_events_read(is_ours ? &ours : &others, &file.chunk, error);
    }
    jfr_events_finish(&ours);
    jfr_events_finish(&others);
    if (!is_read || !read_check_memory(&foreign, error))
        return false;
    if (!ours.has_begun) {
        profile_deinit(profile);
        *profile = foreign;
        foreign = (struct profile){0};
    } else if (others.has_begun) {
        join_foreign(profile, &foreign);
    }
    if (file.is_torn) {
        AUTO_BUFFER struct buffer note = {0};
        buffer_printf(&note,
                      "the file is torn, so only its whole part is read: %" PRIu64 " of %" PRIu64
                      " bytes; `straddle repair` makes other tools open it",
                      file.kept_bytes, file.kept_bytes + file.lost_bytes);
        profile_add_note(profile, buffer_text(&note));
    }
    return true;
}
