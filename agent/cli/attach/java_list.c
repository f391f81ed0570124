// Finds JVMs among all processes.
#include "agent/cli/attach/java.h"

#include <dirent.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

static bool is_number(const char *text) {
    return *text && !text[strspn(text, "0123456789")];
}

static void add_process(java_processes *list, pid_t pid) {
    AUTO_TARGET struct target target;
    struct error ignored;
    // A child that a JVM has forked has its libraries, but one thread.
    if (!target_init(&target, pid, &ignored) || !java_is_in(&target) || target.thread_count < 2)
        return;
    struct java_process process = {.pid = pid,
                                   .own_pid = target.own_pid,
                                   .parent = target.parent,
                                   .is_contained = !target_shares_namespace(&target, "mnt") ||
                                                   !target_shares_namespace(&target, "pid"),
                                   .has_agent = target_find_library(&target, "libstraddle.so")};
    snprintf(process.user, sizeof process.user, "%s", target_user(&target));
    java_inspect(&process.java, &target);
    (void)VEC_PUSH(list, process);
}

void java_list(java_processes *list) {
    DIR *all = opendir("/proc");
    for (const struct dirent *entry; all && (entry = readdir(all));)
        if (is_number(entry->d_name))
            add_process(list, (pid_t)strtol(entry->d_name, NULL, 10));
    if (all)
        closedir(all);
}

void java_describe(struct buffer *out, const java_processes *list) {
    buffer_printf(out, "%7s  %-10s %-10s %s\n", "PID", "USER", "JAVA", "MAIN");
    VEC_EACH (process, list) {
        const struct java *java = &process->java;
        buffer_printf(out, "%7d  %-10s %-10s %s", process->pid, process->user,
                      *java->version ? java->version : "?", java->main);
        if (process->is_contained)
            buffer_printf(out, "  [pid %d in a container]", process->own_pid);
        if (process->has_agent)
            buffer_add_text(out, "  [Straddle loaded]");
        if (java->refuses_attach || java->refuses_agents)
            buffer_add_text(out, "  [refuses attach]");
        buffer_add_byte(out, '\n');
    }
}

// `org.example.Main` goes by `Main` too, and `/opt/app.jar` by `app.jar` and `app`. A part of a
// name is not enough, since we would then load code into a process that the user did not mean.
static bool goes_by(const char *main, const char *word) {
    const char *slash = strrchr(main, '/');
    const char *file = slash ? slash + 1 : main;
    const char *dot = strrchr(file, '.');
    if (strcasecmp(main, word) == 0 || strcasecmp(file, word) == 0)
        return true;
    if (dot && (strcmp(dot, ".jar") == 0 || strcmp(dot, ".war") == 0 || strcmp(dot, ".java") == 0))
        return strlen(word) == (size_t)(dot - file) && strncasecmp(file, word, strlen(word)) == 0;
    return dot && strcasecmp(dot + 1, word) == 0;
}

bool java_find(const char *word, pid_t *pid, struct buffer *problem) {
    if (is_number(word) && strlen(word) < 10 && (*pid = (pid_t)strtol(word, NULL, 10)) > 0)
        return true;
    java_processes list = {0};
    java_list(&list);
    size_t count = 0;
    VEC_EACH (process, &list)
        if (strcmp(word, "jps") == 0 || goes_by(process->java.main, word))
            list.items[count++] = *process;
    if (count == 1) {
        *pid = list.items[0].pid;
    } else if (list.count == 0) {
        buffer_printf(problem, "no JVM is named '%s': none is running", word);
    } else {
        if (count == 0)
            buffer_printf(problem, "no JVM is named '%s'; these are running:\n", word);
        else
            buffer_printf(problem, "%zu JVMs match '%s'; give the PID of one:\n", count, word);
        list.count = count ? count : list.count;
        java_describe(problem, &list);
        problem->size -= problem->size > 0;
    }
    VEC_DEINIT(&list);
    return count == 1;
}
