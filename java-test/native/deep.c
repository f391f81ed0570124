// For hooks/restarts.c, which opens it with RTLD_DEEPBIND: its allocator is then libc's, whatever
// is preloaded.
#include <stdlib.h>

void *deep_take(void) {
    return malloc(100);
}

void deep_give_back(void *block) {
    free(block);
}
