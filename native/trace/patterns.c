#include "native/trace/patterns.h"

#include <string.h>

#include "native/symbols/demangle.h"

static const char identifier[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_";

static bool glob_fits(const char *pattern, const char *text) {
    const char *after_star = NULL;
    const char *retry = NULL;
    while (*text) {
        if (*pattern == '*') {
            after_star = ++pattern;
            retry = text;
        } else if (*pattern == *text) {
            pattern++;
            text++;
        } else if (after_star) {
            pattern = after_star;
            text = ++retry;
        } else {
            return false;
        }
    }
    return pattern[strspn(pattern, "*")] == '\0';
}

// Demangling every symbol of a large library takes seconds. Mangling keeps an identifier as it is,
// except for operators, built-in types and the abbreviations of a few names in `std`.
static char *find_clue(const char *text) {
    static const char abbreviated[] =
        "std allocator basic_string basic_istream basic_ostream basic_iostream";
    const char *best = "";
    size_t best_length = 0;
    bool is_plain = !strpbrk(text, "<({[ ") && !strstr(text, "operator");
    for (const char *at = text; is_plain && *at;) {
        size_t length = strspn(at, identifier);
        if (length > best_length && !memmem(abbreviated, sizeof abbreviated, at, length)) {
            best = at;
            best_length = length;
        }
        at += MAX(length, 1U);
    }
    return strndup(best, best_length);
}

static bool init_plain(struct trace_pattern *pattern, const char *text) {
    *pattern = (struct trace_pattern){strdup(text), find_clue(text), !strchr(text, '*'),
                                      strpbrk(text, "./") != NULL};
    char *slash = strstr(text, "operator/") ? NULL : pattern->text;
    while (slash && (slash = strchr(slash, '/')))
        *slash = '.';
    return pattern->text && pattern->clue;
}

bool trace_pattern_init(struct trace_pattern *pattern, const char *text) {
    const char *dots = strstr(text, "..");
    if (!dots)
        return init_plain(pattern, text);
    *pattern = (struct trace_pattern){
        .text = strdup(text), .is_exact = true, .ends = calloc(2, sizeof *pattern)};
    AUTO_FREE char *first = strndup(text, (size_t)(dots - text));
    return pattern->text && pattern->ends && first && init_plain(&pattern->ends[0], first) &&
           init_plain(&pattern->ends[1], dots + 2);
}

void trace_pattern_deinit(struct trace_pattern *pattern) {
    for (size_t i = 0; pattern->ends && i < 2; i++) {
        free(pattern->ends[i].text);
        free(pattern->ends[i].clue);
    }
    free(pattern->ends);
    free(pattern->text);
    free(pattern->clue);
}

void trace_pattern_name(const struct trace_pattern *pattern, struct buffer *name) {
    name->size = 0;
    if (pattern->ends || !demangle_add(name, pattern->text)) {
        name->size = 0;
        buffer_add_text(name, pattern->text);
    }
}

static bool fits_without_templates(const char *pattern, const char *name) {
    AUTO_BUFFER struct buffer bare = {0};
    int depth = 0;
    for (const char *at = name; *at && depth >= 0; at++) {
        depth += *at == '<';
        if (depth == 0)
            buffer_add_byte(&bare, *at);
        depth -= *at == '>';
    }
    return depth == 0 && glob_fits(pattern, buffer_text(&bare));
}

// The JNI specification, "Resolving Native Method Names".
static void add_method_name(struct buffer *out, const char *mangled) {
    for (const char *at = mangled; *at; at++) {
        if (at[0] != '_') {
            buffer_add_byte(out, *at);
        } else if (at[1] == '_' && at[2] != '0' && at[2] != '1') {
            return; // the signature follows
        } else if (at[1] == '1') {
            buffer_add_byte(out, *at++);
        } else if (at[1] == '0' && strspn(at + 2, "0123456789abcdef") >= 4) {
            unsigned long unit = strtoul((char[]){at[2], at[3], at[4], at[5], 0}, NULL, 16);
            int tails = (unit >= 0x80) + (unit >= 0x800);
            buffer_add_byte(out, (int)(unit >> 6 * tails) | (tails ? 0xff80 >> tails & 0xff : 0));
            while (tails-- > 0)
                buffer_add_byte(out, 0x80 | (int)(unit >> 6 * tails & 0x3f));
            at += 5;
        } else {
            buffer_add_byte(out, '.');
        }
    }
}

bool trace_pattern_fits_method(const struct trace_pattern *pattern, const char *method,
                               struct buffer *name) {
    if (!pattern->may_be_java || !glob_fits(pattern->text, method))
        return false;
    name->size = 0;
    buffer_add_text(name, method);
    return true;
}

bool trace_pattern_fits_symbol(const struct trace_pattern *pattern, const char *symbol,
                               struct buffer *name) {
    static const char jni[] = "Java_";
    if (pattern->may_be_java && strncmp(symbol, jni, strlen(jni)) == 0) {
        AUTO_BUFFER struct buffer method = {0};
        add_method_name(&method, symbol + strlen(jni));
        return trace_pattern_fits_method(pattern, buffer_text(&method), name);
    }
    if (pattern->ends || !strstr(symbol, pattern->clue))
        return false;
    name->size = 0;
    bool is_mangled = demangle_add(name, symbol);
    const char *text = buffer_text(name);
    // A wildcard would find names of types in a mangled symbol.
    bool tries_raw = pattern->is_exact || (is_mangled && pattern->text[0] == '_');
    if (!glob_fits(pattern->text, text) && !(tries_raw && glob_fits(pattern->text, symbol)) &&
        !(is_mangled && strchr(text, '<') && fits_without_templates(pattern->text, text)))
        return false;
    if (pattern->is_exact)
        trace_pattern_name(pattern, name);
    return true;
}
