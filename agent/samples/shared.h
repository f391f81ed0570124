// What `straddle run` shares with the processes that it follows: one block of memory, and a socket.
//
// Samples go into the block, so they are the command's even if their process ends without warning.
// The socket hands out the block, and takes what is rare or needs a descriptor.
#pragma once

#include <sys/socket.h>
#include <sys/un.h>

#include "agent/samples/store.h"
#include "native/events/thread_table.h"
#include "native/modules/image.h"

// The socket's abstract name, a space, and the token that each message must carry.
#define SHARED_ENVIRONMENT "STRADDLE_RUN"

enum {
    SHARED_VERSION = 1,
    SHARED_THREAD_LIMIT = 1 << 18,
    SHARED_METHODS_SIZE = 64 << 20,
    SHARED_LOCKS_SIZE = 2 << 20,
    SHARED_TOKEN_SIZE = 33,
    SHARED_TEXT_SIZE = 32 << 10,
};

// Its process may change the names at any time, so a reader must end the texts itself.
struct shared_thread {
    pid_t pid;
    atomic_bool has_ended;
    struct thread_names names;
};

// A zeroed block has nothing. The method table and the store follow it.
struct shared {
    uint64_t size;
    char options[8192];
    atomic_bool has_ended; // nobody collects any more
    _Atomic uint32_t process_count;
    _Atomic uint32_t thread_count;
    struct shared_thread threads[SHARED_THREAD_LIMIT]; // a sample's `thread` is an index here
    _Alignas(64) char locks[SHARED_LOCKS_SIZE];        // for `nativelock`, across processes
};

static inline struct record_table *shared_methods(const struct shared *shared) {
    return (struct record_table *)(shared + 1);
}

static inline struct store *shared_store(const struct shared *shared) {
    return (struct store *)((char *)shared_methods(shared) + SHARED_METHODS_SIZE);
}

enum shared_kind {
    SHARED_HELLO,    // the reply is 1, with the block's descriptor
    SHARED_IMAGE,    // `text` is its path, and its file may come along; the reply is its id
    SHARED_NOTE,     // `text`; `identity` is its log_level
    SHARED_COUNTERS, // `text` is gains, each four texts: group, subject, name, and the number
};

// One to a connection. It is sent up to the end of its text. The reply is a uint32_t; 0 is a
// refusal.
struct shared_message {
    uint32_t version;
    enum shared_kind kind;
    char token[SHARED_TOKEN_SIZE];
    uint64_t identity;
    struct module layout;
    struct elf_build_id build_id;
    char text[SHARED_TEXT_SIZE];
};

// Returns the address's length.
socklen_t shared_address(struct sockaddr_un *address, const char *name, size_t size);

// One packet, with a descriptor unless that is -1. `*fd` is -1 if none came. Both return as send
// and recv do, but go on after a signal.
ssize_t shared_send(int socket, const void *data, size_t size, int fd);
ssize_t shared_receive(int socket, void *data, size_t size, int *fd);
