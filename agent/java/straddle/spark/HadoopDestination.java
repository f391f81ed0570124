package straddle.spark;

import java.io.OutputStream;
import java.util.function.Supplier;

/**
 * Writes each finished chunk as a file in {@code NAME.chunks/}, since these file systems cannot
 * rewrite, and object stores show nothing of a file until it is closed. The driver joins them.
 */
final class HadoopDestination implements Destination {
    static final String CHUNKS = ".chunks";
    static final int CHUNK_SECONDS = 10;

    private final Supplier<HadoopFolder> folder; // null until the application has its id
    private final String sender;
    private final DriverDestination.Link link;
    private boolean isKnown;

    HadoopDestination(Supplier<HadoopFolder> folder, String sender, DriverDestination.Link link) {
        this.folder = folder;
        this.sender = sender;
        this.link = link;
    }

    @Override
    public String options() {
        return "chunktime=" + CHUNK_SECONDS + "s";
    }

    @Override
    public void ship(GrowingJfr file, boolean isWhole) throws Exception {
        if (folder.get() == null)
            return;
        if (!isKnown || isWhole)
            report(false);
        for (GrowingJfr.Chunk chunk;
             (chunk = file.chunk()) != null && (chunk.hasSuccessor || isWhole);
             file.chunkStart = chunk.end) {
            long end = chunk.end;
            folder.get().write(file.name + CHUNKS + "/" + file.chunkStart + ".jfr",
                               out -> copy(file, end, out));
            report(false);
        }
    }

    private static void copy(GrowingJfr file, long end, OutputStream out) throws Exception {
        for (long at = file.chunkStart; at < end; at += Piece.BODY_LIMIT)
            out.write(file.read(at, (int)Math.min(Piece.BODY_LIMIT, end - at)));
    }

    @Override
    public void finish() {
        report(true);
    }

    /** So that the driver waits for the last chunk. The chunks do not need the driver. */
    private void report(boolean isLast) {
        Piece piece = new Piece(sender);
        piece.isLast = isLast;
        isKnown = true;
        Log.attempt("Cannot tell the driver of the profile", () -> link.ask(piece.encode()));
    }
}
