// The entry points of the JVM: -agentpath, and its attach protocol.
#include <fcntl.h>
#include <string.h>

#include "agent/options/options.h"
#include "agent/recorder/first_copy.h"
#include "agent/recorder/session.h"

enum {
    ATTACH_BAD_OPTIONS = 100,
    ATTACH_FAILED = 200,
    REQUEST_VERSION = 1
};

static enum session_status execute(JavaVM *java_vm, bool is_running, const char *text,
                                   struct session_reply *reply) {
    struct error error;
    if (session_connect(java_vm, is_running, &error))
        return session_execute(text, !is_running, reply);
    buffer_add_text(&reply->text, error.message);
    return SESSION_FAILED;
}

// Always succeeds: whatever is wrong with the profiling, the application runs.
JNIEXPORT jint JNICALL Agent_OnLoad(JavaVM *java_vm, char *text, void *reserved) {
    FORWARD_TO_FIRST_COPY(Agent_OnLoad, java_vm, text, reserved);
    static bool has_started;
    AUTO_OPTIONS struct options options;
    AUTO_SESSION_REPLY struct session_reply reply = {0};
    struct error error;
    bool is_valid = options_parse(&options, text, &error);
    bool starts = options.action == ACTION_START || options.action == ACTION_RESUME;
    if (has_started) {
        log_write(LOG_WARN, "the agent is given twice; ignoring the second, with options '%s'",
                  text ? text : "");
    } else if (!is_valid || starts || options.http) {
        has_started = execute(java_vm, false, text, &reply) == SESSION_OK;
        if (!has_started)
            log_write(LOG_ERROR, "%s; the application runs unprofiled", buffer_text(&reply.text));
    } else {
        // A later recording then finds exact debug data in all compiled code.
        session_connect(java_vm, false, &error);
        if (options.action == ACTION_VERSION)
            log_write(LOG_INFO, "Straddle " STRADDLE_VERSION);
        else if (text && *text)
            log_write(LOG_WARN, "not profiling, because the options lack 'start'");
    }
    return JNI_OK;
}

// The protocol passes about 1,000 bytes in and a number out. So the `straddle` command puts its
// options into a file, whose content we replace by the reply; see docs/attach.md.
static enum session_status serve_request(JavaVM *java_vm, const char *path) {
    AUTO_BUFFER struct buffer text = {0};
    AUTO_SESSION_REPLY struct session_reply reply = {0};
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
    if (fd < 0 || !buffer_read_file(&text, path)) {
        log_write(LOG_ERROR, "cannot read the request %s", path);
        return SESSION_FAILED;
    }
    enum session_status status = execute(java_vm, true, buffer_text(&text), &reply);
    text.size = 0;
    buffer_printf(&text, "straddle %d\nstatus %d\n%s\n", REQUEST_VERSION, status,
                  buffer_text(&reply.facts));
    bool is_sent =
        ftruncate(fd, 0) == 0 && buffer_write(&text, fd) && buffer_write(&reply.text, fd);
    return is_sent || status != SESSION_OK ? status : SESSION_FILE_ERROR;
}

JNIEXPORT jint JNICALL Agent_OnAttach(JavaVM *java_vm, char *text, void *reserved) {
    FORWARD_TO_FIRST_COPY(Agent_OnAttach, java_vm, text, reserved);
    static const char request[] = "request=";
    AUTO_SESSION_REPLY struct session_reply reply = {0};
    bool is_request = text && strncmp(text, request, strlen(request)) == 0;
    enum session_status status = is_request ? serve_request(java_vm, text + strlen(request))
                                            : execute(java_vm, true, text, &reply);
    // Nobody else would see it.
    if (!is_request && status != SESSION_OK)
        log_write(LOG_ERROR, "%s", buffer_text(&reply.text));
    else if (!is_request && strcmp(buffer_text(&reply.text), "OK") != 0)
        buffer_write(&reply.text, log_descriptor());
    return status == SESSION_OK            ? 0
           : status == SESSION_BAD_OPTIONS ? ATTACH_BAD_OPTIONS
                                           : ATTACH_FAILED;
}
