// The reader of profile.proto.
#include "tests/fuzz/rewrite.h"

static bool read_whole(struct profile *profile, struct input *input, struct error *error) {
    return read_pprof(profile, input_data(input), input_size(input), error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_whole, data, size);
}
