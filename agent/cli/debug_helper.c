// The process in which debug info is read, for the agent and for this command itself.
#include <string.h>
#include <sys/stat.h>

#include "agent/cli/command.h"
#include "native/dwarf/helper.h"
#include "native/dwarf/helper_limits.h"
#include "native/symbols/helper_protocol.h"

static int run(int argc, char **argv) {
    struct stat input;
    if (argc < 3 || fstat(STDIN_FILENO, &input) != 0 || !S_ISSOCK(input.st_mode))
        return command_fail(COMMAND_BAD_USAGE,
                            "%s is started by Straddle itself; try `straddle symbolize`", argv[0]);
    if (strcmp(argv[1], HELPER_VERSION) != 0)
        helper_limits_die("is from another version of Straddle");
    struct debug_folders folders = {0};
    for (int i = 3; i < argc && folders.count < ARRAY_LEN(folders.items); i++)
        folders.items[folders.count++] = argv[i];
    helper_serve(strtoull(argv[2], NULL, 10), &folders);
}

COMMAND(debug_helper, .name = HELPER_COMMAND, .usage = "", .run = run)
