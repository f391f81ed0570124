#include "native/symbols/demangle.h"

#include <string.h>

#define HAVE_DECL_BASENAME 1 // or libiberty.h declares its own
#include <libiberty/demangle.h>

static void collect(const char *text, size_t size, void *out) {
    buffer_add(out, text, size);
}

// A legacy Rust symbol has dots of its own, and ends in `17h`, 16 hex digits and `E`.
static size_t legacy_rust_length(const char *symbol) {
    if (strncmp(symbol, "_ZN", 3) != 0)
        return 0;
    for (const char *hash = symbol; (hash = strstr(hash, "17h")); hash++)
        if (strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E')
            return (size_t)(hash + 20 - symbol);
    return 0;
}

bool demangle_add(struct buffer *out, const char *symbol) {
    size_t length = legacy_rust_length(symbol);
    bool may_be_rust = length > 0 || strncmp(symbol, "_R", 2) == 0;
    // Go's and assemblers' names have dots too, so cut a plain name only at a known suffix.
    if (length == 0 && (may_be_rust || strncmp(symbol, "_Z", 2) == 0))
        length = strcspn(symbol, ".@");
    if (length == 0) {
        static const char *const suffixes[] = {".isra.",      ".part.",     ".constprop.",
                                               ".cold",       ".lto_priv.", ".llvm.",
                                               ".localalias", ".__uniq.",   "@"};
        length = strlen(symbol);
        for (size_t i = 0; i < ARRAY_LEN(suffixes); i++) {
            const char *suffix = strstr(symbol, suffixes[i]);
            if (suffix && suffix > symbol)
                length = MIN(length, (size_t)(suffix - symbol));
        }
    }

    AUTO_FREE char *bare = strndup(symbol, length);
    size_t start = out->size;
    if (bare && may_be_rust && rust_demangle_callback(bare, 0, collect, out))
        return true;
    out->size = start;
    if (bare && cplus_demangle_v3_callback(bare, DMGL_ANSI, collect, out))
        return true;
    out->size = start;
    buffer_add(out, symbol, length);
    return false;
}
