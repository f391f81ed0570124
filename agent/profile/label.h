// The names that frames and threads are shown under.
#pragma once

#include "agent/profile/profile.h"

struct label_style {
    bool simple;     // class names without their package
    bool dotted;     // `java.lang` for `java/lang`
    bool normalized; // without the numbers of lambdas and hidden classes
    bool signatures;
    bool annotated; // `_[j]` and the like
    bool libraries; // native frames start with their library
    bool lines;
};

void label_add_class(struct buffer *out, const char *name, const struct label_style *style);
void label_add_frame(struct buffer *out, const struct profile *profile,
                     const struct profile_frame *frame, const struct label_style *style);
void label_add_thread(struct buffer *out, const struct profile *profile,
                      const struct profile_thread *thread);
