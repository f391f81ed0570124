#include "agent/recorder/follow/uplink.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "native/base/pages.h"

// Copied at the start, since the host may change its environment.
static struct {
    struct sockaddr_un address;
    socklen_t address_size;
    char token[SHARED_TOKEN_SIZE];
    atomic_bool is_dead; // so that a command that has stopped holds the host up only once
} uplink;

// Not on the heap, since they are also sent as a process forks or exits.
static void release_message(struct shared_message **message) {
    pages_release(*message, sizeof **message);
}

static struct shared_message *new_message(enum shared_kind kind) {
    struct shared_message *message = pages_reserve(sizeof *message);
    if (message) {
        message->version = SHARED_VERSION;
        message->kind = kind;
        memcpy(message->token, uplink.token, sizeof uplink.token);
    }
    return message;
}

static uint32_t exchange(const struct shared_message *message, size_t text_size, int fd,
                         int *received_fd) {
    const struct timeval patience = {10};
    uint32_t reply = 0;
    int unwanted = -1;
    AUTO_CLOSE int peer =
        message && !uplink.is_dead ? socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0) : -1;
    if (peer < 0)
        return 0;
    setsockopt(peer, SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    uplink.is_dead =
        TEMP_FAILURE_RETRY(
            connect(peer, (const struct sockaddr *)&uplink.address, uplink.address_size)) != 0 ||
        shared_send(peer, message, offsetof(struct shared_message, text) + text_size, fd) < 0 ||
        shared_receive(peer, &reply, sizeof reply, received_fd ? received_fd : &unwanted) !=
            sizeof reply;
    cleanup_close(&unwanted);
    return reply;
}

struct shared *uplink_connect(void) {
    const char *setting = secure_getenv(SHARED_ENVIRONMENT);
    const char *token = setting ? strchr(setting, ' ') : NULL;
    if (!token)
        return NULL;
    uplink.address_size = shared_address(&uplink.address, setting, (size_t)(token - setting));
    snprintf(uplink.token, sizeof uplink.token, "%s", token + 1);
    CLEANUP(release_message) struct shared_message *message = new_message(SHARED_HELLO);
    AUTO_CLOSE int fd = -1;
    struct stat status;
    if (!exchange(message, 1, -1, &fd) || fstat(fd, &status) != 0)
        return NULL;
    void *block = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE,
                       MAP_SHARED | MAP_NORESERVE, fd, 0);
    if (block == MAP_FAILED)
        return NULL;
    madvise(block, (size_t)status.st_size, MADV_DONTDUMP); // a core dump would touch every page
    return block;
}

uint32_t uplink_send_image(const struct image *image, uint64_t identity) {
    CLEANUP(release_message) struct shared_message *message = new_message(SHARED_IMAGE);
    if (!message)
        return 0;
    message->identity = identity;
    message->layout = image->layout;
    message->build_id = image->build_id;
    snprintf(message->text, sizeof message->text, "%s", image->path);
    AUTO_CLOSE int fd = open(image->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return exchange(message, strlen(message->text) + 1, fd, NULL);
}

void uplink_send_note(enum log_level level, const char *text) {
    CLEANUP(release_message) struct shared_message *message = new_message(SHARED_NOTE);
    if (!message)
        return;
    message->identity = level;
    snprintf(message->text, sizeof message->text, "%s", text);
    exchange(message, strlen(message->text) + 1, -1, NULL);
}

void uplink_send_news(struct profile *profile, size_t *notes_sent) {
    for (; *notes_sent < profile->notes.count; ++*notes_sent)
        uplink_send_note(LOG_WARN, profile_text(profile, profile->notes.items[*notes_sent]));
    CLEANUP(release_message)
    struct shared_message *message =
        profile->counters.list.count ? new_message(SHARED_COUNTERS) : NULL;
    size_t size = 0;
    VEC_EACH (counter, &profile->counters.list) {
        if (!message || counter->value == 0)
            continue;
        size += (size_t)sprintf(message->text + size, "%.256s%c%.4096s%c%.256s%c%" PRId64,
                                profile_text(profile, counter->group), 0,
                                profile_text(profile, counter->subject), 0,
                                profile_text(profile, counter->name), 0, counter->value) +
                1;
        counter->value = 0;
        if (size > sizeof message->text - 8192) {
            exchange(message, size, -1, NULL);
            size = 0;
        }
    }
    if (size > 0)
        exchange(message, size, -1, NULL);
}
