#include "agent/recorder/session.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>

#include "agent/http/server.h"
#include "agent/options/path.h"
#include "agent/recorder/follow/follower.h"
#include "agent/recorder/session_state.h"
#include "agent/recorder/thread_filter.h"
#include "native/base/own_thread.h"
#include "native/events/perf_names.h"
#include "native/hooks/imports.h"
#include "native/hooks/loader_hook.h"
#include "native/hooks/signal_wait_hook.h"

#define LONGEST_WAIT_AT_EXIT_NS (30 * NS_PER_S)

struct session session = {.lock = PTHREAD_MUTEX_INITIALIZER};

struct command {
    const char *text;
    struct options options;
    struct session_reply *reply;
    struct error error;
    bool logs_text;
};

void session_reply_deinit(struct session_reply *reply) {
    buffer_deinit(&reply->text);
    buffer_deinit(&reply->facts);
}

static void add_fact(struct command *command, const char *word, const char *value) {
    buffer_printf(&command->reply->facts, "%s ", word);
    format_add_on_one_line(&command->reply->facts, value, false);
    buffer_add_byte(&command->reply->facts, '\n');
}

static enum session_status fail(struct command *command, enum session_status status,
                                const char *message) {
    error_set(&command->error, "%s", message);
    return status;
}

static bool is_own_process(void) {
    pid_t first = 0;
    return atomic_compare_exchange_strong(&session.pid, &first, getpid()) || first == getpid();
}

// A second way out waits for the files too.
static void end_session(void) {
    struct timespec deadline = clock_timespec(clock_ns(CLOCK_REALTIME) + LONGEST_WAIT_AT_EXIT_NS);
    if (!is_own_process() || pthread_mutex_timedlock(&session.lock, &deadline) != 0)
        return;
    if (!session.has_ended && !recording_stop(&session.recording))
        log_write(LOG_ERROR, "gave up waiting for the profile to be written");
    session.has_ended = true;
    follower_end();
    recording_stop(&session.for_taps);
    pthread_mutex_unlock(&session.lock);
}

bool session_connect(JavaVM *java_vm, bool is_running, struct error *error) {
    if (!is_own_process())
        return error_set(error, "the profiler does not work in a forked child");
    SCOPED_OWN_THREAD;
    SCOPED_LOCK(&session.lock);
    struct jvm_listener listener = {pipeline_name_thread, end_session};
    if (!session.host.jvm && jvm_connect(java_vm, listener, is_running, &session.jvm, error)) {
        session.host.jvm = &session.jvm;
        follower_take_jvm();
    }
    return session.host.jvm;
}

bool session_follow_libraries(registry_listener *listener, struct error *error) {
    if (session.host.registry)
        return true;
    if (!(session.host.registry = registry_create(listener)))
        return error_set(error, "out of memory for the list of libraries");
    if (!session.host.jvm)
        guard_set_policy(GUARD_ALWAYS);
    loader_hook_add(session.host.registry);
    thread_hook_add();
    signal_wait_hook_add();
    atexit(end_session); // for a host that exits without ending its JVM
    return true;
}

static bool open_log(const struct options *options, struct error *error) {
    log_set_level(options->log_level);
    AUTO_BUFFER struct buffer path = {0};
    if (!options->log)
        return log_open(NULL, error);
    return path_expand(&path, options->log, 0, error) &&
           path_make_folders(buffer_text(&path), error) && log_open(buffer_text(&path), error);
}

static void add_files(struct command *command, struct outputs *outputs) {
    for (size_t i = 0; i < outputs->count; i++)
        add_fact(command, "file", buffer_text(&outputs->items[i].path));
}

static enum session_status start(struct command *command) {
    struct recording *recording = &session.recording;
    struct options *options = &command->options;
    if (recording->is_running)
        return fail(command, SESSION_WRONG_STATE, "Profiler already started");
    if (session.has_ended)
        return fail(command, SESSION_WRONG_STATE, "the process is ending");
    bool keeps_options = options->action == ACTION_RESUME && options->events.is_default &&
                         !options->events.interval && options->file_count == 0 &&
                         session.last_start.size > 0;
    if (keeps_options) {
        options_deinit(options);
        if (!options_parse(options, buffer_text(&session.last_start), &command->error))
            return SESSION_BAD_OPTIONS;
        options->action = ACTION_RESUME;
    }
    if (options->action == ACTION_START)
        thread_filter_reset();
    // The outputs are checked before the process is touched.
    CLEANUP(outputs_deinit) struct outputs outputs = {0};
    if (!outputs_init(&outputs, options, 0, &command->error))
        return options->file_count ? SESSION_FILE_ERROR : SESSION_BAD_OPTIONS;
    recording_stop(&session.for_taps); // they move over
    if (!session_follow_libraries(imports_patch, &command->error) ||
        !recording_start(recording, options, &outputs, session.host, &command->error))
        return SESSION_FAILED;
    if (!keeps_options) {
        session.last_start.size = 0;
        buffer_add_text(&session.last_start, command->text);
    }
    SCOPED_LOCK(&recording_lock);
    recording->logs_text = command->logs_text && recording->options.file_count == 0;
    add_files(command, &recording->take->outputs);
    buffer_add_text(&command->reply->text, "Profiling started\n");
    return SESSION_OK;
}

static enum session_status write_one(struct command *command, struct take *take,
                                     struct output *output) {
    struct output *own = outputs_find(&take->outputs, &output->path);
    if (own && output_is_streamed(own) != output_is_streamed(output)) {
        error_set(&command->error, "%s is the recording's own file, in another format",
                  buffer_text(&own->path));
        return SESSION_FILE_ERROR;
    }
    // The recording's own JFR file is up to date.
    struct output *target = own ? own : output;
    const struct format *format = target->format;
    target->format = output->format;
    if (!own || !output_is_streamed(own))
        output_write(target, &take->profile, &command->options, true);
    target->format = format;
    if (target->has_failed)
        return fail(command, SESSION_FILE_ERROR, target->failure.message);
    if (!own || command->options.action == ACTION_DUMP)
        add_fact(command, "file", buffer_text(&target->path));
    return SESSION_OK;
}

// Writes the files that the command names, or else answers in `format`.
static enum session_status write_asked(struct command *command, struct outputs *outputs,
                                       const struct format *format) {
    struct take *take = session.recording.take;
    for (size_t i = 0; i < outputs->count; i++) {
        enum session_status status = write_one(command, take, &outputs->items[i]);
        if (status != SESSION_OK)
            return status;
    }
    if (outputs->count > 0 || !format)
        buffer_add_text(&command->reply->text, "OK");
    else if (!format->render(&command->reply->text, &take->profile, &command->options.output))
        return fail(command, SESSION_FAILED, "out of memory for the profile");
    return SESSION_OK;
}

// `jfr` without a file means the recording's own.
static bool check_outputs(struct command *command, struct outputs *outputs) {
    struct options *options = &command->options;
    SCOPED_LOCK(&recording_lock);
    if (options->file_count == 0 && options->format && options->format->render == jfr_render &&
        session.recording.take->profile.keeps_timeline)
        options->format = NULL;
    return outputs_init(outputs, options, 0, &command->error);
}

static enum session_status dump(struct command *command) {
    struct recording *recording = &session.recording;
    const struct options *options = &command->options;
    CLEANUP(outputs_deinit) struct outputs outputs = {0};
    if (!recording->take)
        return fail(command, SESSION_WRONG_STATE, "Profiler has not started");
    bool names_format = options->format;
    if (!check_outputs(command, &outputs))
        return SESSION_FILE_ERROR;
    jvm_name_threads();
    SCOPED_LOCK(&recording_lock);
    take_catch_up(recording->take);
    return write_asked(command, &outputs, names_format ? options->format : format_by_name("text"));
}

static int64_t seconds_running(void) {
    return (clock_ns(CLOCK_MONOTONIC) - session.recording.resumed_ns) / NS_PER_S;
}

static enum session_status stop(struct command *command) {
    struct recording *recording = &session.recording;
    const struct options *options = &command->options;
    CLEANUP(outputs_deinit) struct outputs outputs = {0};
    // What was recorded until a timeout can still be fetched.
    if (!recording->is_running &&
        (!recording->take || (!options->format && options->file_count == 0)))
        return fail(command, SESSION_WRONG_STATE, "Profiler is not active");
    // A bad file name leaves it running, so that nothing is lost.
    if (!check_outputs(command, &outputs))
        return SESSION_FILE_ERROR;
    jvm_name_threads();
    int64_t seconds = seconds_running();
    if (!recording_stop(recording))
        return fail(command, SESSION_FAILED, "gave up waiting for the profile to be written");

    struct outputs *own = &recording->take->outputs;
    const struct format *format =
        options->format || own->count > 0 ? options->format : recording->options.format;
    enum session_status status = SESSION_OK;
    add_files(command, own);
    if (outputs.count > 0 || format || own->count > 0)
        status = write_asked(command, &outputs, format);
    else
        buffer_printf(&command->reply->text,
                      "Profiling stopped after %" PRId64 " seconds. No dump options specified\n",
                      seconds);
    for (size_t i = 0; i < own->count; i++) {
        output_release(&own->items[i]);
        if (own->items[i].has_failed)
            status = fail(command, SESSION_FILE_ERROR, own->items[i].failure.message);
    }
    return status;
}

static void list_events(struct buffer *out) {
    buffer_add_text(
        out, "Basic events:\n  cpu\n  alloc\n  nativemem\n  lock\n  nativelock\n  wall\n  offcpu\n"
             "  itimer\n  ctimer\nNative function calls:\n  trace=FUNCTION\nPerf events:\n");
    for (const struct perf_name *event = perf_names; event->name; event++)
        buffer_printf(out, "  %s\n", event->name);
}

static enum session_status answer(struct command *command) {
    struct buffer *out = &command->reply->text;
    if (command->options.action == ACTION_VERSION)
        buffer_add_text(out, STRADDLE_VERSION);
    else if (command->options.action == ACTION_LIST)
        list_events(out);
    else if (session.recording.is_running)
        buffer_printf(out, "Profiling is running for %" PRId64 " seconds\n", seconds_running());
    else
        buffer_add_text(out, "Profiler is not active\n");
    if (command->options.file_count == 0)
        return SESSION_OK;
    // asprof and jcmd read these answers from a file.
    AUTO_BUFFER struct buffer path = {0};
    if (!path_expand(&path, command->options.files[0], 0, &command->error))
        return SESSION_FILE_ERROR;
    AUTO_CLOSE int fd = open(buffer_text(&path), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666);
    if (fd >= 0 && buffer_write(out, fd))
        return SESSION_OK;
    error_set(&command->error, "cannot write %s: %s", buffer_text(&path), strerror(errno));
    return SESSION_FILE_ERROR;
}

static enum session_status execute(struct command *command) {
    struct options *options = &command->options;
    bool is_valid = options_parse(options, command->text, &command->error);
    bool starts = options->action == ACTION_START || options->action == ACTION_RESUME;
    struct error log_error;
    if ((starts || command->logs_text) && !session.host.relay && !session.recording.is_running &&
        !open_log(options, &log_error) && is_valid)
        return fail(command, SESSION_FILE_ERROR, log_error.message);
    for (size_t at = 0; at < options->warnings.size;
         at += strlen(options->warnings.data + at) + 1) {
        log_write(LOG_WARN, "%s", options->warnings.data + at);
        add_fact(command, "warning", options->warnings.data + at);
    }
    if (!is_valid)
        return SESSION_BAD_OPTIONS;
    if (session.host.relay && (starts || options->http))
        return fail(command, SESSION_WRONG_STATE, "`straddle run` profiles this process already");
    if (options->http) {
        if (!http_serve(options->http, options->http_token, &command->error))
            return SESSION_FAILED;
        session.tap_options.size = 0;
        buffer_add_text(&session.tap_options, command->text);
    }
    if (starts)
        return start(command);
    if (options->http && options->action == ACTION_NONE) {
        buffer_add_text(&command->reply->text, "OK");
        return SESSION_OK;
    }
    if (options->action == ACTION_STOP)
        return stop(command);
    if (options->action == ACTION_NONE && (options->format || options->file_count > 0))
        options->action = ACTION_DUMP;
    if (options->action == ACTION_NONE)
        return fail(command, SESSION_BAD_OPTIONS, "the options lack an action, such as 'start'");
    return options->action == ACTION_DUMP ? dump(command) : answer(command);
}

// A write to a pipe without a reader, or past `ulimit -f`, raises a signal that would end the host.
static enum session_status execute_shielded(struct command *command) {
    static const int raised[] = {SIGPIPE, SIGXFSZ};
    sigset_t set;
    sigset_t before;
    sigset_t pending;
    sigemptyset(&set);
    for (size_t i = 0; i < ARRAY_LEN(raised); i++)
        sigaddset(&set, raised[i]);
    pthread_sigmask(SIG_BLOCK, &set, &before);
    sigpending(&pending);
    enum session_status status = execute(command);
    for (size_t i = 0; i < ARRAY_LEN(raised); i++) {
        sigemptyset(&set);
        sigaddset(&set, raised[i]);
        if (!sigismember(&pending, raised[i]))
            sigtimedwait(&set, NULL, &(struct timespec){0});
        if (!sigismember(&before, raised[i]))
            pthread_sigmask(SIG_UNBLOCK, &set, NULL);
    }
    return status;
}

enum session_status session_execute(const char *text, bool logs_text, struct session_reply *reply) {
    if (!is_own_process()) {
        buffer_add_text(&reply->text, "the profiler does not work in a forked child");
        return SESSION_WRONG_STATE;
    }
    SCOPED_OWN_THREAD;
    SCOPED_LOCK(&session.lock);
    struct command command = {.text = text ? text : "", .reply = reply, .logs_text = logs_text};
    enum session_status status = execute_shielded(&command);
    options_deinit(&command.options);
    if (status != SESSION_OK) {
        buffer_deinit(&reply->text);
        buffer_add_text(&reply->text, command.error.message);
    }
    // A recorder that we gave up on may hold the lock for ever.
    bool is_stuck = session.recording.has_recorder && session.recording.should_stop;
    buffer_printf(&reply->facts, "running %d\nsamples %" PRId64 "\n", session.recording.is_running,
                  is_stuck ? 0 : session_sample_count());
    return status;
}

int64_t session_sample_count(void) {
    if (!is_own_process())
        return 0;
    SCOPED_OWN_THREAD;
    SCOPED_LOCK(&recording_lock);
    return session.recording.take ? take_sample_count(session.recording.take) : 0;
}
