#include "native/dwarf/inflate.h"

#include <errno.h>
#include <libdeflate.h>
#include <lzma.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>

#include "native/base/buffer.h"

enum {
    PIECE_SIZE = 1 << 18,
    SMALL_SIZE = 8 << 20,
    XZ_MEMORY_LIMIT = 1 << 27
};

struct stream {
    enum compression compression;
    z_stream zlib;
    ZSTD_DStream *zstd;
    lzma_stream xz;
    ZSTD_inBuffer in;
    ZSTD_outBuffer out;
    bool is_whole; // it may end here
};

static bool stream_init(struct stream *stream) {
    switch (stream->compression) {
    case COMPRESSION_ZLIB:
        return inflateInit(&stream->zlib) == Z_OK;
    case COMPRESSION_ZSTD:
        return (stream->zstd = ZSTD_createDStream());
    case COMPRESSION_XZ:
        return lzma_stream_decoder(&stream->xz, XZ_MEMORY_LIMIT, 0) == LZMA_OK;
    default:
        return true;
    }
}

static void stream_deinit(struct stream *stream) {
    inflateEnd(&stream->zlib);
    ZSTD_freeDStream(stream->zstd);
    lzma_end(&stream->xz);
}

// Moves what it can from `in` to the empty `out`.
static bool stream_step(struct stream *stream) {
    const uint8_t *next = (const uint8_t *)stream->in.src + stream->in.pos;
    size_t left = stream->in.size - stream->in.pos;
    switch (stream->compression) {
    case COMPRESSION_ZLIB: {
        z_stream *zlib = &stream->zlib;
        zlib->next_in = (Bytef *)next;
        zlib->avail_in = (uInt)left;
        zlib->next_out = stream->out.dst;
        zlib->avail_out = PIECE_SIZE;
        int status = inflate(zlib, Z_NO_FLUSH);
        stream->in.pos += left - zlib->avail_in;
        stream->out.pos = PIECE_SIZE - zlib->avail_out;
        stream->is_whole = status == Z_STREAM_END;
        return status == Z_OK || stream->is_whole;
    }
    case COMPRESSION_ZSTD: {
        size_t status = ZSTD_decompressStream(stream->zstd, &stream->out, &stream->in);
        stream->is_whole = status == 0;
        return !ZSTD_isError(status);
    }
    case COMPRESSION_XZ: {
        lzma_stream *xz = &stream->xz;
        xz->next_in = next;
        xz->avail_in = left;
        xz->next_out = stream->out.dst;
        xz->avail_out = PIECE_SIZE;
        lzma_ret status = lzma_code(xz, LZMA_RUN);
        stream->in.pos += left - xz->avail_in;
        stream->out.pos = PIECE_SIZE - xz->avail_out;
        stream->is_whole = status == LZMA_STREAM_END;
        return status == LZMA_OK || stream->is_whole;
    }
    default:
        memcpy(stream->out.dst, next, left);
        stream->in.pos += left;
        stream->out.pos = left;
        return stream->is_whole = true;
    }
}

// libdeflate is much faster than zlib, but needs all of the data in memory. Returns NULL for
// anything but one small, whole stream, and when memory is short.
static char *inflate_at_once(int from, const struct inflation *inflation, size_t *size) {
    if (inflation->compression != COMPRESSION_ZLIB ||
        MAX(inflation->size, inflation->inflated_limit) > SMALL_SIZE)
        return NULL;
    AUTO_FREE char *in = malloc(inflation->size + 1);
    char *out = malloc(inflation->inflated_limit + 1);
    struct libdeflate_decompressor *decompressor = libdeflate_alloc_decompressor();
    size_t taken;
    bool is_whole =
        in && out && decompressor &&
        pread(from, in, inflation->size, (off_t)inflation->offset) == (ssize_t)inflation->size &&
        libdeflate_zlib_decompress_ex(decompressor, in, inflation->size, out,
                                      inflation->inflated_limit, &taken,
                                      size) == LIBDEFLATE_SUCCESS &&
        taken == inflation->size;
    libdeflate_free_decompressor(decompressor);
    if (is_whole)
        return out;
    free(out);
    return NULL;
}

int64_t inflate_copy(int from, int to, const struct inflation *inflation) {
    AUTO_BUFFER struct buffer whole = {0};
    if ((whole.data = inflate_at_once(from, inflation, &whole.size)))
        return buffer_write(&whole, to) ? (int64_t)whole.size : -1;
    AUTO_FREE char *pieces = malloc(2 * PIECE_SIZE);
    CLEANUP(stream_deinit) struct stream stream = {.compression = inflation->compression};
    if (!pieces || !stream_init(&stream))
        return -1;
    errno = 0;
    uint64_t taken = 0;
    uint64_t written = 0;
    while (!stream.is_whole || stream.in.pos < stream.in.size || taken < inflation->size) {
        if (stream.in.pos == stream.in.size && taken < inflation->size) {
            ssize_t size = pread(from, pieces, MIN(PIECE_SIZE, inflation->size - taken),
                                 (off_t)(inflation->offset + taken));
            if (size <= 0)
                return -1;
            stream.in = (ZSTD_inBuffer){pieces, (size_t)size, 0};
            taken += (size_t)size;
        }
        size_t before = stream.in.pos;
        stream.out = (ZSTD_outBuffer){pieces + PIECE_SIZE, PIECE_SIZE, 0};
        if (inflation->size == 0 || !stream_step(&stream))
            return -1;
        if (stream.out.pos == 0 && stream.in.pos == before)
            return stream.is_whole ? (int64_t)written : -1;
        written += stream.out.pos;
        if (written > inflation->inflated_limit ||
            !buffer_write(&(struct buffer){.data = stream.out.dst, .size = stream.out.pos}, to))
            return -1;
    }
    return (int64_t)written;
}
