// Signal context.
#include "agent/samples/java_frame.h"

uint32_t method_record_line(const struct method_record *record, int32_t bci) {
    const struct method_line *best = NULL;
    for (const struct method_line *entry = record->lines;
         entry < record->lines + record->line_count; entry++) {
        if (entry->bci == bci)
            return entry->line;
        if (entry->bci < bci && (!best || entry->bci >= best->bci))
            best = entry;
    }
    return best ? best->line : 0;
}
