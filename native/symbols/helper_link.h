// The symbolizer's end of the socket to the helper: requests out, and whole replies in. It never
// blocks, but in helper_link_wait.
#pragma once

#include "native/base/buffer.h"
#include "native/base/cursor.h"
#include "native/base/vec.h"
#include "native/symbols/helper_protocol.h"
#include "native/symbols/source_frame.h"

enum helper_link_status {
    HELPER_LINK_DONE,
    HELPER_LINK_AGAIN,
    HELPER_LINK_BROKEN
};

// `fd` is passed along unless it is -1, and stays the caller's.
enum helper_link_status helper_link_send(int socket, const struct helper_request *request,
                                         size_t size, int fd);
bool helper_link_has_room(int socket);

// Adds to `reply` until that is whole. When the link breaks, `reply` holds the helper's last words,
// or nothing.
enum helper_link_status helper_link_receive(int socket, struct buffer *reply);
void helper_link_wait(int socket, int64_t timeout_ns);

// Reads a reply, which must outlive it. `cursor.failed` tells of a malformed one.
struct helper_reply {
    struct cursor cursor;
    const char *text;
    size_t text_size;
    const char *problem;
    VEC(struct source_frame) frames;
};

void helper_reply_init(struct helper_reply *reply, const void *data, size_t size);
void helper_reply_deinit(struct helper_reply *reply);

// Puts the next offset's frames into `frames`; none if they are malformed or memory runs out.
void helper_reply_next(struct helper_reply *reply);
