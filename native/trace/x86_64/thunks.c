#include "native/trace/thunks.h"

#include <cpuid.h>
#include <string.h>

static size_t used; // thunks are process-wide by nature

static bool can_save_state(void) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_OSXSAVE);
}

struct thunk *thunks_get(const struct thunk *wanted) {
    for (struct thunk *thunk = thunks; thunk < thunks + used; thunk++)
        if (thunk->target == wanted->target && thunk->unbound_import == wanted->unbound_import &&
            thunk->argument_bytes == wanted->argument_bytes &&
            strcmp(thunk->name, wanted->name) == 0) {
            if (wanted->unbound_import) // its library has been loaded again
                thunk->forward = wanted->target;
            return thunk;
        }
    char *name = used < THUNK_COUNT && (used > 0 || can_save_state()) ? strdup(wanted->name) : NULL;
    if (!name)
        return NULL;
    thunks[used] = (struct thunk){.forward = wanted->target,
                                  .argument_bytes = wanted->argument_bytes,
                                  .target = wanted->target,
                                  .unbound_import = wanted->unbound_import,
                                  .name = name};
    return &thunks[used++];
}

size_t thunks_count(void) {
    return used;
}
