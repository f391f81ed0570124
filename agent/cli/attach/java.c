#include "agent/cli/attach/java.h"

#include <stdio.h>
#include <string.h>

#include "agent/cli/attach/target_files.h"
#include "native/base/cursor.h"

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool java_is_in(const struct target *target) {
    return target->root_fd < 0 ? strcmp(target->name, "java") == 0
                               : target_find_library(target, "libjvm.so") != NULL;
}

// Gives the bytes from a counter's value to the end of its entry. The layout is that of version 2,
// which JDK 8 to 25 write.
static struct cursor find_counter(const struct buffer *file, const char *name) {
    enum {
        ENTRY_OFFSET_AT = 24
    };
    struct cursor header = cursor_of(file->data, file->size);
    bool is_known = cursor_unsigned(&header, 4) == 0xc0c0feca;
    cursor_take(&header, ENTRY_OFFSET_AT - 4);
    struct cursor entries = cursor_of(file->data, file->size);
    cursor_take(&entries, cursor_unsigned(&header, 4));
    for (uint64_t left = cursor_unsigned(&header, 4); is_known && left > 0; left--) {
        struct cursor fields = entries;
        uint64_t size = cursor_unsigned(&fields, 4);
        uint64_t name_at = cursor_unsigned(&fields, 4);
        cursor_take(&fields, 8);
        uint64_t value_at = cursor_unsigned(&fields, 4);
        const uint8_t *entry = cursor_take(&entries, size);
        if (!entry || size == 0)
            break;
        if (name_at + strlen(name) < size && value_at < size &&
            memcmp(entry + name_at, name, strlen(name) + 1) == 0)
            return cursor_of(entry + value_at, size - value_at);
    }
    return cursor_of("", 0);
}

// Copies up to the first space or control character.
static void copy_word(char *to, size_t size, const void *from, size_t most) {
    size_t length = 0;
    while (length < most && ((const unsigned char *)from)[length] > ' ')
        length++;
    snprintf(to, size, "%.*s", (int)length, (const char *)from);
}

static void read_counters(struct java *java, const struct target *target) {
    AUTO_BUFFER struct buffer file = {0};
    if (target->perf_data_path.size == 0)
        return;
    AUTO_FREE char *path = strndup(target->perf_data_path.data, target->perf_data_path.size);
    if (!path || !target_read_file(target, path, &file))
        return;
    java->has_counters = true;
    struct cursor value = find_counter(&file, "sun.rt.createVmEndTime");
    java->has_started = cursor_unsigned(&value, 8) != 0;
    value = find_counter(&file, "sun.rt.jvmCapabilities");
    if (value.size > 0 && value.data[0])
        java->refuses_attach = value.data[0] == '0';
    value = find_counter(&file, "sun.rt.javaCommand");
    if (value.size > 0 && value.data[0] > ' ')
        copy_word(java->main, sizeof java->main, value.data, value.size);
    value = find_counter(&file, "java.property.java.version");
    if (value.size > 0 && value.data[0] > ' ')
        copy_word(java->version, sizeof java->version, value.data, value.size);
}

// libjvm.so is two to four folders below the JDK's `release` file.
static void read_release(struct java *java, const struct target *target) {
    static const char label[] = "JAVA_VERSION=\"";
    const struct target_library *library = target_find_library(target, "libjvm.so");
    AUTO_FREE char *folder = library ? strdup(library->path) : NULL;
    AUTO_BUFFER struct buffer text = {0};
    char *slash;
    for (int up = 0; up < 5 && folder && !*java->version && (slash = strrchr(folder, '/')); up++) {
        char path[4096];
        *slash = '\0';
        snprintf(path, sizeof path, "%s/release", folder);
        const char *at =
            target_read_file(target, path, &text) ? strstr(buffer_text(&text), label) : NULL;
        if (at)
            copy_word(java->version, sizeof java->version, at + strlen(label),
                      strcspn(at + strlen(label), "\""));
    }
    // Some builds lack the file. The folder for the processor went with JDK 9.
    if (!*java->version && library && strstr(library->path, "/lib/amd64/"))
        snprintf(java->version, sizeof java->version, "1.8");
}

static void read_flag(struct java *java, const char *word) {
    if (starts_with(word, "-XX:"))
        word += strlen("-XX:");
    bool has_sign = *word == '+' || *word == '-';
    if (strcmp(word, "-Xrs") == 0)
        java->ignores_signals = true;
    else if (has_sign && strcmp(word + 1, "ReduceSignalUsage") == 0)
        java->ignores_signals = *word == '+';
    else if (has_sign && strcmp(word + 1, "DisableAttachMechanism") == 0)
        java->refuses_attach = *word == '+';
    else if (has_sign && strcmp(word + 1, "EnableDynamicAgentLoading") == 0)
        java->refuses_agents = *word == '-';
}

static void read_flags(struct java *java, const char *text) {
    AUTO_FREE char *words = strdup(text);
    for (char *rest = words; rest;)
        read_flag(java, strsep(&rest, " \t\r\n\"'"));
}

static void read_flag_file(struct java *java, const struct target *target, const char *name) {
    char folder[2048] = "";
    char path[4096];
    AUTO_BUFFER struct buffer text = {0};
    if (*name != '/' && readlinkat(target->proc_fd, "cwd", folder, sizeof folder - 1) < 0)
        return;
    snprintf(path, sizeof path, "%s/%s", folder, name);
    if (!target_read_file(target, path, &text) || !*buffer_text(&text))
        return;
    for (char *rest = text.data; rest;) {
        char *line = strsep(&rest, "\n");
        read_flags(java, strsep(&line, "#"));
    }
}

static void read_variable(struct java *java, struct buffer *environment, const char *prefix) {
    const char *all = buffer_text(environment);
    for (const char *at = all; at < all + environment->size; at += strlen(at) + 1)
        if (starts_with(at, prefix))
            read_flags(java, at + strlen(prefix));
}

static bool takes_value(const char *option) {
    static const char options[] =
        " -cp -classpath --class-path -p --module-path --upgrade-module-path --add-modules "
        "--limit-modules --add-reads --add-exports --add-opens --patch-module --source "
        "--enable-native-access ";
    char spaced[40];
    snprintf(spaced, sizeof spaced, " %s ", option);
    return strstr(options, spaced);
}

// The launcher's options end at the main class or jar.
static void read_arguments(struct java *java, const struct target *target, bool may_open) {
    AUTO_BUFFER struct buffer arguments = {0};
    target_read(target, "cmdline", &arguments);
    const char *all = buffer_text(&arguments);
    bool is_launcher = strcmp(target->name, "java") == 0;
    const char *before = "";
    for (const char *at = all + strlen(all) + 1; at < all + arguments.size;
         before = at, at += strlen(at) + 1) {
        if (*at == '@' || starts_with(at, "-XX:Flags=") || starts_with(at, "-XX:VMOptionsFile=")) {
            if (may_open)
                read_flag_file(java, target, *at == '@' ? at + 1 : strchr(at, '=') + 1);
        } else if (*at == '-') {
            read_flag(java, starts_with(at, "-J") ? at + 2 : at);
        } else if (is_launcher && !takes_value(before)) {
            copy_word(java->main, sizeof java->main, at, strlen(at));
            return;
        }
    }
}

void java_inspect(struct java *java, const struct target *target) {
    struct error ignored;
    bool may_open = target_check_rights(target, &ignored);
    AUTO_BUFFER struct buffer environment = {0};
    *java = (struct java){0};
    snprintf(java->main, sizeof java->main, "%s", target->name);
    target_read(target, "environ", &environment);
    read_variable(java, &environment, "JAVA_TOOL_OPTIONS=");
    read_variable(java, &environment, "JDK_JAVA_OPTIONS=");
    read_arguments(java, target, may_open);
    read_variable(java, &environment, "_JAVA_OPTIONS=");
    if (may_open) {
        read_counters(java, target);
        read_release(java, target);
    }
    java->major = (int)strtol(java->version + (starts_with(java->version, "1.") ? 2 : 0), NULL, 10);
    java->refuses_agents &= java->major != 8; // which has no such flag
}
