package straddle.spark;

import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.IOException;

/**
 * The one message to the driver: bytes for a place in a file, and then perhaps a chunk's header.
 * Writing one twice does no harm. Without bytes it only says that its sender lives, or has
 * finished. It travels as an array, since Spark's RPC may not find the plugin's classes.
 */
final class Piece {
    static final int BODY_LIMIT = 128 << 10;

    final String sender;
    boolean isLast;
    String file = "";
    long offset;
    byte[] body = {};
    long headerOffset;
    byte[] header = {};

    Piece(String sender) {
        this.sender = sender;
    }

    byte[] encode() throws IOException {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream(body.length + 256);
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeUTF(sender);
        out.writeBoolean(isLast);
        out.writeUTF(file);
        out.writeLong(offset);
        out.writeInt(body.length);
        out.write(body);
        out.writeLong(headerOffset);
        out.writeInt(header.length);
        out.write(header);
        return bytes.toByteArray();
    }

    static Piece decode(byte[] bytes) throws IOException {
        DataInputStream in = new DataInputStream(new ByteArrayInputStream(bytes));
        Piece piece = new Piece(in.readUTF());
        piece.isLast = in.readBoolean();
        piece.file = in.readUTF();
        piece.offset = in.readLong();
        piece.body = readBytes(in, BODY_LIMIT);
        piece.headerOffset = in.readLong();
        piece.header = readBytes(in, GrowingJfr.HEADER_SIZE);
        if (!piece.file.matches("([\\w-]+(\\.\\d+)?\\.jfr)?") || piece.offset < 0 ||
            piece.headerOffset < 0)
            throw new IOException("a piece of a profile has a bad name or place");
        return piece;
    }

    private static byte[] readBytes(DataInputStream in, int limit) throws IOException {
        int size = in.readInt();
        if (size < 0 || size > limit)
            throw new IOException("a piece of a profile has a bad size");
        byte[] bytes = new byte[size];
        in.readFully(bytes);
        return bytes;
    }
}
