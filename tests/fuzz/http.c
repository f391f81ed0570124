// The HTTP parser, and the checks of what it gives.
#include <string.h>

#include "agent/http/listener.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    struct http_request request;
    char value[16];
    if (http_request_parse(&request, (const char *)data, size) != HTTP_OK)
        return 0;
    if (request.head_size + request.body_size > size || request.target[0] != '/')
        abort();
    http_request_parameter(&request, "seconds", value, sizeof value);
    http_check_access(&(struct http_access){0}, &request);
    http_check_access(&(struct http_access){.token = "a-token-of-ours"}, &request);
    return 0;
}
