#include "agent/http/request.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

struct text {
    const char *data;
    size_t size;
};

// Takes what comes before `separator`, or all.
static struct text take_until(struct text *rest, char separator) {
    const char *end = memchr(rest->data, separator, rest->size);
    struct text taken = {rest->data, end ? (size_t)(end - rest->data) : rest->size};
    size_t used = taken.size + (end != NULL);
    *rest = (struct text){rest->data + used, rest->size - used};
    return taken;
}

static struct text trimmed(struct text text) {
    for (; text.size > 0 && (text.data[0] == ' ' || text.data[0] == '\t'); text.size--)
        text.data++;
    while (text.size > 0 && isspace((unsigned char)text.data[text.size - 1]))
        text.size--;
    return text;
}

static bool is(struct text text, const char *word) {
    return text.size == strlen(word) && strncasecmp(text.data, word, text.size) == 0;
}

static bool copy(char *to, size_t room, struct text text) {
    if (text.size >= room || memchr(text.data, '\0', text.size))
        return false;
    memcpy(to, text.data, text.size);
    to[text.size] = '\0';
    return true;
}

static int parse_first_line(struct http_request *request, struct text line) {
    struct text method = take_until(&line, ' ');
    struct text target = take_until(&line, ' ');
    if (!is(line, "HTTP/1.1") && !is(line, "HTTP/1.0"))
        return 400;
    if (!is(method, "GET") && !is(method, "HEAD") && !is(method, "POST"))
        return 405;
    request->method = is(method, "GET") ? HTTP_GET : is(method, "HEAD") ? HTTP_HEAD : HTTP_POST;
    if (!copy(request->target, sizeof request->target, target))
        return 414;
    return request->target[0] == '/' ? HTTP_OK : 400;
}

static int parse_length(struct http_request *request, struct text value) {
    if (request->body_size > 0 || value.size == 0)
        return 400;
    for (size_t i = 0; i < value.size; i++) {
        if (!isdigit((unsigned char)value.data[i]))
            return 400;
        request->body_size = request->body_size * 10 + (size_t)(value.data[i] - '0');
        if (request->body_size > HTTP_BODY_LIMIT)
            return 413;
    }
    return HTTP_OK;
}

static int parse_field(struct http_request *request, struct text line) {
    if (!memchr(line.data, ':', line.size))
        return 400;
    struct text name = take_until(&line, ':');
    struct text value = trimmed(line);
    if (is(name, "Host")) {
        bool is_bracketed = value.size > 0 && value.data[0] == '[';
        if (is_bracketed)
            take_until(&value, '[');
        bool is_first = !request->host[0];
        return is_first && copy(request->host, sizeof request->host,
                                take_until(&value, is_bracketed ? ']' : ':'))
                   ? HTTP_OK
                   : 400;
    }
    if (is(name, "Content-Length"))
        return parse_length(request, value);
    if (is(name, "Transfer-Encoding"))
        return 411;
    request->expects_continue |= is(name, "Expect");
    request->is_cross_site |=
        is(name, "Sec-Fetch-Site") && !is(value, "same-origin") && !is(value, "none");
    if (is(name, "Authorization") && is(take_until(&value, ' '), "Bearer"))
        return copy(request->token, sizeof request->token, trimmed(value)) ? HTTP_OK : 400;
    return HTTP_OK;
}

int http_request_parse(struct http_request *request, const char *data, size_t size) {
    *request = (struct http_request){0};
    struct text rest = {data, MIN(size, (size_t)HTTP_HEAD_LIMIT)};
    for (bool is_first = true; size > 0 && memchr(rest.data, '\n', rest.size); is_first = false) {
        struct text line = trimmed(take_until(&rest, '\n'));
        if (line.size == 0 && !is_first) {
            request->head_size = (size_t)(rest.data - data);
            return size - request->head_size < request->body_size ? HTTP_INCOMPLETE : HTTP_OK;
        }
        int status = is_first ? parse_first_line(request, line) : parse_field(request, line);
        if (status != HTTP_OK)
            return status;
    }
    return size >= HTTP_HEAD_LIMIT ? 431 : HTTP_INCOMPLETE;
}

bool http_request_parameter(const struct http_request *request, const char *name, char *value,
                            size_t size) {
    for (const char *at = request->target; (at = strpbrk(at, "?&"));) {
        at++;
        if (strncmp(at, name, strlen(name)) != 0 || at[strlen(name)] != '=')
            continue;
        at += strlen(name) + 1;
        // google-pprof appends a path of its own to the URL that it was given.
        return copy(value, size, (struct text){at, MIN(strcspn(at, "&/?"), size - 1)});
    }
    return false;
}
