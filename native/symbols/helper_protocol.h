// What passes between a symbolizer and its helper process, `straddle debug-helper`, whose standard
// input is a SOCK_SEQPACKET socket. Its arguments are the version, the memory limit in bytes, and
// the debug folders. It serves requests in order, and ends when the socket is closed.
#pragma once

#include "native/modules/elf_file.h"

#define HELPER_COMMAND "debug-helper"
#define HELPER_VERSION "1"

enum {
    HELPER_BATCH_LIMIT = 4096, // offsets in one request
    HELPER_PACKET_LIMIT = 1 << 15
};

enum helper_request_type {
    HELPER_OPEN, // comes with the file's descriptor, if there is a file
    HELPER_FIND, // the only one with a reply
    HELPER_CLOSE
};

enum helper_flags {
    HELPER_READ_DWARF = 1,
    HELPER_READ_MINI_DEBUG_INFO = 2,
    HELPER_ASK_SERVERS = 4,
    HELPER_KEEP_MANGLED_NAMES = 8
};

// Sent as far as it is filled.
struct helper_request {
    uint32_t type;
    uint32_t image;
    union {
        struct {
            uint32_t flags;
            struct elf_build_id build_id;
            char path[4096];
        } open;
        uint64_t offsets[HELPER_BATCH_LIMIT];
    };
};

// The first byte of a packet from the helper.
enum helper_packet_type {
    HELPER_PART,
    HELPER_LAST_PART,
    HELPER_LAST_WORDS // text that says why it ends, and continues "the helper process"
};

// A reply is made of 32-bit words. A string is an offset into its text.
//   the size of the text; the text; a string for what was lacking, or an empty one
//   for each offset: the number of frames, and those, outermost first
struct helper_frame {
    uint32_t name;
    uint32_t file;
    uint32_t line;
    uint32_t is_mangled;
};
