// The reader of our pages. What it accepts must survive being written and read again.
#include "agent/formats/read/html.h"

#include "agent/formats/html.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_PROFILE struct profile profile = {0};
    struct error error;
    if (!read_html(&profile, (const char *)data, size, &error))
        return 0;
    AUTO_BUFFER struct buffer page = {0};
    AUTO_PROFILE struct profile again = {0};
    if (!html_render(&page, &profile, &(struct format_options){0}) ||
        !read_html(&again, page.data, page.size, &error))
        abort();
    return 0;
}
