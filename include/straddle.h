/* Straddle's C API. Link with -lstraddle, or load libstraddle.so with dlopen.
 *
 * It drives the process's one profiler, the same that -agentpath, the `straddle` command and the
 * Java API drive. It works without a JVM, and finds the JVM where there is one. Any thread may
 * call, but not from a signal handler. Options are those of docs/options.md, and may be NULL. */
#ifndef STRADDLE_H
#define STRADDLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define STRADDLE_API __attribute__((visibility("default")))

enum straddle_status {
    STRADDLE_OK = 0,
    STRADDLE_BAD_ARGUMENT = 1,
    STRADDLE_WRONG_STATE = 2, /* as for a start while it runs */
    STRADDLE_FILE_ERROR = 3,
    STRADDLE_FAILED = 4
};

/* Begins a new recording, as in straddle_start("event=cpu,interval=1ms"). Sampling is live on
 * return. */
STRADDLE_API enum straddle_status straddle_start(const char *options);

/* Ends it, as in straddle_stop("file=profile.html"). The files named here and at the start are
 * whole on return. The samples stay until the next start. */
STRADDLE_API enum straddle_status straddle_stop(const char *options);

/* Writes the samples so far, as in straddle_dump("file=profile.html"), running or not. */
STRADDLE_API enum straddle_status straddle_dump(const char *options);

/* Runs any command, such as "status" or "dump,collapsed". On success `*reply` is the answer, with a
 * zero after its `*size` bytes; release it with free. On failure it is NULL. Both pointers may be
 * NULL. */
STRADDLE_API enum straddle_status straddle_execute(const char *command, char **reply, size_t *size);

/* Puts a label on the calling thread's samples from now on, in this recording and later ones. A
 * NULL or empty value removes it. A thread may have 32, of up to 512 bytes a key or value. */
STRADDLE_API enum straddle_status straddle_set_label(const char *key, const char *value);
STRADDLE_API void straddle_clear_labels(void);

/* Adds a thread to those that the `filter` option lets through, or takes it out, until the next
 * start. `tid` is the kernel's id, or 0 for the calling thread. */
STRADDLE_API void straddle_filter_thread(int tid, int is_included);

/* Of the recording that runs, or the last one. */
STRADDLE_API int64_t straddle_sample_count(void);

/* Why the calling thread's last failed call failed. Valid until its next failure. Never NULL. */
STRADDLE_API const char *straddle_error(void);

#ifdef __cplusplus
}
#endif

#endif
