// Puts questions to the helper process, which it starts when the first is sent and again if it
// dies. Every question is answered once: with no frames if the helper cannot. For one thread.
#pragma once

#include "native/symbols/debug_file.h"
#include "native/symbols/source_frame.h"

struct helper_client;

struct helper_question {
    uint64_t number; // higher than that of any question before
    uint64_t offset;
    uint32_t image;
};

// What the helper is to read for an image.
struct helper_subject {
    const struct image *image;
    const struct elf_file *file; // or NULL
    unsigned flags;              // enum helper_flags; 0 if the image has been forgotten
};

struct helper_client_owner {
    void *self;
    struct helper_subject (*subject)(void *self, uint32_t image);
    void (*answer)(void *self, const struct helper_question *question,
                   const struct source_frame *frames, size_t count);
    void (*note)(void *self, const char *text);
};

// `folders` must outlive it. Returns NULL when memory runs out.
struct helper_client *helper_client_create(const struct helper_client_owner *owner,
                                           uint64_t memory_limit,
                                           const struct debug_folders *folders);
void helper_client_destroy(struct helper_client *client);

// Returns false if there will be no answer.
bool helper_client_ask(struct helper_client *client, struct helper_question question);

// Sends questions and passes answers on, waiting at most `wait_ns` for those that are open.
void helper_client_exchange(struct helper_client *client, int64_t wait_ns);

// The number of the oldest question without an answer, or UINT64_MAX.
uint64_t helper_client_first_open(const struct helper_client *client);

// Lets the helper close an image.
void helper_client_forget(struct helper_client *client, uint32_t image);
