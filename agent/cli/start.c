// `straddle start` and `straddle resume`.
#include "agent/cli/start.h"

#include <inttypes.h>
#include <stdio.h>

#include "agent/cli/outside/outside.h"
#include "native/base/clock.h"

int start_run(struct job *job, const char *action) {
    const struct target *target = &job->remote.target;
    int status;
    if (outside_run(job, action, &status) || (status = job_connect(job, action)) != 0 ||
        (status = job_prepare_files(job, false)) != 0)
        return status;
    for (size_t i = 0; i < job->parcels.count; i++)
        if (job->parcels.items[i].is_stream)
            return command_fail(COMMAND_BAD_USAGE,
                                "%s is no regular file; give it to `straddle stop` instead",
                                buffer_text(&job->parcels.items[i].destination));
    char timeout[48] = "";
    if (job->duration_ns)
        snprintf(timeout, sizeof timeout, "timeout=%" PRId64 "ms",
                 MAX(job->duration_ns / NS_PER_MS, 1));
    if ((status = job_start(job, action, timeout)) != 0)
        return status;
    buffer_write(&job->reply.text, STDOUT_FILENO);
    parcels_tend(&job->parcels, target);
    struct error error;
    if (parcels_are_carried(&job->parcels) &&
        !courier_start(&job->ticket, target, &job->parcels,
                       job->duration_ns ? job->duration_ns : job->options.timeout_ns, &error))
        return command_fail(COMMAND_FAILED,
                            "%s; the recording runs, but give -f to `straddle stop` again",
                            error.message);
    job_print_files(job, &job->reply.files, "Writing to");
    return 0;
}

static int run(int argc, char **argv) {
    AUTO_JOB struct job job = {0};
    int status = job_parse(&job, argc, argv);
    return status ? status : start_run(&job, argv[0]);
}

void start_print_help(void) {
    job_print_help((const char *const[]){"Events", "Recording", "Names", "Output", NULL});
}

COMMAND(start, "start", JOB_USAGE,
        "Start a recording in a running process, and return once it samples.", run,
        start_print_help)
COMMAND(resume, "resume", JOB_USAGE, "Start again, and keep the last recording's samples.", run,
        start_print_help)
