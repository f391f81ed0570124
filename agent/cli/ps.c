// `straddle ps`.
#include "agent/cli/attach/java.h"
#include "agent/cli/command.h"

static int run(int argc, char **argv) {
    if (argc > 1)
        return command_fail(COMMAND_BAD_USAGE, "ps takes no arguments, but has '%s'", argv[1]);
    java_processes list = {0};
    AUTO_BUFFER struct buffer table = {0};
    java_list(&list);
    java_describe(&table, &list);
    VEC_DEINIT(&list);
    return buffer_write(&table, STDOUT_FILENO) ? 0 : COMMAND_FAILED;
}

COMMAND(ps, "ps", "", "List the running JVMs, those in containers too.", run)
