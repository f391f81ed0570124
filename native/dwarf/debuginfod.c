#include "native/dwarf/debuginfod.h"

#include <dlfcn.h>
#include <errno.h>
#include <string.h>

#include "native/symbols/debug_file.h"

int debuginfod_fetch(const struct elf_build_id *id, struct buffer *path, struct error *error) {
    *error->message = '\0';
    if (id->size == 0 || !debug_file_has_servers())
        return -1;
    // Loaded only now: it needs libcurl, and few machines have it.
    void *library = dlopen("libdebuginfod.so.1", RTLD_NOW);
    void *(*begin)(void) = library ? dlsym(library, "debuginfod_begin") : NULL;
    void (*end)(void *) = begin ? dlsym(library, "debuginfod_end") : NULL;
    int (*find)(void *, const uint8_t *, int, char **) =
        end ? dlsym(library, "debuginfod_find_debuginfo") : NULL;
    void *client = find ? begin() : NULL;
    if (!client) {
        error_set(error, "DEBUGINFOD_URLS is set, but libdebuginfod.so.1 cannot be loaded");
        return -1;
    }
    AUTO_FREE char *name = NULL;
    int fd = find(client, id->bytes, (int)id->size, &name);
    end(client);
    if (fd < 0) {
        if (fd != -ENOENT)
            error_set(error, "debuginfod failed: %s", strerror(-fd));
        return -1;
    }
    if (!debug_file_has_build_id(fd, id)) {
        error_set(error, "what debuginfod sent is damaged or from another build");
        close(fd);
        return -1;
    }
    if (path)
        buffer_add_text(path, name);
    return fd;
}
