// What the endpoint answers. No route writes a file or changes an option.
#pragma once

#include "agent/http/request.h"
#include "native/base/buffer.h"

struct http_exchange {
    struct http_request request;
    const char *body;
    int fd; // only to see whether the client has gone

    int status;
    const char *type;
    struct buffer reply;
};

// It may take as long as the request asks to record.
void http_route(struct http_exchange *exchange);

// Sets a plain text as the reply.
void http_refuse(struct http_exchange *exchange, int status, const char *message);
