// The command's end of what it shares with the processes that it follows. A thread of its own
// answers them, so that none waits while samples are named.
#pragma once

#include "agent/options/options.h"
#include "agent/samples/shared.h"
#include "native/symbols/image_source.h"

// It lives as long as the command.
struct hub {
    struct shared *shared;
    char setting[128]; // the value of SHARED_ENVIRONMENT
    char token[SHARED_TOKEN_SIZE];
    int block_fd;
    int listener;

    pthread_mutex_t lock; // guards the rest
    VEC(struct image *) images;
    struct idmap image_ids;
    struct profile news; // notes and counters
    bool has_failure;    // a process could not be profiled
};

// `hub` must be zeroed. `text` is what `options` were read from.
bool hub_init(struct hub *hub, const struct options *options, const char *text,
              struct error *error);
bool hub_serve(struct hub *hub, struct error *error);

struct image_source hub_images(struct hub *hub);
// Call this once, at the end: it adds the notes and counters to `profile`.
void hub_take_news(struct hub *hub, struct profile *profile);
