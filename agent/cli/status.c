// `straddle status`, `list` and `version`: questions to the agent.
#include <stdio.h>
#include <string.h>

#include "agent/cli/outside/outside.h"

static int run(int argc, char **argv) {
    AUTO_JOB struct job job = {0};
    int status = job_parse(&job, argc, argv);
    if (status == 0 && strcmp(argv[0], "version") == 0 && job.flags.words.count == 0)
        return puts("Straddle " STRADDLE_VERSION) < 0;
    if (status != 0 || outside_run(&job, argv[0], &status) ||
        (status = job_connect(&job, argv[0])) != 0)
        return status;
    struct error error;
    if (!job_send(&job, argv[0], NULL, false, &error))
        return job_fail(&job, &error);
    struct buffer *text = &job.reply.text;
    if (text->size > 0 && text->data[text->size - 1] != '\n')
        buffer_add_byte(text, '\n');
    return buffer_write(text, STDOUT_FILENO) ? 0 : COMMAND_FAILED;
}

COMMAND(status, "status", "PID|NAME", "Tell whether a recording runs, and for how long.", run)
COMMAND(list, "list", "PID|NAME", "List the events that can be recorded.", run)
COMMAND(version, "version", "[PID|NAME]", "Tell this command's version, or that of a JVM's agent.",
        run)
