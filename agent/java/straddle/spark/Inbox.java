package straddle.spark;

import java.io.IOException;
import java.io.RandomAccessFile;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayDeque;
import java.util.HashMap;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.TimeUnit;

/**
 * Takes pieces on the driver's RPC threads, and writes them on a thread of its own. When that falls
 * behind, pieces are refused, and wait in their senders' files.
 */
final class Inbox {
    private static final long CAPACITY = 32 << 20;
    private static final int PIECE_OVERHEAD = 512;
    private static final long RETRY_MS = 1000;

    private final Queue<Piece> queue = new ArrayDeque<>();
    /** When each sender that has not finished was last heard. */
    private final Map<String, Long> lastHeardNs = new HashMap<>();
    private long queuedBytes;
    private boolean isFailing;
    private boolean isClosed;

    /** Returns whether there was room. It never waits for the disk. */
    boolean receive(byte[] message) throws IOException {
        Piece piece = Piece.decode(message);
        synchronized (this) {
            notifyAll();
            if (piece.isLast)
                lastHeardNs.remove(piece.sender);
            else
                lastHeardNs.put(piece.sender, System.nanoTime());
            if (piece.file.isEmpty())
                return true;
            if (isClosed || queuedBytes + sizeOf(piece) > CAPACITY)
                return false;
            queuedBytes += sizeOf(piece);
            return queue.add(piece);
        }
    }

    private static int sizeOf(Piece piece) {
        return piece.body.length + PIECE_OVERHEAD;
    }

    /** Runs until it is closed. A piece that cannot be written is tried again. */
    void writeInto(Path folder) throws InterruptedException {
        for (Piece next; (next = next()) != null;) {
            Piece piece = next;
            boolean isWritten =
                Log.attempt("Cannot write profiles into " + folder, () -> write(folder, piece));
            settle(isWritten);
            if (!isWritten)
                Thread.sleep(RETRY_MS);
        }
    }

    private synchronized Piece next() throws InterruptedException {
        while (queue.isEmpty() && !isClosed)
            wait();
        return isClosed ? null : queue.peek();
    }

    private synchronized void settle(boolean isWritten) {
        isFailing = !isWritten;
        if (isWritten)
            queuedBytes -= sizeOf(queue.remove());
        notifyAll();
    }

    private static void write(Path folder, Piece piece) throws IOException {
        if (!Files.isDirectory(folder))
            Files.createDirectories(folder);
        try (RandomAccessFile file =
                 new RandomAccessFile(folder.resolve(piece.file).toFile(), "rw")) {
            if (piece.offset == 0)
                file.setLength(0); // of an earlier attempt of the application
            file.seek(piece.offset);
            file.write(piece.body);
            file.seek(piece.headerOffset);
            file.write(piece.header);
        }
    }

    /**
     * Waits until all is written, and each sender has finished or has been silent for this long, as
     * a killed one is. It does not wait for a folder that cannot be written.
     */
    synchronized void awaitSenders(long silenceSeconds) throws InterruptedException {
        long silenceNs = TimeUnit.SECONDS.toNanos(silenceSeconds);
        while (!isFailing && !isClosed && !(queue.isEmpty() && lastHeardNs.isEmpty())) {
            wait(100);
            lastHeardNs.values().removeIf(heardNs -> System.nanoTime() - heardNs > silenceNs);
        }
    }

    synchronized void close() {
        isClosed = true;
        notifyAll();
    }
}
