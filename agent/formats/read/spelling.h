// Works out from a name what other tools' formats do not say: the kind of a frame or of a library.
#pragma once

#include "agent/profile/profile.h"

// `name` may be NULL for the last part of `path`. No text may point into the profile. `place`
// gives the addresses.
uint32_t spelling_module(struct profile *profile, const char *name, const char *path,
                         const char *build_id, struct profile_module place);

// A frame without a module, a line or an offset.
uint32_t spelling_plain_frame(struct profile *profile, enum frame_kind kind, const char *name);

// A frame as collapsed stacks spell it, with or without a suffix such as `_[j]`. Only its function
// and kind are set. `module` may be 0.
struct profile_frame spelling_frame(struct profile *profile, const char *name, uint32_t module,
                                    bool is_leaf);

// Appends a class as Java source spells it: `java.lang.String[]` for `[Ljava/lang/String;`.
void spelling_add_class(struct buffer *out, const char *binary_name);
