#include "agent/recorder/recording.h"

#include <inttypes.h>
#include <locale.h>
#include <string.h>

#include "agent/recorder/intake.h"
#include "agent/recorder/notes.h"
#include "agent/recorder/output.h"
#include "native/base/pages.h"

#define ROUND_NS (100 * NS_PER_MS)
#define SHORTEST_ROUND_US 2000
#define FLUSH_NS NS_PER_S
#define LONGEST_FINISH_NS (30 * NS_PER_S)

struct recording {
    const struct options *options;
    struct registry *registry;
    struct output outputs[OPTIONS_FILE_LIMIT];
    size_t output_count;

    struct collector *collector;
    pthread_mutex_t sampler_lock; // lets other threads name threads while the recorder ends
    struct cpu_sampler *sampler;  // NULL unless it samples
    struct intake intake;
    struct profile profile;
    int64_t start_ns;
    int64_t start_cpu_ns;
    uint32_t threads_flushed;

    bool has_recorder;
    pthread_t recorder;
    pthread_mutex_t start_lock; // the recorder waits for it
    atomic_bool should_stop;
    bool handler_is_stuck;
};

static void drain(struct recording *recording) {
    bool outer = guard_begin(NULL);
    intake_drain(&recording->intake);
    guard_end(outer);
}

static void write_outputs(struct recording *recording, bool last) {
    struct profile *profile = &recording->profile;
    // A thread is often named just after its first samples.
    intake_refresh_names(&recording->intake, last ? 0 : recording->threads_flushed + 1);
    recording->threads_flushed = (uint32_t)profile->threads.count;
    for (struct output *output = recording->outputs;
         output < recording->outputs + recording->output_count; output++)
        if (output_write(output, profile, &recording->options->output, last) && last &&
            output->path.size > 0)
            notes_log_result(profile, buffer_text(&output->path));
    profile->timeline.count = 0;
}

static void record(struct recording *recording) {
    int64_t end_ns = recording->options->timeout_ns ? recording->options->timeout_ns : INT64_MAX;
    int64_t flush_ns = FLUSH_NS;
    for (int64_t *elapsed_ns = &recording->profile.duration_ns;
         !recording->should_stop && *elapsed_ns < end_ns;) {
        wakeup_wait(&recording->collector->wakeup, MIN(ROUND_NS, end_ns - *elapsed_ns));
        *elapsed_ns = clock_ns(CLOCK_MONOTONIC) - recording->start_ns;
        if (recording->should_stop)
            break;
        bool is_flush = *elapsed_ns >= flush_ns;
        registry_refresh(recording->registry, false);
        cpu_sampler_tend(recording->sampler, is_flush);
        drain(recording);
        if (is_flush) {
            recording->profile.duration_ns = clock_ns(CLOCK_MONOTONIC) - recording->start_ns;
            write_outputs(recording, false);
            flush_ns = *elapsed_ns + FLUSH_NS;
        }
        if (recording->collector->wakeup.is_set) // code that stays unknown would keep us spinning
            usleep(SHORTEST_ROUND_US);
    }
}

static void log_comparison(const struct walk_comparison *comparison) {
    log_write(LOG_DEBUG,
              "walker and AsyncGetCallTrace: %" PRIu64 " same, %" PRIu64 " other methods, %" PRIu64
              " other lines",
              comparison->same, comparison->other_methods, comparison->other_lines);
}

static void finish(struct recording *recording) {
    struct cpu_sampler *sampler = recording->sampler;
    {
        SCOPED_LOCK(&recording->sampler_lock);
        recording->sampler = NULL;
    }
    jvm_rest();
    recording->handler_is_stuck = !cpu_sampler_stop(sampler);
    recording->profile.duration_ns = clock_ns(CLOCK_MONOTONIC) - recording->start_ns;
    int64_t cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) - recording->start_cpu_ns;
    drain(recording);
    notes_at_end(&recording->profile, cpu_sampler_report(sampler), cpu_ns);
    log_write(LOG_DEBUG, "the stack table holds %" PRIu64 " bytes",
              recording->collector->stacks->used);
    if (recording->options->walker == WALKER_ASGCT)
        log_comparison(&recording->collector->comparison);
    write_outputs(recording, true);
    if (!recording->handler_is_stuck)
        cpu_sampler_destroy(sampler);
}

// The collector stays mapped, since recording_destroy sets its wake-up.
static void release_memory(struct recording *recording) {
    for (; recording->output_count > 0; recording->output_count--)
        output_deinit(&recording->outputs[recording->output_count - 1]);
    intake_deinit(&recording->intake);
    profile_deinit(&recording->profile);
    recording->intake = (struct intake){0};
    recording->profile = (struct profile){0};
    if (recording->collector && !recording->handler_is_stuck)
        madvise(recording->collector, sizeof *recording->collector, MADV_DONTNEED);
}

static void *run_recorder(void *argument) {
    struct recording *recording = argument;
    pthread_setname_np(pthread_self(), "straddle");
    // The JVM takes on the user's locale, whose numbers may have a decimal comma.
    locale_t plain = newlocale(LC_ALL_MASK, "C", (locale_t)0);
    uselocale(plain);
    pthread_mutex_lock(&recording->start_lock);
    pthread_mutex_unlock(&recording->start_lock);
    if (recording->sampler) {
        record(recording);
        finish(recording);
        release_memory(recording);
    }
    uselocale(LC_GLOBAL_LOCALE);
    if (plain)
        freelocale(plain);
    return NULL;
}

// The recorder must take none of the host's signals. It takes ours, so its cost shows in the
// profile.
static int start_recorder(struct recording *recording) {
    sigset_t blocked;
    sigset_t own;
    sigfillset(&blocked);
    sigdelset(&blocked, SIGSEGV);
    sigdelset(&blocked, SIGBUS);
    sigdelset(&blocked, (int)recording->options->signo);
    pthread_sigmask(SIG_SETMASK, &blocked, &own);
    int result = pthread_create(&recording->recorder, NULL, run_recorder, recording);
    pthread_sigmask(SIG_SETMASK, &own, NULL);
    recording->has_recorder = result == 0;
    return result;
}

struct recording *recording_create(const struct options *options, struct error *error) {
    struct recording *recording = calloc(1, sizeof *recording);
    if (!recording) {
        error_set(error, "out of memory for the recording");
        return NULL;
    }
    recording->options = options;
    pthread_mutex_init(&recording->sampler_lock, NULL);
    pthread_mutex_init(&recording->start_lock, NULL);
    for (size_t i = 0, count = MAX(options->file_count, 1U); i < count; i++) {
        struct output *output = &recording->outputs[recording->output_count++];
        if (!output_init(output, options->files[i], i == count - 1 ? options->format : NULL,
                         error)) {
            recording_destroy(recording);
            return NULL;
        }
        recording->profile.keeps_timeline |= output_needs_timeline(output);
    }
    return recording;
}

bool recording_start(struct recording *recording, struct registry *registry,
                     const struct jvm_info *jvm, struct error *error) {
    const struct options *options = recording->options;
    recording->registry = registry;
    recording->start_ns = clock_ns(CLOCK_MONOTONIC);
    recording->start_cpu_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID);
    recording->profile.start_epoch_ns = clock_ns(CLOCK_REALTIME);
    recording->collector = pages_reserve(sizeof *recording->collector);
    struct symbolizer *symbolizer =
        recording->collector ? symbolizer_create(registry, &options->debug_folders) : NULL;
    if (!symbolizer)
        return error_set(error, "out of memory for the recording");
    collector_init(recording->collector, registry_map(registry), jvm ? jvm->vm : NULL,
                   (enum walker_choice)options->walker, (size_t)options->depth);
    intake_init(&recording->intake, recording->collector, symbolizer, &recording->profile,
                recording->start_ns);

    SCOPED_LOCK(&recording->start_lock);
    int cause = start_recorder(recording);
    if (cause != 0)
        return error_set(error, "cannot start the recorder thread: %s", strerror(cause));
    bool wants_timers = options->event == EVENT_ITIMER || options->event == EVENT_CTIMER;
    struct cpu_options cpu = {options->interval_ns,
                              wants_timers        ? CPU_ENGINE_TIMER
                              : options->all_user ? CPU_ENGINE_PERF_USER
                                                  : CPU_ENGINE_PERF,
                              (int)options->signo};
    recording->sampler =
        cpu_sampler_start(&cpu, collector_cpu_consumer(recording->collector), error);
    if (!recording->sampler)
        return false;
    recording->intake.threads = cpu_sampler_threads(recording->sampler);
    notes_at_start(&recording->profile, options, jvm, cpu_sampler_report(recording->sampler));
    write_outputs(recording, false);
    return true;
}

void recording_name_thread(struct recording *recording, pid_t tid, const char *name,
                           int64_t java_id) {
    SCOPED_LOCK(&recording->sampler_lock);
    if (recording->sampler)
        thread_table_set_name(cpu_sampler_threads(recording->sampler), tid, name, java_id);
}

void recording_destroy(struct recording *recording) {
    if (recording->has_recorder) {
        recording->should_stop = true;
        wakeup_set(&recording->collector->wakeup);
        // The host may exit from a signal handler, on a thread that holds a lock the recorder
        // needs.
        struct timespec deadline = clock_timespec(clock_ns(CLOCK_REALTIME) + LONGEST_FINISH_NS);
        if (pthread_timedjoin_np(recording->recorder, NULL, &deadline) != 0) {
            log_write(LOG_ERROR, "gave up waiting for the profile to be written");
            return;
        }
    }
    release_memory(recording);
    if (!recording->handler_is_stuck)
        pages_release(recording->collector, sizeof *recording->collector);
    free(recording);
}
