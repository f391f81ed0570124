#include "agent/cli/outside/background.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>

#include "agent/samples/shared.h"
#include "native/base/clock.h"

enum {
    ROUND_MS = 20,
    REQUEST_VERSION = 1,
};

// Three messages follow it, with the caller's folder, standard output and standard error.
struct request {
    uint32_t version;
    int64_t min_samples;
    char action[8];
    char text[1 << 16]; // C strings: the options, and then each file
};

struct collector {
    struct session *session;
    int listener;
    bool is_done;
};

static socklen_t address_of(const struct target *target, struct sockaddr_un *address) {
    char name[96];
    snprintf(name, sizeof name, "straddle-outside-%u-%d-%" PRIu64, geteuid(), target->pid,
             target->start_ticks);
    return shared_address(address, name, strlen(name));
}

static bool is_own_user(int socket) {
    struct ucred peer;
    socklen_t size = sizeof peer;
    return getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 && peer.uid == geteuid();
}

int background_connect(const struct target *target) {
    struct sockaddr_un address;
    socklen_t size = address_of(target, &address);
    int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    if (fd >= 0 && connect(fd, (struct sockaddr *)&address, size) == 0 && is_own_user(fd) &&
        fcntl(fd, F_SETFL, 0) == 0)
        return fd;
    cleanup_close(&fd);
    return -1;
}

int background_ask(int socket, struct job *job, const char *action) {
    static struct request request = {REQUEST_VERSION}; // too large for the stack
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "%s%c", buffer_text(&job->flags.options), '\0');
    VEC_EACH (file, &job->flags.files)
        buffer_add(&text, *file, strlen(*file) + 1);
    if (text.failed || text.size >= sizeof request.text)
        return command_fail(COMMAND_BAD_USAGE, "the options are too long");
    request.min_samples = job->min_samples;
    snprintf(request.action, sizeof request.action, "%s", action);
    memcpy(request.text, text.data, text.size);
    AUTO_CLOSE int folder = open(".", O_PATH | O_CLOEXEC);
    const int passed[] = {folder, STDOUT_FILENO, STDERR_FILENO};
    bool is_sent =
        shared_send(socket, &request, offsetof(struct request, text) + text.size, -1) > 0;
    for (size_t i = 0; i < ARRAY_LEN(passed); i++)
        is_sent = is_sent && shared_send(socket, "", 1, passed[i]) > 0;
    int status;
    if (!is_sent || read(socket, &status, sizeof status) != sizeof status)
        return command_fail(COMMAND_FAILED, "the collector gave no answer; it has ended with its "
                                            "process, or is of another version");
    return status;
}

// Nobody's pipe or folder is held open by us.
static void let_go(void) {
    AUTO_CLOSE int nothing = open("/dev/null", O_RDWR);
    fflush(stdout);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nothing, fd);
    if (chdir("/") != 0)
        log_write(LOG_DEBUG, "cannot leave the folder: %s", strerror(errno));
}

// Writing changes the profile, so a copy of this process does it.
static int dump(struct session *session, struct results *results) {
    struct profile *profile = watch_catch_up(session->watch, false);
    int status;
    pid_t writer = fork();
    if (writer == 0)
        _exit(results_write(results, profile, watch_cpu_ns(session->watch)));
    if (writer < 0 || waitpid(writer, &status, 0) != writer || !WIFEXITED(status))
        return command_fail(COMMAND_FAILED, "the process that writes the profile has failed");
    return WEXITSTATUS(status);
}

static void close_listener(struct collector *collector) {
    cleanup_close(&collector->listener);
    collector->listener = -1;
    collector->is_done = true;
}

// After a failure the recording is still there, for another try.
static int stop(struct collector *collector, struct results *results) {
    struct session *session = collector->session;
    struct results *own = session->results;
    watch_catch_up(session->watch, true);
    session->duration_ns = 1;
    int status = results->saved.flags.files.count > 0 || results->saved.options.format ||
                         own->saved.flags.files.count == 0
                     ? dump(session, results)
                     : 0;
    if (status != 0 && status != JOB_TOO_FEW_SAMPLES)
        return status;
    own->min_samples = status == 0 ? results->min_samples : 0;
    int own_status = own->saved.flags.files.count > 0 ? dump(session, own) : 0;
    if (own_status == 0 || own_status == JOB_TOO_FEW_SAMPLES)
        close_listener(collector);
    else
        own->saved.flags.files.count = 0;
    return own_status ? own_status : status;
}

static int serve(struct collector *collector, const struct request *request, size_t text_size) {
    struct session *session = collector->session;
    AUTO_RESULTS struct results results = {.min_samples = request->min_samples};
    struct error error;
    if (strcmp(request->action, "status") == 0) {
        if (session_is_over(session))
            return puts("Profiler is not active; `straddle stop` writes the last recording") < 0;
        return printf("Profiling is running for %" PRId64 " seconds, from outside\n",
                      session_age_ns(session) / NS_PER_S) < 0;
    }
    for (size_t at = strlen(request->text) + 1; at < text_size;
         at += strlen(request->text + at) + 1)
        if (!results_add_file(&results, request->text + at, session->target->pid, &error))
            return command_fail(COMMAND_FAILED, "%s", error.message);
    int status = results_prepare(&results, request->text);
    if (status != 0)
        return status;
    // What was said of the output at the start still holds, but for its format.
    const struct format *format = results.saved.options.format;
    AUTO_BUFFER struct buffer both = {0};
    buffer_printf(&both, "%s%s", buffer_text(&session->results->saved.flags.options),
                  request->text);
    options_deinit(&results.saved.options);
    if (!options_parse(&results.saved.options, buffer_text(&both), &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    results.saved.options.format = format;
    watch_log_notes(session->watch);
    return strcmp(request->action, "stop") == 0 ? stop(collector, &results)
                                                : dump(session, &results);
}

static void answer(struct collector *collector, int peer) {
    static struct request request; // too large for the stack
    int fd = -1;
    setsockopt(peer, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){10}, sizeof(struct timeval));
    memset(&request, 0, sizeof request);
    ssize_t size =
        read(peer, &request, sizeof request - 1) - (ssize_t)offsetof(struct request, text);
    bool is_whole = size > 0 && request.version == REQUEST_VERSION;
    for (int i = 0; is_whole && i <= STDERR_FILENO; i++) {
        char byte;
        is_whole = shared_receive(peer, &byte, 1, &fd) == 1 &&
                   (fd < 0 || (i == 0 ? fchdir(fd) : dup2(fd, i)) >= 0);
        cleanup_close(&fd);
        fd = -1;
    }
    int status = is_whole ? serve(collector, &request, (size_t)size) : 0;
    let_go();
    if (is_whole)
        send(peer, &status, sizeof status, MSG_NOSIGNAL);
}

static void collect(struct collector *collector) {
    struct session *session = collector->session;
    struct results *own = session->results;
    while (!collector->is_done && !session_is_interrupted() && !session_has_lost_target(session)) {
        if (session_is_over(session) && own->saved.flags.files.count > 0)
            break;
        if (session_is_over(session)) {
            watch_catch_up(session->watch, true);
            session->has_children = false; // we no longer hear of them
        }
        bool is_asked = poll(&(struct pollfd){collector->listener, POLLIN}, 1, ROUND_MS) > 0;
        AUTO_CLOSE int peer =
            is_asked ? accept4(collector->listener, NULL, NULL, SOCK_CLOEXEC) : -1;
        if (peer >= 0 && is_own_user(peer))
            answer(collector, peer);
        else
            watch_tend(session->watch);
    }
    if (!collector->is_done && own->saved.flags.files.count > 0)
        results_write(own, watch_catch_up(session->watch, true), watch_cpu_ns(session->watch));
}

// All but those that we have opened ourselves, which close on exec.
static void close_inherited(void) {
    DIR *folder = opendir("/proc/self/fd");
    for (const struct dirent *entry; folder && (entry = readdir(folder));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        if (fd > STDERR_FILENO && fcntl(fd, F_GETFD) == 0)
            close(fd);
    }
    if (folder)
        closedir(folder);
}

static int run_collector(struct session *session, int report) {
    struct sockaddr_un address;
    socklen_t size = address_of(session->target, &address);
    struct collector collector = {session, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0)};
    setsid();
    close_inherited();
    signal(SIGCHLD, SIG_DFL);
    session_catch_signals();
    int status = bind(collector.listener, (struct sockaddr *)&address, size) == 0 &&
                         listen(collector.listener, 16) == 0
                     ? session_start(session, true)
                     : command_fail(COMMAND_FAILED, "cannot make the socket @%s: %s",
                                    address.sun_path + 1, strerror(errno));
    if (status != 0)
        close_listener(&collector);
    let_go();
    if (write(report, &status, sizeof status) == sizeof status && status == 0) {
        close(report);
        collect(&collector);
    }
    return status;
}

int background_start(struct session *session) {
    int report[2];
    int status;
    pid_t collector = pipe2(report, O_CLOEXEC) == 0 ? fork() : -1;
    if (collector < 0)
        return command_fail(COMMAND_FAILED, "cannot start the collector: %s", strerror(errno));
    close(report[collector == 0 ? 0 : 1]);
    if (collector == 0)
        _exit(run_collector(session, report[1]));
    return read(report[0], &status, sizeof status) == sizeof status
               ? status
               : command_fail(COMMAND_FAILED, "the collector ended as it started");
}
