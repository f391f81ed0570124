#include "agent/recorder/first_copy.h"

#include <dlfcn.h>
#include <stddef.h>

// Set as the library loads. No copy is ever unloaded.
static void *other_copy;

// The loader matches our soname, whatever the files are called, in the order of loading.
__attribute__((constructor)) static void find_first_copy(void) {
    void *library = dlopen("libstraddle.so", RTLD_LAZY | RTLD_NOLOAD);
    void *entry = library ? dlsym(library, "straddle_execute") : NULL;
    Dl_info first;
    Dl_info own;
    if (entry && dladdr(entry, &first) && dladdr(&other_copy, &own) &&
        first.dli_fbase != own.dli_fbase)
        other_copy = library;
    dlerror();
}

void *first_copy_find(const char *name) {
    return other_copy ? dlsym(other_copy, name) : NULL;
}
