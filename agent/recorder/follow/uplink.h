// A followed process's way to `straddle run`. It keeps no descriptor open. Any thread may call, but
// not in signal context.
#pragma once

#include "agent/samples/shared.h"
#include "native/base/log.h"

// Maps the shared block. Returns NULL if this process is under no `straddle run` that still
// answers.
struct shared *uplink_connect(void);

// Returns the image's shared id, or 0.
uint32_t uplink_send_image(const struct image *image, uint64_t identity);
void uplink_send_note(enum log_level level, const char *text);

// Sends the profile's notes from `*notes_sent` on, and what its counters have gained, which it
// zeroes.
void uplink_send_news(struct profile *profile, size_t *notes_sent);
