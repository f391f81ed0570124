// The endpoint's socket, and who may use it.
#pragma once

#include "agent/http/request.h"
#include "native/base/error.h"

struct http_access {
    char token[256]; // empty for none
    char host[256];  // as it was given
};

// Returns the listening, non-blocking socket; or -1.
int http_listen(const char *address, const char *token, struct http_access *access,
                struct error *error);

// Returns NULL if the request may go on, or else why not.
const char *http_check_access(const struct http_access *access, const struct http_request *request);
