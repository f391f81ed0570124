// Lets a listener choose what the JVM binds each native method to, from now on.
#pragma once

#include "agent/hotspot/jvm.h"

// Called on the JVM's threads.
struct bind_listener {
    bool (*is_interested)(void);
    // `method` is as in `java.util.zip.CRC32.update`. `argument_bytes` is at least what a call
    // passes on the stack. Returns the address to bind.
    void *(*bind)(const char *method, void *address, int32_t argument_bytes);
};

// The first call that succeeds stays in force, and `listener` must live as long as the process.
// Returns false if the JVM refuses.
bool native_binds_listen(const struct jvm_info *jvm, const struct bind_listener *listener);
