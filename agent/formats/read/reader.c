#include "agent/formats/read/reader.h"

#include <string.h>
#include <strings.h>

enum {
    LOOK_AHEAD = 1 << 16
};

#define MEMORY_LIMIT (UINT64_C(4) << 30)

// What people may take for a profile that we can read.
static const struct {
    const char *start;
    const char *advice;
} others[] = {
    {"PERFILE2", "it is a perf.data file; give the output of `perf script` instead"},
    {"<?xml", "it is SVG or XML, which cannot be read back; give the profile it was made from"},
    {"<svg", "it is SVG, which cannot be read back; give the profile it was made from"},
    {"{\"", "it is JSON, which cannot be read back; give the profile it was made from"},
    {"--- Execution profile",
     "it is a text report, which cannot be read back; record to a .jfr or .html file"},
    {"PK\3\4", "it is a zip archive; unpack it first"},
    {"\x28\xb5\x2f\xfd", "it is compressed with zstd; unpack it first"},
    {"\xfd\x37zXZ", "it is compressed with xz; unpack it first"},
    {"BZh91AY", "it is compressed with bzip2; unpack it first"},
    {"\x04\x22\x4d\x18", "it is compressed with LZ4; unpack it first"},
    {"\x1f\x8b", "it is gzipped twice; unpack it first"},
    {"\177ELF", "it is a program or a library, not a profile"},
};

bool read_check_memory(const struct profile *profile, struct error *error) {
    if (profile_is_damaged(profile))
        return error_set(error, "out of memory");
    return profile_memory(profile) <= MEMORY_LIMIT ||
           error_set(error, "its distinct stacks and names take more than 4 GiB, the limit");
}

static bool starts_with(const struct input *input, const char *start) {
    return input_size(input) >= strlen(start) &&
           strncasecmp(input_data(input), start, strlen(start)) == 0;
}

static bool is_binary(const struct input *input) {
    for (size_t i = 0; i < MIN(input_size(input), 32); i++)
        if ((unsigned char)input_data(input)[i] < '\t')
            return true;
    return false;
}

static bool is_html(const struct input *input) {
    struct input rest = *input;
    while (input_size(&rest) > 0 && *input_data(&rest) && strchr(" \t\r\n", *input_data(&rest)))
        rest.at++;
    return starts_with(&rest, "<!doctype html") || starts_with(&rest, "<html");
}

static bool read_by_content(struct profile *profile, struct input *input, struct error *error) {
    if (input_need(input, LOOK_AHEAD) >= 4 && memcmp(input_data(input), "FLR", 4) == 0)
        return read_jfr(profile, input, error);
    if (!input_decode_text(input, error))
        return false;
    if (input_size(input) == 0)
        return true;
    for (size_t i = 0; i < ARRAY_LEN(others); i++)
        if (starts_with(input, others[i].start))
            return error_set(error, "%s", others[i].advice);
    if (is_html(input))
        return input_need_all(input, error) &&
               read_html(profile, buffer_text(&input->bytes) + input->at, input_size(input), error);
    if (is_binary(input))
        return input_need_all(input, error) &&
               read_pprof(profile, input_data(input), input_size(input), error);
    if (read_is_perf_script(input_data(input), MIN(input_size(input), LOOK_AHEAD)))
        return read_perf_script(profile, input, error);
    return read_collapsed(profile, input, error);
}

static bool read_input(struct profile *profile, struct input *input, struct error *error) {
    bool is_read = read_by_content(profile, input, error);
    if (input->failure.message[0])
        return error_set(error, "%s", input->failure.message);
    if (input->is_cut_short && !is_read)
        return error_set(error, "its gzip data is cut short");
    if (input->is_cut_short)
        profile_add_note(profile, "the file's gzip data is cut short, so its end is missing");
    return is_read && read_check_memory(profile, error);
}

bool read_profile(struct profile *profile, const char *path, struct error *error) {
    AUTO_INPUT struct input input = {0};
    struct error cause;
    return (input_open(&input, path, &cause) && read_input(profile, &input, &cause)) ||
           error_set(error, "%.300s: %.700s", strcmp(path, "-") == 0 ? "standard input" : path,
                     cause.message);
}

bool read_profile_bytes(struct profile *profile, const void *data, size_t size,
                        struct error *error) {
    AUTO_INPUT struct input input = {0};
    buffer_add(&input.bytes, data, size);
    buffer_text(&input.bytes);
    return input.bytes.failed ? error_set(error, "out of memory")
                              : read_input(profile, &input, error);
}
