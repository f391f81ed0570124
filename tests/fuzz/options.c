// The agent's options.
#include <string.h>

#include "agent/options/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = strndup((const char *)data, size);
    AUTO_OPTIONS struct options options;
    struct error error = {""};
    if (options_parse(&options, text, &error) ? options.events.count == 0 : !error.message[0])
        abort();
    return 0;
}
