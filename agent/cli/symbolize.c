// Names addresses of one file, as a profile would.
#include <ctype.h>
#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>
#include <string.h>

#include "agent/cli/command.h"
#include "agent/options/option_table.h"
#include "native/symbols/image_files.h"

enum {
    LONGEST_WORD = 64,
    BATCH_LIMIT = 1 << 16
};

struct job {
    struct symbolizer *symbolizer;
    uint32_t image;
    VEC(uint64_t) addresses;
    struct buffer *texts; // one for each address
    bool has_lines;
    bool has_notes;
};

static void add_printable(struct buffer *out, const char *text) {
    for (; *text; text++)
        buffer_add_byte(out, iscntrl((unsigned char)*text) ? '?' : *text);
}

static void describe(void *argument, size_t index, const struct symbol_result *result) {
    struct job *job = argument;
    struct buffer *out = &job->texts[index];
    buffer_printf(out, "0x%" PRIx64 "\n", job->addresses.items[index]);
    for (size_t i = result->count; i-- > 0;) {
        const struct source_frame *frame = &result->frames[i];
        buffer_add_byte(out, '\t');
        add_printable(out, frame->name);
        if (*frame->file) {
            buffer_add_byte(out, '\t');
            add_printable(out, frame->file);
            buffer_printf(out, ":%" PRIu32, frame->line);
            job->has_lines = true;
        }
        buffer_add_byte(out, '\n');
    }
}

static void print_note(void *argument, const char *text) {
    ((struct job *)argument)->has_notes = true;
    command_fail(0, "warning: %s", text);
}

static bool flush(struct job *job, struct error *error) {
    size_t count = job->addresses.count;
    AUTO_FREE struct buffer *texts = job->texts = calloc(count + 1, sizeof *texts);
    bool is_whole = texts && symbolizer_name_all(job->symbolizer, job->image, job->addresses.items,
                                                 count, describe, job);
    for (size_t i = 0; texts && i < count; i++) {
        is_whole &= !texts[i].failed;
        fputs(buffer_text(&texts[i]), stdout);
        buffer_deinit(&texts[i]);
    }
    job->addresses.count = 0;
    return (is_whole || error_set(error, "out of memory")) &&
           (fflush(stdout) == 0 || error_set(error, "cannot write: %s", strerror(errno)));
}

static bool add_address(struct job *job, const char *word, struct error *error) {
    char *end;
    errno = 0;
    uint64_t address = strtoull(word, &end, 16);
    if (!isxdigit((unsigned char)*word) || *end || errno)
        return error_set(error, "'%s' is not an address in hex", word);
    return VEC_PUSH(&job->addresses, address) || error_set(error, "out of memory");
}

// Answers whenever the input pauses, so that a person or a program can ask one at a time.
static bool read_addresses(struct job *job, struct error *error) {
    char word[LONGEST_WORD + 1];
    size_t length = 0;
    char piece[1 << 16];
    for (ssize_t size = 1; size > 0;) {
        if ((size = read(STDIN_FILENO, piece, sizeof piece)) < 0)
            return error_set(error, "cannot read addresses: %s", strerror(errno));
        for (ssize_t i = 0; i < MAX(size, 1); i++) {
            if (size > 0 && !isspace((unsigned char)piece[i])) {
                if (length < LONGEST_WORD)
                    word[length++] = isprint((unsigned char)piece[i]) ? piece[i] : '?';
                continue;
            }
            word[length] = '\0';
            if (length > 0 && !add_address(job, word, error))
                return false;
            length = 0;
        }
        bool pauses = size == 0 || poll(&(struct pollfd){STDIN_FILENO, POLLIN}, 1, 0) == 0;
        if ((pauses || job->addresses.count >= BATCH_LIMIT) && !flush(job, error))
            return false;
    }
    return true;
}

// `words` are the file, and then any addresses, up to a NULL.
static bool symbolize(char **words, const struct symbolizer_options *options, struct error *error) {
    CLEANUP(image_files_deinit) struct image_files files = {0};
    struct job job = {.image = image_files_add(&files, words[0], NULL, error)};
    if (!job.image)
        return false;
    job.symbolizer = symbolizer_create(image_files_source(&files), options,
                                       &(struct symbolizer_listener){&job, print_note});
    bool is_done = job.symbolizer || error_set(error, "out of memory");
    for (char **word = words + 1; is_done && *word; word++)
        is_done = add_address(&job, *word, error);
    is_done = is_done && (words[1] ? flush(&job, error) : read_addresses(&job, error));
    if (is_done && job.addresses.capacity > 0 && !job.has_lines && !job.has_notes)
        command_fail(0, "no debug info of %s covers these addresses; see --debugdir", words[0]);
    symbolizer_destroy(job.symbolizer);
    VEC_DEINIT(&job.addresses);
    return is_done;
}

static int run_with(struct options *options, int argc, char **argv) {
    static const struct option flags[] = {{"debugdir", required_argument, NULL, 'o'},
                                          {"debugmem", required_argument, NULL, 'o'},
                                          {"mangled", no_argument, NULL, 'm'},
                                          {NULL}};
    struct error error;
    bool keeps_mangled_names = false;
    for (int flag, index = 0; (flag = getopt_long(argc, argv, ":", flags, &index)) != -1;) {
        if (flag == '?' || flag == ':')
            return command_fail(COMMAND_BAD_USAGE, "%s %s; see `straddle symbolize --help`",
                                argv[optind - 1], flag == ':' ? "needs a value" : "is unknown");
        const struct option_row *row = flag == 'o' ? option_table_find(flags[index].name) : NULL;
        if (row && !row->apply(options, row, optarg, &error))
            return command_fail(COMMAND_BAD_USAGE, "--%s %s: %s", row->name, optarg, error.message);
        keeps_mangled_names |= flag == 'm';
    }
    if (optind == argc)
        return command_fail(COMMAND_BAD_USAGE, "symbolize needs a library, program or debug file");
    struct symbolizer_options chosen = naming_options_for_symbolizer(&options->naming);
    chosen.keeps_mangled_names = keeps_mangled_names;
    guard_set_policy(GUARD_ALWAYS);
    guard_begin(NULL);
    return symbolize(argv + optind, &chosen, &error)
               ? 0
               : command_fail(COMMAND_FAILED, "%s", error.message);
}

static int run(int argc, char **argv) {
    struct options options = {.naming.debug_info = DEBUG_INFO_JVM};
    int status = run_with(&options, argc, argv);
    naming_options_deinit(&options.naming);
    return status;
}

static void print_help(void) {
    puts("\nAddresses are in hex, as in `libfoo.so+0x1a2b0`. Without any, they are read from the\n"
         "standard input. Each is printed with its functions, the innermost first.\n\n"
         "  --debugdir FOLDER  Look here for debug files. Repeatable.\n"
         "  --debugmem SIZE    The most memory for reading debug info (512m).\n"
         "  --mangled          Print names as the linker has them.");
}

COMMAND(symbolize, .name = "symbolize", .usage = "[OPTIONS] FILE [ADDRESS...]",
        .summary = "Print the functions, inlined ones too, and source lines at native addresses.",
        .run = run, .print_help = print_help)
