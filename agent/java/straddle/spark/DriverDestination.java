package straddle.spark;

import java.io.IOException;

/** Mirrors a file into the driver's folder, one piece at a time. */
final class DriverDestination implements Destination {
    /** The way to {@link Inbox#receive}. */
    interface Link {
        Object ask(byte[] message) throws Exception;
    }

    private final String sender;
    private final Link link;

    DriverDestination(String sender, Link link) {
        this.sender = sender;
        this.link = link;
    }

    @Override
    public String options() {
        return "";
    }

    @Override
    public void ship(GrowingJfr file, boolean isWhole) throws Exception {
        for (GrowingJfr.Chunk chunk; (chunk = file.chunk()) != null; file.chunkStart = chunk.end) {
            do {
                Piece piece = new Piece(sender);
                int size = (int)Math.min(Piece.BODY_LIMIT, chunk.end - file.shipped);
                piece.file = file.name;
                piece.offset = file.shipped;
                piece.body = file.read(file.shipped, size);
                if (file.shipped + size == chunk.end) {
                    piece.headerOffset = file.chunkStart;
                    piece.header = chunk.header;
                }
                send(piece);
                file.shipped += size;
            } while (file.shipped < chunk.end);
            if (!chunk.hasSuccessor)
                return;
        }
    }

    @Override
    public void finish() throws Exception {
        Piece piece = new Piece(sender);
        piece.isLast = true;
        send(piece);
    }

    private void send(Piece piece) throws Exception {
        if (!Boolean.TRUE.equals(link.ask(piece.encode())))
            throw new IOException("the driver has no room for it now");
    }
}
