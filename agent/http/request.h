// Parses an HTTP/1.x request that has been read so far. It needs only the little that pprof clients
// and browsers send.
#pragma once

#include "native/base/util.h"

enum {
    HTTP_HEAD_LIMIT = 8192,
    HTTP_BODY_LIMIT = 2 << 20
};

enum http_method {
    HTTP_GET,
    HTTP_HEAD,
    HTTP_POST
};

struct http_request {
    enum http_method method;
    char target[1024];
    char host[256];     // without its port; empty if there is none
    char token[256];    // of `Authorization: Bearer`
    bool is_cross_site; // a browser sent it for another site's page
    bool expects_continue;
    size_t head_size; // 0 until the head is whole
    size_t body_size;
};

enum {
    HTTP_INCOMPLETE = 0,
    HTTP_OK = 200
};

// Returns HTTP_INCOMPLETE until the body is whole too; then HTTP_OK, or the status to refuse it
// with.
int http_request_parse(struct http_request *request, const char *data, size_t size);

// Copies out the value of a parameter in the target. Returns false if there is none.
bool http_request_parameter(const struct http_request *request, const char *name, char *value,
                            size_t size);
