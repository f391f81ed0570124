#include "agent/recorder/outputs.h"

#include <string.h>

bool outputs_init(struct outputs *outputs, const struct options *options, unsigned number,
                  struct error *error) {
    outputs->count = 0;
    if (options->file_count == 0 && options->format && options->format->render == jfr_render)
        return error_set(error, "JFR needs a file: add file=profile.jfr");
    for (size_t i = 0; i < options->file_count; i++)
        if (!output_init(&outputs->items[outputs->count++], options->files[i], number,
                         i == options->file_count - 1 ? options->format : NULL, error))
            return false;
    return true;
}

void outputs_deinit(struct outputs *outputs) {
    for (; outputs->count > 0; outputs->count--)
        output_deinit(&outputs->items[outputs->count - 1]);
}

struct output *outputs_find(struct outputs *outputs, struct buffer *path) {
    for (size_t i = 0; i < outputs->count; i++)
        if (strcmp(buffer_text(&outputs->items[i].path), buffer_text(path)) == 0)
            return &outputs->items[i];
    return NULL;
}

void outputs_yield(struct outputs *outputs, struct outputs *others) {
    for (size_t i = 0; i < others->count; i++) {
        struct output *same = outputs_find(outputs, &others->items[i].path);
        if (same) {
            output_deinit(same);
            *same = outputs->items[--outputs->count];
        }
    }
}
