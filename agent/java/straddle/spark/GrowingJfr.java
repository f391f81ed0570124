package straddle.spark;

import java.io.Closeable;
import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.ByteBuffer;
import java.nio.file.Path;
import java.util.Arrays;

/**
 * Follows a JFR file that the agent is writing. The agent appends to the last chunk and then
 * rewrites that chunk's header, so what a header covers never changes.
 */
final class GrowingJfr implements Closeable {
    static final int HEADER_SIZE = 68;
    private static final int AT_SIZE = 8;
    private static final byte[] MAGIC = {'F', 'L', 'R', 0, 0, 2};

    /** Its name at the destination. */
    final String name;
    /** The chunk that is being shipped. */
    long chunkStart;
    /** How far the file has been shipped. */
    long shipped;
    private final RandomAccessFile file; // a channel would be closed by an interrupt

    /** A chunk at one moment. */
    static final class Chunk {
        byte[] header;
        long end;
        boolean hasSuccessor;
    }

    GrowingJfr(Path path, String name) throws IOException {
        this.name = name;
        file = new RandomAccessFile(path.toFile(), "r");
    }

    /** The one at {@code chunkStart}, or null if it is not there yet. */
    Chunk chunk() throws IOException {
        Chunk chunk = new Chunk();
        // A read can meet the rewriting of the header, so it counts once a second one agrees.
        do {
            if (!startsChunk(chunkStart))
                return null;
            chunk.header = read(chunkStart, HEADER_SIZE);
            long size = ByteBuffer.wrap(chunk.header).getLong(AT_SIZE);
            if (size < HEADER_SIZE || size > file.length() - chunkStart)
                return null;
            chunk.end = chunkStart + size;
            chunk.hasSuccessor = startsChunk(chunk.end);
        } while (!Arrays.equals(chunk.header, read(chunkStart, HEADER_SIZE)));
        return chunk;
    }

    private boolean startsChunk(long offset) throws IOException {
        return offset + HEADER_SIZE <= file.length() &&
            Arrays.equals(read(offset, MAGIC.length), MAGIC);
    }

    byte[] read(long offset, int size) throws IOException {
        byte[] bytes = new byte[size];
        file.seek(offset);
        file.readFully(bytes);
        return bytes;
    }

    @Override
    public void close() throws IOException {
        file.close();
    }
}
