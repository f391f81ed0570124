#include "agent/recorder/claim.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>

static bool is_same_file(const struct stat *a, const struct stat *b) {
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

// A file system without locks lets everyone in.
static bool lock(int fd) {
    return flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK;
}

void claim_init(struct claim *claim, int fd) {
    lock(fd);
    *claim = (struct claim){.is_held = true, .fd = fd};
    fstat(fd, &claim->identity);
}

// Sets errno to EWOULDBLOCK if another process has it.
static bool try_path(struct claim *claim, const char *path) {
    int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0666);
    if (fd < 0)
        return false;
    // Its holder may have replaced it since we opened it, and let go of this one.
    struct stat opened;
    struct stat named;
    if (lock(fd) && fstat(fd, &opened) == 0 && stat(path, &named) == 0 &&
        is_same_file(&opened, &named)) {
        claim_init(claim, fd);
        return true;
    }
    close(fd);
    errno = EWOULDBLOCK;
    return false;
}

bool claim_take(struct claim *claim, struct buffer *path) {
    AUTO_FREE char *wanted = strdup(buffer_text(path));
    if (!wanted)
        return false;
    const char *name = strrchr(wanted, '/') + 1;
    const char *extension = strrchr(name, '.');
    const char *inner = extension && strcmp(extension, ".gz") == 0
                            ? memrchr(name, '.', (size_t)(extension - name))
                            : NULL;
    extension = inner ? inner : extension ? extension : name + strlen(name);
    // Processes in different containers can have the same pid too.
    for (int attempt = 1; !try_path(claim, buffer_text(path)); attempt++) {
        if (errno != EWOULDBLOCK || attempt > 1000)
            return false;
        path->size = 0;
        buffer_printf(path, "%.*s-%d", (int)(extension - wanted), wanted, getpid());
        if (attempt > 1)
            buffer_printf(path, "-%d", attempt);
        buffer_add_text(path, extension);
    }
    return true;
}

bool claim_is_intact(const struct claim *claim) {
    struct stat status;
    errno = EBADF;
    return claim->is_held && fstat(claim->fd, &status) == 0 &&
           is_same_file(&status, &claim->identity);
}

void claim_release(struct claim *claim) {
    if (claim_is_intact(claim)) {
        flock(claim->fd, LOCK_UN); // a forked child may have the descriptor too
        close(claim->fd);
    }
    claim->is_held = false;
}
