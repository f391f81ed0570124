#include "agent/options/path.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

// `*at` is just past a `%`, and is moved past the field.
static bool add_field(struct buffer *out, const char **at, const char *pattern, unsigned number,
                      struct error *error) {
    char text[256] = "";
    char letter = *(*at)++;
    const char *closing = strchr(*at, '}');
    if (letter == 'p') {
        buffer_printf(out, "%d", getpid());
    } else if (letter == 't') {
        time_t now = time(NULL);
        struct tm local;
        strftime(text, sizeof text, "%Y%m%d-%H%M%S", localtime_r(&now, &local));
    } else if (letter == 'h') {
        gethostname(text, sizeof text - 1);
    } else if (letter == 'n') {
        bool has_limit = **at == '{' && closing;
        unsigned long limit = has_limit ? strtoul(*at + 1, NULL, 10) : 0;
        buffer_printf(out, "%lu", limit ? number % limit : number);
        *at = has_limit ? closing + 1 : *at;
    } else if (letter == '{') {
        AUTO_FREE char *name = closing ? strndup(*at, (size_t)(closing - *at)) : NULL;
        const char *value = name ? getenv(name) : NULL;
        if (!name)
            return error_set(error, "cannot expand %s: a '}' is missing", pattern);
        if (!value)
            return error_set(error, "cannot expand %s: %s is not set in the environment", pattern,
                             name);
        buffer_add_text(out, value);
        *at = closing + 1;
    } else {
        buffer_add_byte(out, '%');
        *at -= letter != '%';
    }
    buffer_add_text(out, text);
    return true;
}

bool path_expand(struct buffer *out, const char *pattern, unsigned number, struct error *error) {
    AUTO_BUFFER struct buffer name = {0};
    for (const char *at = pattern; *at;) {
        if (*at++ != '%')
            buffer_add_byte(&name, at[-1]);
        else if (!add_field(&name, &at, pattern, number, error))
            return false;
    }
    if (buffer_text(&name)[0] != '/') {
        AUTO_FREE char *folder = getcwd(NULL, 0);
        if (!folder)
            return error_set(error, "cannot find the current folder, for %s: %s", pattern,
                             strerror(errno));
        buffer_printf(out, "%s%s", folder, folder[1] ? "/" : "");
    }
    buffer_add_text(out, buffer_text(&name));
    return (!name.failed && !out->failed) ||
           error_set(error, "out of memory for the name %s", pattern);
}

bool path_make_folders(const char *path, struct error *error) {
    AUTO_FREE char *folder = strdup(path);
    for (char *slash = folder; slash && *slash && (slash = strchr(slash + 1, '/'));) {
        struct stat status;
        *slash = '\0';
        if (stat(folder, &status) != 0 && mkdir(folder, 0777) != 0 && errno != EEXIST)
            return error_set(error, "cannot write %s: cannot create the folder %s: %s", path,
                             folder, strerror(errno));
        *slash = '/';
    }
    return true;
}
