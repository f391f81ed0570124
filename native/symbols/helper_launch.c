#include "native/symbols/helper_launch.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/auxv.h>

#include "native/symbols/helper_protocol.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): the linker's name for our own ELF header
extern const Elf64_Ehdr __ehdr_start __attribute__((visibility("hidden")));

// The file that this code is from. The loader knows only the name it was given, which may be a
// link, or relative to a folder that the host has left.
static void find_own_file(struct buffer *path) {
    FILE *maps = fopen("/proc/self/maps", "re");
    AUTO_FREE char *line = NULL;
    for (size_t size = 0; maps && getline(&line, &size, maps) > 0;) {
        const char *name = strchr(line, '/');
        if (name && strtoull(line, NULL, 16) == (uintptr_t)&__ehdr_start) {
            buffer_add(path, name, strcspn(name, "\n"));
            break;
        }
    }
    if (maps)
        fclose(maps);
}

static bool find_program(struct buffer *program, struct error *error) {
    AUTO_BUFFER struct buffer own = {0};
    find_own_file(&own);
    const char *path = buffer_text(&own);
    const char *slash = strrchr(path, '/');
    if (!slash)
        return error_set(error, "cannot be found without /proc");
    // The command is its own helper, even with a version after its name, or once it is replaced.
    if (strncmp(slash + 1, "straddle", 8) == 0 &&
        getauxval(AT_PHDR) == (uintptr_t)&__ehdr_start + __ehdr_start.e_phoff) {
        buffer_add_text(program, access(path, X_OK) == 0 ? path : "/proc/self/exe");
        return true;
    }
    static const char *const places[] = {"straddle", "../bin/straddle"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        program->size = 0;
        buffer_printf(program, "%.*s/%s", (int)(slash - path), path, places[i]);
        if (access(buffer_text(program), X_OK) == 0)
            return true;
    }
    return error_set(error,
                     "is missing: put the `straddle` command into %.*s, or ../bin from there",
                     (int)(slash - path), path);
}

// Only what debuginfod and temporary files need, so never LD_PRELOAD or JAVA_TOOL_OPTIONS.
static bool is_passed_on(const char *variable) {
    static const char *const starts[] = {
        "DEBUGINFOD_", "HOME=",       "XDG_CACHE_HOME=", "TMPDIR=",         "SSL_CERT_",
        "CURL_CA_",    "http_proxy=", "https_proxy=",    "HTTPS_PROXY=",    "all_proxy=",
        "ALL_PROXY=",  "no_proxy=",   "NO_PROXY=",       "LD_LIBRARY_PATH="};
    for (size_t i = 0; i < ARRAY_LEN(starts); i++)
        if (strncmp(variable, starts[i], strlen(starts[i])) == 0)
            return true;
    return false;
}

bool helper_launch(struct helper_process *process, uint64_t memory_limit,
                   const struct debug_folders *folders, struct error *error) {
    AUTO_BUFFER struct buffer program = {0};
    if (!find_program(&program, error))
        return false;
    char limit[24];
    snprintf(limit, sizeof limit, "%" PRIu64, memory_limit);
    const char *arguments[5 + ARRAY_LEN(folders->items)] = {buffer_text(&program), HELPER_COMMAND,
                                                            HELPER_VERSION, limit};
    for (size_t i = 0; i < folders->count; i++)
        arguments[4 + i] = folders->items[i];
    char *environment[64] = {0};
    size_t count = 0;
    for (char **variable = environ; variable && *variable; variable++)
        if (is_passed_on(*variable) && count + 1 < ARRAY_LEN(environment))
            environment[count++] = *variable;
    return helper_process_start(process, (char *const *)arguments, environment, error);
}
