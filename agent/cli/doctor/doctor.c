// `straddle doctor`.
#include "agent/cli/doctor/doctor.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/utsname.h>

#include "agent/cli/attach/remote.h"
#include "agent/cli/attach/target_files.h"
#include "agent/cli/command.h"
#include "agent/cli/flags.h"

enum {
    LINE_WIDTH = 100
};

void doctor_say(enum verdict verdict, const char *subject, const char *format, ...) {
    static const char *const words[] = {"ok", "limited", "FAILS"};
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    int indent = printf("  %-8s %-15s", words[verdict], subject);
    int column = indent;
    // Only a terminal gets long lines folded, so that elsewhere a finding is a line.
    bool folds = isatty(STDOUT_FILENO);
    for (char *rest = text; rest;) {
        const char *word = strsep(&rest, " ");
        if (folds && column > indent && column + 1 + (int)strlen(word) > LINE_WIDTH)
            column = printf("\n%*s", indent, "") - 1;
        column += printf(" %s", word);
    }
    putchar('\n');
}

static int check_machine(void) {
    struct utsname system;
    AUTO_BUFFER struct buffer library = {0};
    struct error error;
    uname(&system);
    printf("Straddle " STRADDLE_VERSION " on %s %s, for user %u\n", system.sysname, system.release,
           geteuid());
    bool has_library = remote_find_own_library(&library, &error);
    doctor_say(has_library ? VERDICT_OK : VERDICT_FAILS, "library", "%s",
               has_library ? buffer_text(&library) : error.message);
    if (geteuid() == 0)
        doctor_say(VERDICT_OK, "attach", "to any user's JVM, in containers too");
    else
        doctor_say(VERDICT_LIMITED, "attach", "to your own JVMs; another user's takes sudo");
    doctor_check_kernel(NULL);
    puts("\n`straddle doctor PID` checks one JVM and its libraries, and `straddle ps` lists them.");
    return has_library ? 0 : COMMAND_FAILED;
}

static void describe_jvm(const struct remote *remote) {
    const struct java *java = &remote->java;
    if (java->major == 0 || (java->major >= 8 && java->major <= 25))
        doctor_say(VERDICT_OK, "JVM", "Java %s, running %s",
                   java->major ? java->version : "9 or later", java->main);
    else
        doctor_say(VERDICT_LIMITED, "JVM",
                   "Java %s is not among 8 to 25; if its layout is not recognised, stacks are "
                   "marked [java only]",
                   java->version);
    if (!target_find_library(&remote->target, "libstraddle.so"))
        doctor_say(VERDICT_LIMITED, "Java inlining",
                   "less exact in code that was compiled before the first attach, unless the JVM "
                   "has -XX:+UnlockDiagnosticVMOptions -XX:+DebugNonSafepoints");
}

static int check_process(pid_t pid, const struct debug_folders *folders) {
    AUTO_REMOTE struct remote remote;
    AUTO_BUFFER struct buffer plan = {0};
    const struct target *target = &remote.target;
    struct error error;
    bool can_attach =
        remote_init(&remote, pid, NULL, &error) && remote_plan(&remote, &plan, &error);
    if (target->proc_fd < 0 || target_has_ended(target))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    printf("Process %d (%s) of user %s", target->pid, target->name, target_user(target));
    if (!target_shares_namespace(target, "mnt") || !target_shares_namespace(target, "pid"))
        printf(", pid %d in a container", target->own_pid);
    putchar('\n');
    doctor_say(can_attach ? VERDICT_OK : VERDICT_FAILS, "attach", "%s",
               can_attach ? buffer_text(&plan) : error.message);
    if (!target_check_rights(target, &error))
        return COMMAND_FAILED;
    if (*remote.java.main && java_is_in(target))
        describe_jvm(&remote);
    doctor_check_kernel(target);
    doctor_check_libraries(target, folders);
    return can_attach ? 0 : COMMAND_FAILED;
}

static int run(int argc, char **argv) {
    AUTO_FLAGS struct flags flags;
    AUTO_OPTIONS struct options options = {0};
    AUTO_BUFFER struct buffer problem = {0};
    struct error error;
    pid_t pid;
    if (!flags_parse(&flags, argc, argv, NULL, &error) ||
        !options_parse(&options, buffer_text(&flags.options), &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (flags.words.count > 1)
        return command_fail(COMMAND_BAD_USAGE, "doctor takes one process at most");
    if (flags.words.count == 0)
        return check_machine();
    if (!java_find(flags.words.items[0], &pid, &problem))
        return command_fail(COMMAND_FAILED, "%s", buffer_text(&problem));
    return check_process(pid, &options.naming.debug_folders);
}

COMMAND(doctor, "doctor", "[--debugdir FOLDER] [PID|NAME]",
        "Say what will and will not work here, or for one process, and why.", run)
