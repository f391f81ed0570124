package straddle;

import java.io.IOException;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;

/**
 * Drives the process's one profiler, from any thread and any class loader.
 *
 * <pre>
 * Straddle.start("event=cpu,interval=1ms");
 * work();
 * Straddle.stop("file=profile.html");
 * </pre>
 *
 * <p>Options are the agent's. Bad ones raise {@link IllegalArgumentException}, a file that cannot
 * be written {@link IOException}, and a wrong state or another failure {@link
 * IllegalStateException}.
 */
public final class Straddle {
    /** What each thread has set through this class, so that a {@link Label} can put it back. */
    private static final ThreadLocal<Map<String, String>> LABELS = new ThreadLocal<>();

    private Straddle() {}

    /** A label that lasts until it is closed, on the thread that set it. */
    public interface Label extends AutoCloseable {
        /** Gives the key the value that it had before. */
        @Override void close();
    }

    /** Begins a new recording. Sampling is live on return. */
    public static void start(String options) throws IOException {
        act("start", options);
    }

    /** Goes on with the last recording, with its options, and keeps its samples. */
    public static void resume() throws IOException {
        execute("resume");
    }

    /** Ends the recording. Its files are whole on return, and its samples stay until a start. */
    public static void stop() throws IOException {
        execute("stop");
    }

    /** Ends the recording and dumps it, as {@link #dump(String)} does. */
    public static String stop(String options) throws IOException {
        return act("stop", options);
    }

    /**
     * Writes the samples so far where the options name a file, and returns "OK". Otherwise returns
     * them, as in {@code dump("collapsed")}.
     */
    public static String dump(String options) throws IOException {
        return act("dump", options);
    }

    /** Writes the samples so far, in the format of the file's extension. */
    public static void dump(Path file) throws IOException {
        // In a value, the unit separator stands for a comma.
        dump("file=" + file.toAbsolutePath().toString().replace(',', '\u001f'));
    }

    /** Runs any command, such as {@code status}, and returns the answer. */
    public static String execute(String command) throws IOException {
        Objects.requireNonNull(command, "command");
        Library.require();
        return execute0(command);
    }

    /** The same, for an answer that is no text. */
    public static byte[] executeForBytes(String command) throws IOException {
        Objects.requireNonNull(command, "command");
        Library.require();
        return execute1(command);
    }

    public static boolean isRunning() {
        return ask("status").startsWith("Profiling is running");
    }

    public static String version() {
        return ask("version");
    }

    /** Of the recording that runs, or the last one. */
    public static long sampleCount() {
        Library.require();
        return getSamples();
    }

    /**
     * Puts a label on this thread's samples from now on, in this recording and later ones. A null
     * or empty value removes it. On a virtual thread this does nothing, since the label would stay
     * with the carrier.
     */
    public static void setLabel(String key, String value) {
        Objects.requireNonNull(key, "key");
        if (isVirtual(Thread.currentThread()))
            return;
        Library.require();
        setStraddleLabel(key, value);
        if (LABELS.get() == null)
            LABELS.set(new HashMap<>());
        if (value == null || value.isEmpty())
            LABELS.get().remove(key);
        else
            LABELS.get().put(key, value);
    }

    /** Sets a label for the length of a {@code try} block. */
    public static Label label(String key, String value) {
        String before = LABELS.get() == null ? null : LABELS.get().get(key);
        setLabel(key, value);
        return () -> setLabel(key, before);
    }

    public static void clearLabels() {
        if (isVirtual(Thread.currentThread()))
            return;
        Library.require();
        clearStraddleLabels();
        LABELS.remove();
    }

    /** Replaces the labels of all samples of the process. A thread's own go on top of them. */
    public static void setProcessLabels(Map<String, String> labels) {
        share(false, labels);
    }

    /**
     * Replaces the labels of the threads that native code started, such as a tokio pool, while they
     * have none of their own.
     */
    public static void setWorkerLabels(Map<String, String> labels) {
        share(true, labels);
    }

    private static void share(boolean areWorkers, Map<String, String> labels) {
        List<String> pairs = new ArrayList<>();
        labels.forEach((key, value) -> Collections.addAll(pairs, key, value));
        Library.require();
        shareStraddleLabels(areWorkers, pairs.toArray(new String[0]));
    }

    /** Unpacks the {@code straddle} command that the jar carries, and returns its path. */
    public static Path command() throws IOException {
        return Library.command();
    }

    /**
     * Adds a running platform thread to those that the {@code filter} option lets through, or takes
     * it out, until the next start.
     */
    public static void filterThread(Thread thread, boolean isIncluded) {
        Objects.requireNonNull(thread, "thread");
        Library.require();
        filterThread0(thread, isIncluded);
    }

    /** The action comes last, so that it is the one that counts. */
    private static String act(String action, String options) throws IOException {
        return execute(Objects.requireNonNull(options, "options") + "," + action);
    }

    private static String ask(String question) {
        try {
            return execute(question);
        } catch (IOException e) {
            throw new IllegalStateException(e);
        }
    }

    private static boolean isVirtual(Thread thread) {
        return thread.getClass().getName().equals("java.lang.VirtualThread");
    }

    private static native String execute0(String command) throws IOException;
    private static native byte[] execute1(String command) throws IOException;
    private static native long getSamples();
    private static native void filterThread0(Thread thread, boolean isIncluded);
    private static native void setStraddleLabel(String key, String value);
    private static native void clearStraddleLabels();
    private static native void shareStraddleLabels(boolean areWorkers, String[] pairs);
}
