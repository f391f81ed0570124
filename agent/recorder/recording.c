#include "agent/recorder/recording.h"

#include "agent/options/option_value.h"
#include "agent/recorder/notes.h"
#include "native/base/own_thread.h"
#include "native/events/sample_signal.h"

#define ROUND_NS (100 * NS_PER_MS)
// A take that names its samples at once begins with short rounds, as its process may end soon.
#define FIRST_ROUND_NS (5 * NS_PER_MS)
#define SHORTEST_ROUND_US 2000
#define LONGEST_FINISH_NS (30 * NS_PER_S)

pthread_mutex_t recording_lock = PTHREAD_MUTEX_INITIALIZER;

static int64_t next_loop_ns(const struct options *options) {
    int64_t wait_ns;
    struct error checked_before;
    if (!options->loop || !option_value_timeout(options->loop, &wait_ns, &checked_before))
        return INT64_MAX;
    return clock_ns(CLOCK_MONOTONIC) + wait_ns;
}

// The next take starts before the last one is written, so that little goes unsampled. If it cannot,
// the recording ends. It names nothing until the last one is gone, since either may release a
// library's file.
static bool start_next_take(struct recording *recording) {
    struct take *last = recording->take;
    struct take *next = calloc(1, sizeof *next);
    struct outputs outputs = {0};
    struct error error = {"out of memory"};
    bool is_ready =
        next && outputs_init(&outputs, &recording->options, ++recording->number, &error);
    pipeline_halt(last->pipeline);
    // Where the names repeat, the new take has the file.
    outputs_yield(&last->outputs, &outputs);
    bool has_started = is_ready && take_start(next, &recording->options, &outputs, recording->host,
                                              &recording->wakeup, &error);
    if (!has_started)
        notes_add(&last->profile, LOG_ERROR, "the loop ends here: %s", error.message);
    take_finish(last);
    outputs_deinit(&outputs);
    recording->take = has_started ? next : last;
    take_destroy(has_started ? last : next);
    return has_started;
}

static void log_text(const struct recording *recording) {
    const struct format *format =
        recording->options.format ? recording->options.format : format_by_name("text");
    AUTO_BUFFER struct buffer text = {0};
    if (format->render(&text, &recording->take->profile, &recording->options.output))
        buffer_write(&text, log_descriptor());
}

// Returns false once the recording has ended.
static bool do_round(struct recording *recording, int64_t end_ns, int64_t *loop_ns) {
    SCOPED_LOCK(&recording_lock);
    int64_t now_ns = clock_ns(CLOCK_MONOTONIC);
    if (recording->should_stop || now_ns >= end_ns) {
        pipeline_halt(recording->take->pipeline);
        take_finish(recording->take);
    } else if (now_ns < *loop_ns) {
        take_tend(recording->take);
        return true;
    } else if (start_next_take(recording)) {
        *loop_ns = next_loop_ns(&recording->options);
        return true;
    }
    if (recording->logs_text)
        log_text(recording);
    recording->is_running = false;
    return false;
}

static void run_recorder(void *argument) {
    struct recording *recording = argument;
    pthread_mutex_lock(&recording_lock);
    bool is_running = recording->is_running;
    pthread_mutex_unlock(&recording_lock);
    if (!is_running)
        return;
    int64_t timeout_ns = recording->options.timeout_ns;
    int64_t end_ns = timeout_ns ? recording->resumed_ns + timeout_ns : INT64_MAX;
    int64_t loop_ns = next_loop_ns(&recording->options);
    int64_t round_ns =
        recording->take->naming_ns <= recording->resumed_ns ? FIRST_ROUND_NS : ROUND_NS;
    do {
        if (recording->wakeup.is_set) // code that stays unknown would keep us spinning
            usleep(SHORTEST_ROUND_US);
        int64_t left_ns = MIN(end_ns, loop_ns) - clock_ns(CLOCK_MONOTONIC);
        if (!recording->should_stop)
            wakeup_wait(&recording->wakeup, MAX(MIN(round_ns, left_ns), 0));
        round_ns = MIN(round_ns * 3 / 2, ROUND_NS);
    } while (do_round(recording, end_ns, &loop_ns));
}

static bool start_take(struct recording *recording, struct options *options,
                       struct outputs *outputs, struct error *error) {
    struct take *old = recording->take;
    struct take *take = old && options->action == ACTION_RESUME ? old : calloc(1, sizeof *take);
    if (!take)
        return error_set(error, "out of memory for the recording");
    for (size_t i = 0; old && old != take && i < old->outputs.count; i++)
        output_release(&old->outputs.items[i]);
    struct options before = recording->options;
    recording->options = *options;
    if (!take_start(take, &recording->options, outputs, recording->host, &recording->wakeup,
                    error)) {
        recording->options = before;
        take_destroy(take == old ? NULL : take);
        return false;
    }
    *options = before;
    recording->take = take;
    take_destroy(take == old ? NULL : old);
    return true;
}

bool recording_start(struct recording *recording, struct options *options, struct outputs *outputs,
                     struct pipeline_host host, struct error *error) {
    if (!recording_stop(recording))
        return error_set(error, "the last recording has not ended");
    SCOPED_LOCK(&recording_lock);
    recording->host = host;
    recording->should_stop = false;
    recording->number = 0;
    int signo = event_options_signal(&options->events);
    if (signo) // before our thread opens itself to it
        sample_signal_take(signo);
    recording->has_recorder =
        own_thread_start(&recording->recorder, "straddle", signo, run_recorder, recording, error);
    recording->is_running =
        recording->has_recorder && start_take(recording, options, outputs, error);
    recording->resumed_ns = clock_ns(CLOCK_MONOTONIC);
    return recording->is_running;
}

bool recording_stop(struct recording *recording) {
    if (!recording->has_recorder)
        return true;
    recording->should_stop = true;
    wakeup_set(&recording->wakeup);
    // The host may exit from a signal handler, on a thread that holds a lock the recorder needs.
    struct timespec deadline = clock_timespec(clock_ns(CLOCK_REALTIME) + LONGEST_FINISH_NS);
    recording->has_recorder = pthread_timedjoin_np(recording->recorder, NULL, &deadline) != 0;
    return !recording->has_recorder;
}
