// `straddle stop` and `straddle dump`.
#include <errno.h>
#include <string.h>

#include "agent/cli/outside/outside.h"

// A JFR file stays in its spool after a stop, since `resume` appends to it there.
static bool deliver_earlier(struct job *job, struct error *error) {
    const struct target *target = &job->remote.target;
    if (!job->ticket.is_active)
        return true;
    if (!parcels_deliver(&job->earlier, target, error))
        return false;
    if (job->reply.is_running)
        return true;
    for (size_t i = 0; i < job->earlier.count; i++)
        if (!parcel_holds_jfr(&job->earlier.items[i], target))
            parcel_discard(&job->earlier.items[i], target);
    ticket_cancel(&job->ticket, true);
    return true;
}

static bool deliver(struct job *job, struct error *error) {
    if (!parcels_deliver(&job->parcels, &job->remote.target, error) || !deliver_earlier(job, error))
        return false;
    for (size_t i = 0; i < job->parcels.count; i++)
        if (job->parcels.items[i].spool.is_new) // or else it is the recording's own
            parcel_discard(&job->parcels.items[i], &job->remote.target);
    return true;
}

// With no file and no format, the profile is printed as text, unless the recording has its own.
static bool print_profile(struct job *job, struct error *error) {
    const char *text = buffer_text(&job->reply.text);
    if (strcmp(text, "OK") == 0)
        return true;
    if (strncmp(text, "Profiling stopped", strlen("Profiling stopped")) == 0 &&
        !job_send(job, "dump", "text", false, error))
        return false;
    return buffer_write(&job->reply.text, STDOUT_FILENO) || errno == EPIPE ||
           error_set(error, "cannot print the profile: %s", strerror(errno));
}

static int run(int argc, char **argv) {
    AUTO_JOB struct job job = {0};
    int status = job_parse(&job, argc, argv);
    if (status != 0 || outside_run(&job, argv[0], &status) ||
        (status = job_connect(&job, argv[0])) != 0 ||
        (status = job_prepare_files(&job, false)) != 0)
        return status;
    struct error error;
    struct error delivery;
    if (!job_send(&job, argv[0], NULL, true, &error)) {
        // One file may have failed and the others not, or a timeout may have come first.
        if (job.reply.status != REMOTE_OK)
            deliver(&job, &delivery);
        return job_fail(&job, &error);
    }
    if (!job.reply.is_running)
        job_drop_debug_files(&job, true);
    int64_t samples = job.reply.samples;
    AUTO_BUFFER struct buffer files = job.reply.files;
    job.reply.files = (struct buffer){0};
    if (!deliver(&job, &error) || !print_profile(&job, &error))
        return job_fail(&job, &error);
    // The files are whole, even if the process has ended since.
    if (job.options.format != format_by_name("summary") &&
        job_send(&job, "dump", "summary", false, &error))
        buffer_write(&job.reply.text, STDERR_FILENO);
    job_print_files(&job, &files, "Wrote");
    return job_check_samples(&job, samples);
}

static void print_help(void) {
    job_print_help((const char *const[]){"Output", NULL});
}

COMMAND(stop, "stop", JOB_USAGE, "Stop the recording, and return once its files are whole.", run,
        print_help)
COMMAND(dump, "dump", JOB_USAGE, "Write the samples so far, without stopping.", run, print_help)
