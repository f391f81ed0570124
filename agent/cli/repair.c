// straddle repair: cuts a torn JFR file back to its whole part, and makes its headers say so.
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>

#include "agent/cli/command.h"
#include "agent/cli/flags.h"
#include "agent/cli/new_file.h"
#include "agent/formats/read/jfr_chunk.h"

static const char *output;
static const struct flag flags[] = {
    {"file", 'f', "PATH", &output, "Write the repaired file here. Default: in place."}, {NULL}};

// The agent holds a lock on the files that it writes.
static bool is_being_written(const char *path) {
    AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    return fd >= 0 && flock(fd, LOCK_SH | LOCK_NB) != 0 && errno == EWOULDBLOCK;
}

static bool check_input(struct input *input, const char *path, struct error *error) {
    if (!input_open(input, path, error))
        return false;
    if (input_need(input, 4) < 4 || memcmp(input_data(input), "FLR", 4) != 0)
        return error_set(error, input_size(input) ? "it is not JFR, and only JFR files can be torn"
                                                  : "it is empty");
    if (!output && (input->is_gzipped || !input->plain_size))
        return error_set(error, "it cannot be changed in place; add -f FILE");
    return output || !is_being_written(path) ||
           error_set(error, "a profiler is still writing it; add -f FILE to get a copy");
}

static int repair(const char *path) {
    AUTO_INPUT struct input input = {0};
    AUTO_JFR_FILE struct jfr_file file = {&input};
    AUTO_NEW_FILE struct new_file copy = {0};
    struct error error;
    if (!check_input(&input, path, &error))
        return command_fail(COMMAND_FAILED, "%s: %s", path, error.message);
    if (!new_file_open(&copy, output ? output : path, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    bool was_unfinished = false;
    while (jfr_file_next(&file)) {
        uint8_t header[JFR_HEADER_SIZE];
        jfr_chunk_header(&file.chunk, header);
        new_file_write(&copy, header, sizeof header);
        new_file_write(&copy, file.chunk.data + sizeof header, file.chunk.size - sizeof header);
        was_unfinished |= file.chunk.is_unfinished;
    }
    if (input.failure.message[0])
        return command_fail(COMMAND_FAILED, "%s: %s", path, input.failure.message);
    bool was_whole = !file.is_torn && !was_unfinished;
    if ((output || !was_whole) && !new_file_finish(&copy, &error))
        return command_fail(COMMAND_FAILED, "%s", error.message);
    FILE *report = copy.path ? stdout : stderr;
    if (was_whole)
        fprintf(report, "%s is whole, and needs no repair\n", path);
    else
        fprintf(report, "Repaired %s: kept %" PRIu64 " bytes, and dropped %" PRIu64 "\n", copy.name,
                file.kept_bytes, file.lost_bytes);
    return 0;
}

static int run(int argc, char **argv) {
    AUTO_FLAGS struct flags parsed = {0};
    struct error error;
    if (!flags_parse(&parsed, argc, argv, flags, &error))
        return command_fail(COMMAND_BAD_USAGE, "%s", error.message);
    if (parsed.words.count == 0 || (output && parsed.words.count > 1) || parsed.options.size > 0)
        return command_fail(COMMAND_BAD_USAGE,
                            "expected `straddle repair FILE...`, or one file and -f OUT");
    int status = 0;
    VEC_EACH (path, &parsed.words)
        status |= repair(*path);
    return status;
}

static void print_help(void) {
    flags_print_help(flags, NULL);
}

COMMAND(repair, "repair", "FILE... [-f OUT]",
        "Make a JFR file that was torn by a kill open in other tools.", run, print_help)
