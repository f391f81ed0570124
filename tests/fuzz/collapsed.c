// Collapsed stacks, by way of the guess at a file's encoding and format.
#include "tests/fuzz/rewrite.h"

static bool read_any(struct profile *profile, struct input *input, struct error *error) {
    return read_profile_bytes(profile, input_data(input), input_size(input), error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_any, data, size);
}
