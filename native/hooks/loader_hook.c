#include "native/hooks/loader_hook.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "native/hooks/imports.h"
#include "native/hooks/x86_64/trampolines.h"

static struct registry *hooked_registry; // hooks take no argument of ours

static void (*_Atomic load_listener)(void);

void loader_hook_before_load(void (*listener)(void)) {
    load_listener = listener;
}

static void refresh(void) {
    int saved_errno = errno;
    registry_refresh(hooked_registry, true);
    errno = saved_errno;
}

static void *open_and_refresh(const char *path, int flags, long unused3, long unused4, long unused5,
                              void *(*previous)(const char *, int)) {
    void *handle = previous(path, flags);
    refresh();
    return handle;
}

// The loader searches for a bare name, and expands $ORIGIN, on behalf of whoever calls it. Such a
// call must return straight to the host; we learn of the library at the dlsym that follows.
void *loader_hook_dlopen_route(const char *path, void *previous) {
    refresh();
    void (*listener)(void) = load_listener;
    int saved_errno = errno;
    if (listener)
        listener();
    errno = saved_errno;
    bool depends_on_caller = !path || !strchr(path, '/') || strchr(path, '$');
    return depends_on_caller ? previous : (void *)open_and_refresh;
}

static const char *wrapped_name;
static void *(*wrapper)(void *);

void loader_hook_wrap(const char *name, void *(*wrap)(void *)) {
    wrapper = wrap;
    wrapped_name = name;
}

static void *look_up_and_wrap(void *handle, const char *name, long unused3, long unused4,
                              long unused5, void *(*previous)(void *, const char *)) {
    void *found = previous(handle, name);
    return found ? wrapper(found) : NULL;
}

void *loader_hook_dlsym_route(void *handle, void *previous, const char *name) {
    refresh();
    bool is_wrapped = wrapped_name && handle != RTLD_NEXT && strcmp(name, wrapped_name) == 0;
    return is_wrapped ? (void *)look_up_and_wrap : previous;
}

static int close_and_refresh(void *handle, long unused2, long unused3, long unused4, long unused5,
                             int (*previous)(void *)) {
    refresh();
    int result = previous(handle);
    refresh();
    return result;
}

void loader_hook_add(struct registry *registry) {
    static struct import_hook hooks[] = {
        {.name = "dlopen", .hook = trampoline_route_dlopen},
        {.name = "dlsym", .hook = trampoline_route_dlsym},
        {.name = "dlclose", .hook = close_and_refresh},
    };
    hooked_registry = registry;
    for (size_t i = 0; i < ARRAY_LEN(hooks); i++)
        imports_add(&hooks[i]);
}
