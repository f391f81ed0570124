#include "agent/cli/table.h"

#include <string.h>
#include <sys/ioctl.h>

#include "agent/formats/format.h"
#include "agent/options/option_value.h"

enum {
    DEFAULT_LIMIT = 30,
    SHORTEST_NAME = 30
};

bool table_parse(struct table_options *options, const struct table_flags *given, bool has_files,
                 struct error *error) {
    int64_t limit = given->json ? 0 : DEFAULT_LIMIT;
    int sort = 0;
    struct error cause;
    if (given->limit && !option_value_integer(given->limit, 0, INT32_MAX, &limit, &cause))
        return error_set(error, "bad value in --limit %.100s: %.500s", given->limit, cause.message);
    if (given->sort && !option_value_choice(given->sort, "self|total", &sort, &cause))
        return error_set(error, "bad value in --sort %.100s: %.500s", given->sort, cause.message);
    struct winsize size = {0};
    if (has_files || ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) != 0)
        size.ws_col = 0;
    *options = (struct table_options){given->json, limit ? (size_t)limit : SIZE_MAX, sort == 1,
                                      size.ws_col};
    return true;
}

static size_t letter_start(const char *text, size_t at) {
    while ((text[at] & 0xc0) == 0x80)
        at++;
    return at;
}

void table_end_line(struct buffer *out, size_t start, const char *name,
                    const struct table_options *options) {
    size_t room = MAX(options->columns, out->size - start + SHORTEST_NAME) - (out->size - start);
    size_t size = strlen(name);
    AUTO_FREE char *head =
        options->columns && size > room ? strndup(name, letter_start(name, room / 3)) : NULL;
    if (head) {
        format_add_on_one_line(out, head, false);
        buffer_add_text(out, "...");
        name += letter_start(name, size - (room - strlen(head) - 3));
    }
    format_add_line(out, name);
}
