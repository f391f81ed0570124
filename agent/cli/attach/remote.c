#include "agent/cli/attach/remote.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

#include "agent/cli/attach/target_files.h"
#include "native/base/hash.h"

#define LIBRARY_NAME "libstraddle.so"
#define REPLY_START "straddle 1\n"

enum {
    MOST_TRIES = 200,
    RETRY_US = 100000
};

void remote_reply_deinit(struct remote_reply *reply) {
    buffer_deinit(&reply->files);
    buffer_deinit(&reply->warnings);
    buffer_deinit(&reply->text);
    *reply = (struct remote_reply){0};
}

static bool explain_refusal(const struct target *target, struct error *error) {
    return error_set(error,
                     "process %d does not let agents be loaded while it runs; restart it with "
                     "-XX:+EnableDynamicAgentLoading, or with -agentpath",
                     target->pid);
}

bool remote_init(struct remote *remote, pid_t pid, const char *library, struct error *error) {
    *remote = (struct remote){0};
    struct target *target = &remote->target;
    if (!target_init(target, pid, error) || !protocol_check(target, &remote->java, error))
        return false;
    if (remote->java.refuses_agents)
        return explain_refusal(target, error);
    if (!library && target_find_library(target, "ld-musl"))
        return error_set(error,
                         "process %d runs on musl, as in Alpine images, and " LIBRARY_NAME
                         " needs glibc; use an image with glibc",
                         target->pid);
    if (library && !target_find_library(target, LIBRARY_NAME))
        buffer_add_text(&remote->library, library);
    return true;
}

void remote_deinit(struct remote *remote) {
    target_deinit(&remote->target);
    buffer_deinit(&remote->library);
}

bool remote_find_own_library(struct buffer *path, struct error *error) {
    AUTO_FREE char *folder = realpath("/proc/self/exe", NULL);
    if (!folder)
        return error_set(error, "cannot find this program's own file: %s", strerror(errno));
    *strrchr(folder, '/') = '\0';
    static const char *const places[] = {"../lib", ".", "../lib64"};
    for (size_t i = 0; i < ARRAY_LEN(places); i++) {
        char guess[4096];
        snprintf(guess, sizeof guess, "%s/%s/" LIBRARY_NAME, folder, places[i]);
        AUTO_FREE char *found = realpath(guess, NULL);
        if (found) {
            buffer_add_text(path, found);
            return true;
        }
    }
    return error_set(error,
                     "cannot find " LIBRARY_NAME " in %s/../lib or in %s; put it there, or name it "
                     "with --libpath",
                     folder, folder);
}

static bool can_load(const struct target *target, const char *path) {
    AUTO_CLOSE int ours = open(path, O_PATH | O_CLOEXEC);
    AUTO_CLOSE int its = target_open(target, path, O_RDONLY);
    struct statvfs mount;
    return its >= 0 && target_sees(target, path, O_RDONLY, ours) && fstatvfs(its, &mount) == 0 &&
           !(mount.f_flag & ST_NOEXEC);
}

static bool carry_file(const struct target_folder *folder, const struct target *target,
                       const char *name, int from, struct error *error) {
    struct stat wanted;
    struct stat there;
    return (fstat(from, &wanted) == 0 &&
            fstatat(folder->fd, name, &there, AT_SYMLINK_NOFOLLOW) == 0 &&
            there.st_size == wanted.st_size) ||
           target_folder_add(folder, target, name, from, error);
}

// The copy stays, since the agent may start the command beside it at any time, to read debug info.
// All of a user's JVMs share one for each build.
static bool carry_library(struct remote *remote, const char *path, struct error *error) {
    AUTO_CLOSE int library = open(path, O_RDONLY | O_CLOEXEC);
    AUTO_CLOSE int command = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);
    AUTO_BUFFER struct buffer content = {0};
    if (library < 0 || !buffer_read_file(&content, path))
        return error_set(error, "cannot read %s: %s", path, strerror(errno));
    char key[24];
    snprintf(key, sizeof key, "%016" PRIx64, hash_bytes(0, content.data, content.size));
    AUTO_TARGET_FOLDER struct target_folder folder = {0};
    if (!target_folder_init(&folder, &remote->target, key, FOLDER_FOR_CODE, error) ||
        !carry_file(&folder, &remote->target, LIBRARY_NAME, library, error))
        return false;
    struct error cause;
    if (command >= 0 && !carry_file(&folder, &remote->target, "straddle", command, &cause))
        fprintf(stderr, "straddle: warning: %s; native frames will lack inlining and lines\n",
                cause.message);
    buffer_printf(&remote->library, "%s/" LIBRARY_NAME, buffer_text(&folder.path));
    return true;
}

static bool choose_library(struct remote *remote, struct error *error) {
    const struct target *target = &remote->target;
    const struct target_library *loaded = target_find_library(target, LIBRARY_NAME);
    if (loaded) {
        // The loader knows a library by its soname too, when its file is gone or replaced.
        AUTO_CLOSE int fd = loaded->is_deleted ? -1 : target_open(target, loaded->path, O_RDONLY);
        buffer_add_text(&remote->library, fd >= 0 ? loaded->path : LIBRARY_NAME);
        return true;
    }
    AUTO_BUFFER struct buffer path = {0};
    if (!remote_find_own_library(&path, error))
        return false;
    if (!can_load(target, buffer_text(&path)))
        return carry_library(remote, buffer_text(&path), error);
    buffer_add_text(&remote->library, buffer_text(&path));
    return true;
}

bool remote_plan(struct remote *remote, struct buffer *plan, struct error *error) {
    const struct target *target = &remote->target;
    const struct target_library *loaded = target_find_library(target, LIBRARY_NAME);
    AUTO_BUFFER struct buffer path = {0};
    AUTO_TARGET_FOLDER struct target_folder folder = {0};
    char key[32];
    snprintf(key, sizeof key, "trial-%d", getpid());
    if (!loaded && !remote_find_own_library(&path, error))
        return false;
    if (loaded || can_load(target, buffer_text(&path))) {
        buffer_printf(plan, loaded ? "it has loaded %s" : "it can load %s",
                      loaded ? loaded->path : buffer_text(&path));
        return true;
    }
    if (!target_folder_init(&folder, target, key, FOLDER_FOR_CODE, error))
        return false;
    target_folder_remove(&folder, target);
    const char *place = buffer_text(&folder.path);
    buffer_printf(plan, "the library will be copied into its %.*s",
                  MAX((int)(strrchr(place, '/') - place), 1), place);
    return true;
}

static void read_fact(struct remote_reply *reply, const char *word, const char *value) {
    if (strcmp(word, "status") == 0)
        reply->status = strtol(value, NULL, 10);
    else if (strcmp(word, "running") == 0)
        reply->is_running = *value == '1';
    else if (strcmp(word, "samples") == 0)
        reply->samples = strtoll(value, NULL, 10);
    else if (strcmp(word, "file") == 0)
        buffer_add(&reply->files, value, strlen(value) + 1);
    else if (strcmp(word, "warning") == 0)
        buffer_add(&reply->warnings, value, strlen(value) + 1);
}

static bool read_reply(int fd, struct remote_reply *reply) {
    AUTO_BUFFER struct buffer all = {0};
    char piece[16384];
    for (ssize_t size; (size = pread(fd, piece, sizeof piece, (off_t)all.size)) > 0 && !all.failed;)
        buffer_add(&all, piece, (size_t)size);
    char *end = strstr(buffer_text(&all), "\n\n");
    if (!end || strncmp(all.data, REPLY_START, strlen(REPLY_START)) != 0)
        return false;
    buffer_add(&reply->text, end + 2, all.size - (size_t)(end + 2 - all.data));
    *end = '\0';
    for (char *rest = all.data; rest;) {
        char *value = strsep(&rest, "\n");
        const char *word = strsep(&value, " ");
        read_fact(reply, word, value ? value : "");
    }
    return true;
}

// What the JVM says differs by version. JDK 8 gives a number and no more.
static bool explain_no_reply(struct remote *remote, long code, struct buffer *answer,
                             struct error *error) {
    const struct target *target = &remote->target;
    for (size_t i = 0; i < answer->size; i++)
        if ((unsigned char)answer->data[i] < ' ')
            answer->data[i] = ' ';
    while (answer->size > 0 && answer->data[answer->size - 1] == ' ')
        answer->size--;
    const char *text = buffer_text(answer);
    if (strstr(text, "EnableDynamicAgentLoading"))
        return explain_refusal(target, error);
    if (code == 0 && (strstr(text, "return code") || !text[strspn(text, "-0123456789")]))
        return error_set(error,
                         "%s in process %d gave no reply; its temp folder may be full, or it is "
                         "another version's library; see that process's stderr",
                         buffer_text(&remote->library), target->pid);
    return error_set(
        error,
        "process %d cannot load %s (%.500s); it must be able to read and map the file, "
        "and have a glibc as new as the one that it was built with",
        target->pid, buffer_text(&remote->library), *text ? text : "the JVM gives no reason");
}

static bool exchange(struct remote *remote, struct target_folder *folder, const char *options,
                     struct remote_reply *reply, struct error *error) {
    AUTO_BUFFER struct buffer name = {0};
    AUTO_CLOSE int fd = -1;
    {
        SCOPED_AS_TARGET(&remote->target);
        fd = files_create_unique(folder->fd, 0600, &name);
    }
    if (fd < 0 || write(fd, options, strlen(options)) != (ssize_t)strlen(options))
        return error_set(error, "cannot write to %s of process %d: %s", buffer_text(&folder->path),
                         remote->target.pid, strerror(errno));
    AUTO_BUFFER struct buffer argument = {0};
    AUTO_BUFFER struct buffer answer = {0};
    buffer_printf(&argument, "request=%s/%s", buffer_text(&folder->path), buffer_text(&name));
    const char *words[] = {"load", buffer_text(&remote->library), "true", buffer_text(&argument)};
    long code;
    if (!protocol_run(&remote->target, &remote->java, words, &code, &answer, error))
        return false;
    if (!read_reply(fd, reply))
        return explain_no_reply(remote, code, &answer, error);
    if (reply->status == REMOTE_OK && strstr(buffer_text(&answer), "200"))
        return error_set(error, "the reply of process %d was cut short; is its %s full?",
                         remote->target.pid, buffer_text(&folder->path));
    return reply->status == REMOTE_OK || error_set(error, "%s", buffer_text(&reply->text));
}

bool remote_execute(struct remote *remote, const char *options, struct remote_reply *reply,
                    struct error *error) {
    remote_reply_deinit(reply);
    char key[48];
    snprintf(key, sizeof key, "request-%d-%d", remote->target.pid, getpid());
    AUTO_TARGET_FOLDER struct target_folder folder = {0};
    if ((remote->library.size == 0 && !choose_library(remote, error)) ||
        !target_folder_init(&folder, &remote->target, key, FOLDER_FOR_DATA, error))
        return false;
    // A JVM listens a little before it takes agents. It says so in these words, and so does ours.
    bool is_done;
    for (int tries = 0; !(is_done = exchange(remote, &folder, options, reply, error)) &&
                        strstr(error->message, "live phase") && tries < MOST_TRIES;
         tries++) {
        remote_reply_deinit(reply);
        usleep(RETRY_US);
    }
    target_folder_empty(&folder, &remote->target);
    target_folder_remove(&folder, &remote->target);
    return is_done;
}
