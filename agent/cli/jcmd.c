// `straddle jcmd`: the JDK's tool, for where there is no JDK, or the JVM is in a container.
#include <string.h>

#include "agent/cli/attach/protocol.h"
#include "agent/cli/command.h"

static int run(int argc, char **argv) {
    if (argc < 2)
        return command_fail(COMMAND_BAD_USAGE, "give a process and a command; see --help");
    AUTO_BUFFER struct buffer line = {0};
    AUTO_BUFFER struct buffer answer = {0};
    for (int i = 2; i < argc; i++)
        buffer_printf(&line, "%s%s", i > 2 ? " " : "", argv[i]);
    pid_t pid;
    if (!java_find(argv[1], &pid, &answer))
        return command_fail(COMMAND_FAILED, "%s", buffer_text(&answer));
    AUTO_TARGET struct target target;
    struct java java;
    struct error error;
    long code;
    const char *words[] = {"jcmd", argc > 2 ? buffer_text(&line) : "help", "", ""};
    if (!target_init(&target, pid, &error) || !protocol_check(&target, &java, &error) ||
        !protocol_run(&target, &java, words, &code, &answer, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    if (code != 0)
        return command_fail(COMMAND_FAILED, "%.*s", (int)strcspn(buffer_text(&answer), "\n"),
                            buffer_text(&answer));
    return buffer_write(&answer, STDOUT_FILENO) ? 0 : COMMAND_FAILED;
}

COMMAND(jcmd, "jcmd", "PID|NAME [COMMAND...]",
        "Run one of the JVM's diagnostic commands, such as Thread.print.", run)
