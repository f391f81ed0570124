#include "agent/samples/shared.h"

#include <errno.h>
#include <string.h>

union descriptor_room {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

socklen_t shared_address(struct sockaddr_un *address, const char *name, size_t size) {
    *address = (struct sockaddr_un){.sun_family = AF_UNIX};
    size = MIN(size, sizeof address->sun_path - 1);
    memcpy(address->sun_path + 1, name, size);
    return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + size);
}

ssize_t shared_send(int socket, const void *data, size_t size, int fd) {
    union descriptor_room room = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){(void *)data, size}, .msg_iovlen = 1};
    if (fd >= 0) {
        message.msg_control = &room;
        message.msg_controllen = sizeof room;
        room.header = (struct cmsghdr){CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS};
        memcpy(CMSG_DATA(&room.header), &fd, sizeof fd);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL));
}

ssize_t shared_receive(int socket, void *data, size_t size, int *fd) {
    union descriptor_room room = {0};
    struct msghdr message = {.msg_iov = &(struct iovec){data, size},
                             .msg_iovlen = 1,
                             .msg_control = &room,
                             .msg_controllen = CMSG_LEN(sizeof *fd)};
    ssize_t received = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    *fd = -1;
    if (received >= 0 && message.msg_controllen > 0 && room.header.cmsg_type == SCM_RIGHTS &&
        room.header.cmsg_len == CMSG_LEN(sizeof *fd))
        memcpy(fd, CMSG_DATA(&room.header), sizeof *fd);
    return received;
}
