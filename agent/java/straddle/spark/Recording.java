package straddle.spark;

import static straddle.spark.Reflection.call;

import java.io.File;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import org.apache.spark.api.plugin.PluginContext;
import straddle.Straddle;

/**
 * This process's recording. The agent writes to a local file, which is the only queue, and a thread
 * ships what is new each second. With {@code loop=} there is a series of such files.
 */
final class Recording {
    private static final long ROUND_MS = 1000;
    private static final int LAST_ATTEMPTS = 20;
    private static final long LAST_RETRY_MS = 250;
    private static final long LONGEST_FINISH_MS = 30_000;
    private static final String CANNOT_SHIP = "Cannot deliver the profile, and will try again";

    private final String name;
    private final Destination destination;
    private final Path folder;
    private final CountDownLatch ending = new CountDownLatch(1);
    private final Thread exitHook = new Thread(this::finish, "straddle-exit");
    private Thread shipper;
    private GrowingJfr file;
    private int number;

    private Recording(String name, Destination destination) throws IOException {
        this.name = name;
        this.destination = destination;
        folder = Files.createTempDirectory(scratchFolder(), "straddle-spark-").toAbsolutePath();
    }

    /** Where the cluster manager cleans up after a killed executor. */
    private static Path scratchFolder() {
        for (String name : new String[] {"SPARK_EXECUTOR_DIRS", "LOCAL_DIRS", "SPARK_LOCAL_DIRS"}) {
            String first = System.getenv().getOrDefault(name, "").split("[,:]", 2)[0];
            if (!first.isEmpty() && new File(first).canWrite())
                return Paths.get(first);
        }
        return Paths.get(System.getProperty("java.io.tmpdir"));
    }

    static String nameOf(PluginContext context) {
        String id = context.executorID();
        return id.equals(Settings.DRIVER) ? id : "executor-" + Settings.fileName(id);
    }

    private static String hostOf(PluginContext context) throws Exception {
        try {
            return context.hostname().replaceFirst(":\\d+$", ""); // it has a port
        } catch (NullPointerException e) { // Spark's own, on an executor, whose RPC has no address
            Object environment = call(Reflection.type("org.apache.spark.SparkEnv"), "get");
            return (String)call(call(call(environment, "blockManager"), "blockManagerId"), "host");
        }
    }

    /** Returns null if someone else's recording runs, which then gets the labels. */
    static Recording start(PluginContext context, Settings settings, Destination destination)
        throws IOException {
        Map<String, String> labels = new LinkedHashMap<>();
        labels.put("executor", context.executorID());
        Log.attempt("Samples get no host label", () -> labels.put("host", hostOf(context)));
        Straddle.setProcessLabels(labels);
        if (Straddle.isRunning()) {
            Log.warn("A recording runs already. It gets Spark's labels, but is not collected.");
            return null;
        }
        Recording recording = new Recording(nameOf(context), destination);
        String path = recording.folder.toString().replace("%", "%%").replace(',', '\u001f');
        try {
            Straddle.start(destination.options() + "," + settings.options + ",file=" + path +
                           "/%n.jfr,jfr");
        } catch (IOException | RuntimeException e) {
            LocalFiles.delete(recording.folder);
            throw e;
        }
        recording.shipper =
            Log.startThread("straddle-shipper", "The profile ends early", recording::ship);
        // Spark's own hook does not wait for a shutdown that another thread has begun.
        Runtime.getRuntime().addShutdownHook(recording.exitHook);
        return recording;
    }

    /** Stops, and waits a while for the rest to be shipped. Any thread may call, and again. */
    void finish() {
        ending.countDown();
        Log.attempt("The profile's end may be missing", () -> shipper.join(LONGEST_FINISH_MS));
        try {
            Runtime.getRuntime().removeShutdownHook(exitHook);
        } catch (IllegalStateException expected) {
            // The process is ending.
        }
    }

    private void ship() throws Exception {
        try {
            while (!ending.await(ROUND_MS, TimeUnit.MILLISECONDS))
                Log.attempt(CANNOT_SHIP, () -> shipNews(false));
            Log.attempt("Cannot complete the recording", Recording::stop);
            int attempts = 0;
            while (!Log.attempt(CANNOT_SHIP, () -> shipNews(true)) && ++attempts < LAST_ATTEMPTS)
                Thread.sleep(LAST_RETRY_MS);
            if (attempts == LAST_ATTEMPTS)
                Log.warn("Gave up delivering the rest of the profile");
            destination.finish();
        } finally {
            if (file != null)
                file.close();
            LocalFiles.delete(folder);
        }
    }

    private static void stop() throws IOException {
        if (Straddle.isRunning()) // unless timeout= has ended it
            Straddle.stop();
        Straddle.setProcessLabels(Collections.emptyMap());
    }

    private Path local(int index) {
        return folder.resolve(index + ".jfr");
    }

    private void shipNews(boolean hasStopped) throws Exception {
        for (;; number++) {
            boolean hasNext = Files.exists(local(number + 1));
            if (hasNext)
                Straddle.sampleCount(); // waits for the agent, which may be completing this file
            if (file == null)
                file =
                    new GrowingJfr(local(number), name + (number > 0 ? "." + number : "") + ".jfr");
            destination.ship(file, hasStopped || hasNext);
            if (!hasNext)
                return;
            file.close();
            file = null;
            local(number).toFile().delete();
        }
    }
}
