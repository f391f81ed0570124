#include "native/symbols/helper_link.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

#include "native/base/clock.h"

enum {
    REPLY_LIMIT = 1 << 26
};

enum helper_link_status helper_link_send(int socket, const struct helper_request *request,
                                         size_t size, int fd) {
    _Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof fd)] = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)request, size}, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = control;
        message.msg_controllen = sizeof control;
        struct cmsghdr *header = CMSG_FIRSTHDR(&message);
        *header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(header), &fd, sizeof fd);
    }
    if (sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0)
        return HELPER_LINK_DONE;
    return errno == EAGAIN || errno == EINTR ? HELPER_LINK_AGAIN : HELPER_LINK_BROKEN;
}

bool helper_link_has_room(int socket) {
    return poll(&(struct pollfd){socket, POLLOUT}, 1, 0) > 0;
}

enum helper_link_status helper_link_receive(int socket, struct buffer *reply) {
    char packet[HELPER_PACKET_LIMIT];
    for (;;) {
        ssize_t size = recv(socket, packet, sizeof packet, MSG_DONTWAIT);
        // A peer that left requests unread causes one error, ahead of what it sent.
        if (size < 0 && errno == ECONNRESET)
            continue;
        if (size < 0 && (errno == EAGAIN || errno == EINTR))
            return HELPER_LINK_AGAIN;
        bool is_part = size > 0 && (packet[0] == HELPER_PART || packet[0] == HELPER_LAST_PART) &&
                       reply->size < REPLY_LIMIT && !reply->failed;
        if (!is_part)
            buffer_deinit(reply);
        if (is_part || (size > 0 && packet[0] == HELPER_LAST_WORDS))
            buffer_add(reply, packet + 1, (size_t)size - 1);
        if (!is_part)
            return HELPER_LINK_BROKEN;
        if (packet[0] == HELPER_LAST_PART)
            return HELPER_LINK_DONE;
    }
}

void helper_link_wait(int socket, int64_t timeout_ns) {
    struct timespec timeout = clock_timespec(timeout_ns);
    ppoll(&(struct pollfd){socket, POLLIN}, 1, &timeout, NULL);
}

static uint32_t next_word(struct helper_reply *reply) {
    return (uint32_t)cursor_unsigned(&reply->cursor, sizeof(uint32_t));
}

static const char *next_string(struct helper_reply *reply) {
    uint32_t offset = next_word(reply);
    reply->cursor.failed |= offset >= reply->text_size;
    return reply->cursor.failed ? "" : reply->text + offset;
}

void helper_reply_init(struct helper_reply *reply, const void *data, size_t size) {
    *reply = (struct helper_reply){.cursor = cursor_of(data, size)};
    size_t text_size = next_word(reply);
    reply->text = text_size ? (const char *)cursor_take(&reply->cursor, text_size) : NULL;
    if (reply->text && reply->text[text_size - 1] == '\0')
        reply->text_size = text_size;
    reply->problem = next_string(reply);
}

void helper_reply_deinit(struct helper_reply *reply) {
    VEC_DEINIT(&reply->frames);
}

void helper_reply_next(struct helper_reply *reply) {
    reply->frames.count = 0;
    for (uint32_t left = next_word(reply); left > 0 && !reply->cursor.failed; left--) {
        struct source_frame frame;
        frame.name = next_string(reply);
        frame.file = next_string(reply);
        frame.line = next_word(reply);
        frame.is_mangled = next_word(reply);
        reply->cursor.failed |= !VEC_PUSH(&reply->frames, frame);
    }
    if (reply->cursor.failed)
        reply->frames.count = 0;
}
