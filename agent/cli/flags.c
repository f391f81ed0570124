#include "agent/cli/flags.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#include "agent/options/option_table.h"

static const struct {
    char letter;
    const char *name;
} letters[] = {
    {'e', "event"},   {'i', "interval"}, {'f', "file"},     {'t', "threads"},  {'j', "jstackdepth"},
    {'s', "simple"},  {'n', "norm"},     {'g', "sig"},      {'a', "ann"},      {'l', "lib"},
    {'I', "include"}, {'X', "exclude"},  {'L', "loglevel"}, {'F', "features"}, {'v', "version"},
};

// Those of async-profiler's options that we ignore, and whose flags take a value.
static const char ignored_with_value[] =
    " proc jfropts features clock begin end libpath target-cpu server safemode width height ";

struct reader {
    struct flags *flags;
    char **next;
    char **end;
    const char *given; // the value after `=`, or NULL
};

void flags_deinit(struct flags *flags) {
    buffer_deinit(&flags->options);
    VEC_DEINIT(&flags->words);
    VEC_DEINIT(&flags->files);
}

void flags_add_option(struct buffer *options, const char *name, const char *value) {
    buffer_printf(options, "%s%s", name, value ? "=" : "");
    for (; value && *value; value++)
        buffer_add_byte(options, *value == ',' ? OPTIONS_COMMA : *value);
    buffer_add_byte(options, ',');
}

static const char *take_value(struct reader *reader) {
    return reader->given ? reader->given : reader->next < reader->end ? *reader->next++ : NULL;
}

// A value that may be left out is taken if it is an amount. A last, bare number is a process.
static bool has_optional_value(const struct reader *reader, const struct option_row *row) {
    const char *next = reader->next < reader->end ? *reader->next : "";
    bool is_last = reader->next + 1 >= reader->end;
    if (strcmp(row->value, "[SETTINGS]") == 0 || strcmp(row->value, "[THREADS]") == 0)
        return *next != '-' && !is_last;
    return isdigit((unsigned char)*next) && (!is_last || next[strspn(next, "0123456789")]);
}

static void add_path(struct buffer *options, const char *name, const char *path) {
    AUTO_FREE char *folder = *path == '/' || *path == '%' ? NULL : getcwd(NULL, 0);
    AUTO_BUFFER struct buffer whole = {0};
    buffer_printf(&whole, "%s%s%s", folder ? folder : "", folder ? "/" : "", path);
    flags_add_option(options, name, buffer_text(&whole));
}

static bool read_row(struct reader *reader, const struct option_row *row, const char *flag,
                     struct error *error) {
    struct flags *flags = reader->flags;
    const char *value = reader->given;
    if (row->value && (row->value[0] != '[' || has_optional_value(reader, row)) &&
        !(value = take_value(reader)))
        return error_set(error, "%s needs a value: %s", flag, row->value);
    if (strcmp(row->name, "file") == 0)
        return VEC_PUSH(&flags->files, value) || error_set(error, "out of memory");
    if (value && strcmp(row->name, "event") == 0) // it may list several
        buffer_printf(&flags->options, "event=%s,", value);
    else if (value && row->value &&
             (strcmp(row->value, "PATH") == 0 || strcmp(row->value, "FOLDER") == 0))
        add_path(&flags->options, row->name, value);
    else
        flags_add_option(&flags->options, row->name, value);
    return true;
}

static bool read_ignored(struct reader *reader, const char *name) {
    for (const char *const *ignored = option_names_ignored; *ignored; ignored++) {
        if (strcmp(name, *ignored) != 0)
            continue;
        char spaced[64];
        snprintf(spaced, sizeof spaced, " %s ", name);
        flags_add_option(&reader->flags->options, name,
                         strstr(ignored_with_value, spaced) ? take_value(reader) : reader->given);
        return true;
    }
    return false;
}

static bool read_own(struct reader *reader, const struct flag *own, const char *flag,
                     struct error *error) {
    if (!own->value && reader->given)
        return error_set(error, "--%s takes no value", own->name);
    *own->found = own->value ? take_value(reader) : "";
    return *own->found || error_set(error, "%s needs a value: %s", flag, own->value);
}

static bool read_flag(struct reader *reader, const char *flag, const struct flag *own,
                      struct error *error) {
    char name[48] = "";
    char letter = '\0';
    if (flag[1] == '-') {
        const char *equals = strchr(flag, '=');
        snprintf(name, sizeof name, "%.*s", (int)strcspn(flag + 2, "="), flag + 2);
        reader->given = equals ? equals + 1 : NULL;
    } else {
        letter = flag[1];
        reader->given = flag[2] ? flag + 2 : NULL;
    }
    for (; own && own->name; own++)
        if (own->found && (letter ? letter == own->letter : strcmp(name, own->name) == 0))
            return read_own(reader, own, flag, error);
    if (letter == 'o' || strcmp(name, "output") == 0) {
        const char *formats = take_value(reader);
        buffer_printf(&reader->flags->options, "%s,", formats ? formats : "");
        return formats || error_set(error, "-o needs a value: a format, such as collapsed");
    }
    for (size_t i = 0; i < ARRAY_LEN(letters); i++)
        if (letters[i].letter == letter)
            snprintf(name, sizeof name, "%s", letters[i].name);
    if (read_ignored(reader, name))
        return true;
    char *kept = name;
    for (const char *at = name; *at; at++)
        if (*at != '-')
            *kept++ = *at;
    *kept = '\0';
    const struct option_row *row = option_table_find(name);
    if (row)
        return read_row(reader, row, flag, error);
    if (letter)
        return error_set(error, "unknown flag %.100s; see --help", flag);
    return error_set(error, "unknown flag %.100s; did you mean --%s?", flag,
                     option_table_nearest(name));
}

bool flags_parse(struct flags *flags, int argc, char **argv, const struct flag *own,
                 struct error *error) {
    *flags = (struct flags){0};
    struct reader reader = {flags, argv + 1, argv + argc};
    for (bool has_ended = false; reader.next < reader.end;) {
        char *word = *reader.next++;
        if (has_ended || word[0] != '-' || !word[1])
            flags->options.failed |= !VEC_PUSH(&flags->words, word);
        else if (strcmp(word, "--") == 0)
            has_ended = true;
        else if (!read_flag(&reader, word, own, error))
            return false;
    }
    return !flags->options.failed || error_set(error, "out of memory");
}

// The help texts are Markdown; a terminal gets them without its marks.
static void print_flag(char letter, const char *name, const char *value, const char *help) {
    int width = letter ? printf("  -%c, ", letter) : printf("      ");
    width += printf("--%s %s", name, value ? value : "");
    printf("%*s", MAX(30 - width, 2), "");
    for (; *help; help++) {
        const char *link_end = help[0] == ']' && help[1] == '(' ? strchr(help, ')') : NULL;
        const char *closing = *help == '[' ? strchr(help, ']') : NULL;
        if (link_end)
            help = link_end;
        else if (*help != '`' && !(closing && closing[1] == '('))
            putchar(*help);
    }
    putchar('\n');
}

static char letter_of(const char *name, const struct flag *own) {
    char letter = '\0';
    for (size_t i = 0; i < ARRAY_LEN(letters); i++)
        if (strcmp(letters[i].name, name) == 0)
            letter = letters[i].letter;
    for (; own && own->name; own++)
        if (own->letter == letter)
            return '\0';
    return letter;
}

void flags_print_help(const struct flag *own, const char *const *groups) {
    putchar('\n');
    for (const struct flag *flag = own; flag && flag->name; flag++)
        print_flag(flag->letter, flag->name, flag->value, flag->help);
    for (; groups && *groups; groups++) {
        printf("\n%s:\n", *groups);
        OPTION_EACH (row)
            if (strcmp(group->name, *groups) == 0)
                print_flag(letter_of(row->name, own), row->name, row->value, row->help);
    }
}
