#include "agent/http/listener.h"

#include <arpa/inet.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "agent/options/option_value.h"
#include "native/base/log.h"

enum {
    SHORTEST_TOKEN = 8
};

union address {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
};

// Names are not looked up: that would load libraries into the host, and could take long.
static bool parse_host(const char *host, union address *address, bool *is_loopback) {
    *address = (union address){.v4.sin_family = AF_INET};
    if (inet_pton(AF_INET, strcasecmp(host, "localhost") == 0 ? "127.0.0.1" : host,
                  &address->v4.sin_addr) == 1) {
        *is_loopback = ntohl(address->v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET;
        return true;
    }
    *address = (union address){.v6 = {.sin6_family = AF_INET6}};
    bool is_valid = inet_pton(AF_INET6, host, &address->v6.sin6_addr) == 1;
    *is_loopback = is_valid && IN6_IS_ADDR_LOOPBACK(&address->v6.sin6_addr);
    return is_valid;
}

static bool take_token(struct http_access *access, const char *token, bool is_needed,
                       struct error *error) {
    static const char allowed[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_";
    token = token ? token : getenv("STRADDLE_HTTP_TOKEN");
    if (!token || !*token)
        return !is_needed ||
               error_set(
                   error,
                   "%s is not a loopback address, so it needs httptoken= or STRADDLE_HTTP_TOKEN",
                   access->host);
    if (strlen(token) < SHORTEST_TOKEN || strlen(token) >= sizeof access->token ||
        token[strspn(token, allowed)])
        return error_set(error, "the HTTP token must be %d to %zu letters, digits, - or _",
                         SHORTEST_TOKEN, sizeof access->token - 1);
    snprintf(access->token, sizeof access->token, "%s", token);
    return true;
}

static bool parse_address(const char *text, const char *token, struct http_access *access,
                          union address *address, struct error *error) {
    const char *colon = strrchr(text, ':');
    int brackets = colon && text[0] == '[' && colon > text + 1 && colon[-1] == ']';
    *access = (struct http_access){.host = "127.0.0.1"};
    if (colon)
        snprintf(access->host, sizeof access->host, "%.*s", (int)(colon - text) - 2 * brackets,
                 text + brackets);
    int64_t port;
    bool is_loopback;
    if (!option_value_integer(colon ? colon + 1 : text, 0, 65535, &port, error) ||
        !parse_host(access->host, address, &is_loopback))
        return error_set(error,
                         "bad value in http=%.200s: give a port, with localhost or an IP address "
                         "and a colon before it",
                         text);
    address->v4.sin_port = htons((uint16_t)port); // it has the same place in both
    return take_token(access, token, !is_loopback, error);
}

int http_listen(const char *text, const char *token, struct http_access *access,
                struct error *error) {
    union address address = {0};
    if (!parse_address(text, token, access, &address, error))
        return -1;
    bool is_v6 = address.any.sa_family == AF_INET6;
    socklen_t size = is_v6 ? sizeof address.v6 : sizeof address.v4;
    int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) != 0 ||
        bind(fd, &address.any, size) != 0 || listen(fd, 128) != 0 ||
        getsockname(fd, &address.any, &size) != 0) {
        error_set(error, "cannot listen on %s: %s", text, strerror(errno));
        if (fd >= 0)
            close(fd);
        return -1;
    }
    log_write(LOG_INFO, "serving http://%s%s%s:%d/%s", is_v6 ? "[" : "", access->host,
              is_v6 ? "]" : "", ntohs(address.v4.sin_port), access->token[0] ? "TOKEN/" : "");
    return fd;
}

// The time that it takes tells nothing of the token.
static bool is_token(const char *token, const char *given, size_t size) {
    size_t length = strlen(token);
    unsigned difference = size != length;
    for (size_t i = 0; i < size; i++)
        difference |= (unsigned char)(given[i] ^ token[i % length]);
    return difference == 0;
}

const char *http_check_access(const struct http_access *access,
                              const struct http_request *request) {
    const char *first = request->target + 1;
    if (access->token[0])
        return is_token(access->token, request->token, strlen(request->token)) ||
                       is_token(access->token, first, strcspn(first, "/"))
                   ? NULL
                   : "this endpoint needs its token, as the first part of the path or as "
                     "`Authorization: Bearer`";
    // A page from elsewhere can have its name resolve to loopback, but cannot change that name.
    union address address;
    bool is_loopback;
    if (!parse_host(request->host, &address, &is_loopback) || !is_loopback)
        return "the Host header must name localhost or a loopback address";
    return request->is_cross_site ? "requests from other sites' pages are refused" : NULL;
}
