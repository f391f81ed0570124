package straddle;

import java.io.ByteArrayOutputStream;
import java.io.File;
import java.io.IOException;
import java.io.InputStream;
import java.nio.charset.Charset;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.nio.file.StandardCopyOption;
import java.nio.file.attribute.PosixFileAttributes;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.util.Arrays;
import java.util.Set;
import java.util.zip.CRC32;

/** Binds the API's natives to the agent: the one that is loaded already, or else the jar's own. */
final class Library {
    private static final String AGENT = "libstraddle.so";
    private static final String HELPER = "straddle"; // the agent looks for it in its own folder
    private static final String BRIDGE = "libstraddle-bridge.so";
    private static final Set<PosixFilePermission> PRIVATE =
        PosixFilePermissions.fromString("rwx------");

    private static volatile boolean isBound;
    private static boolean hasBridge;

    private Library() {}

    /** A failure is not remembered, so a later call tries again. */
    static void require() {
        if (!isBound)
            load();
    }

    private static synchronized void load() {
        if (isBound)
            return;
        try {
            Path scratch = newScratch();
            try {
                loadThrough(scratch);
            } finally {
                new File(scratch.toFile(), BRIDGE).delete();
                scratch.toFile().delete(); // unless the agent had to stay in it
            }
        } catch (IOException | UnsatisfiedLinkError e) {
            throw new IllegalStateException(
                "cannot load Straddle through " + base() + ": " + e +
                    "; -Dstraddle.tmpdir= names another folder, which must allow programs to run",
                e);
        }
        isBound = true;
    }

    static Path command() throws IOException {
        Path scratch = newScratch();
        try {
            return unpack(scratch).resolveSibling(HELPER);
        } finally {
            scratch.toFile().delete();
        }
    }

    private static String base() {
        return System.getProperty("straddle.tmpdir", System.getProperty("java.io.tmpdir"));
    }

    private static Path newScratch() throws IOException {
        return Files.createTempDirectory(Paths.get(base()).toAbsolutePath(), "straddle-");
    }

    @SuppressWarnings("restricted")
    private static void loadThrough(Path scratch) throws IOException {
        if (!hasBridge)
            System.load(Files.write(scratch.resolve(BRIDGE), resource(BRIDGE)).toString());
        hasBridge = true;
        if (bind(null, Straddle.class) == null)
            return;
        String given = System.getProperty("straddle.library");
        Path agent = given == null ? unpack(scratch) : Paths.get(given).toAbsolutePath();
        Charset names = Charset.forName(System.getProperty("sun.jnu.encoding", "UTF-8"));
        String failure = bind((agent + "\0").getBytes(names), Straddle.class);
        if (failure != null)
            throw new IllegalStateException("cannot load Straddle's library: " + failure);
    }

    /**
     * The helper is needed until the process's last moment, and killed processes clean nothing up.
     * So one user's processes share one lasting folder for each build.
     */
    private static Path unpack(Path scratch) throws IOException {
        byte[] agent = resource(AGENT);
        byte[] helper = resource(HELPER);
        CRC32 sum = new CRC32();
        sum.update(agent);
        sum.update(helper);
        Path shared = scratch.resolveSibling("straddle-" + Files.getAttribute(scratch, "unix:uid") +
                                             "-" + Long.toHexString(sum.getValue()));
        Path folder = makePrivate(shared, scratch) ? shared : scratch;
        place(helper, folder.resolve(HELPER), scratch);
        return place(agent, folder.resolve(AGENT), scratch);
    }

    /** Anyone can guess the name, so a folder that is there must be ours alone. */
    private static boolean makePrivate(Path folder, Path ours) throws IOException {
        try {
            Files.createDirectory(folder, PosixFilePermissions.asFileAttribute(PRIVATE));
            return true;
        } catch (FileAlreadyExistsException e) {
            PosixFileAttributes found =
                Files.readAttributes(folder, PosixFileAttributes.class, LinkOption.NOFOLLOW_LINKS);
            return found.isDirectory() && found.owner().equals(Files.getOwner(ours)) &&
                found.permissions().equals(PRIVATE);
        }
    }

    private static Path place(byte[] content, Path file, Path scratch) throws IOException {
        if (Files.isExecutable(file) && Arrays.equals(Files.readAllBytes(file), content))
            return file;
        Path part = scratch.resolve("part");
        try {
            Files.setPosixFilePermissions(Files.write(part, content), PRIVATE);
            return Files.move(part, file, StandardCopyOption.ATOMIC_MOVE);
        } finally {
            Files.deleteIfExists(part);
        }
    }

    private static byte[] resource(String name) throws IOException {
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        try (InputStream in = Library.class.getResourceAsStream(platform + "/" + name)) {
            if (in == null)
                throw new IllegalStateException("straddle.jar has no library for " + platform);
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            byte[] piece = new byte[1 << 16];
            for (int size; (size = in.read(piece)) > 0;)
                out.write(piece, 0, size);
            return out.toByteArray();
        }
    }

    private static native String bind(byte[] path, Class<?> target);
}
