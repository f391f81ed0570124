// The JFR reader, with which `straddle repair` shares its chunks.
#include "tests/fuzz/rewrite.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    return fuzz_reader(read_jfr, data, size);
}
