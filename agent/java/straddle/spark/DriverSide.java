package straddle.spark;

import java.nio.file.Path;
import java.nio.file.Paths;
import java.util.HashMap;
import java.util.Map;
import org.apache.spark.SparkContext;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.PluginContext;

final class DriverSide implements DriverPlugin {
    /** What the executors are told. */
    static final String IS_READY = "ready";
    static final String IS_PROFILED = "profiled";
    /** An executor that has said nothing for this long is taken to be lost. */
    private static final int SILENCE_SECONDS = 10;

    private final Inbox inbox = new Inbox();
    private Settings settings;
    private Recording recording;
    /** One of these, once the application has its id. */
    private volatile Path folder;
    private volatile HadoopFolder remoteFolder;

    @Override
    public Map<String, String> init(SparkContext spark, PluginContext context) {
        Map<String, String> state = new HashMap<>();
        if (!Log.attempt("The job is not profiled", () -> settings = new Settings(context.conf())))
            return state;
        state.put(IS_READY, "true");
        Destination destination =
            settings.isUrl()
                ? new HadoopDestination(() -> remoteFolder, Settings.DRIVER, inbox::receive)
                : new DriverDestination(Settings.DRIVER, inbox::receive);
        if (settings.profilesDriver &&
            Log.attempt("The driver is not profiled",
                        () -> recording = Recording.start(context, settings, destination)))
            state.put(IS_PROFILED, "true");
        return state;
    }

    /** The first call that tells the application's id. */
    @Override
    public void registerMetrics(String applicationId, PluginContext context) {
        if (settings != null)
            Log.attempt("Profiles are not collected", () -> collect(applicationId));
    }

    private void collect(String applicationId) {
        if (settings.isUrl()) {
            remoteFolder = new HadoopFolder(settings, applicationId);
        } else {
            folder = Paths.get(settings.dir, Settings.fileName(applicationId)).toAbsolutePath();
            Log.startThread("straddle-inbox", "Collection ends", () -> inbox.writeInto(folder));
        }
        Log.info("Collecting profiles in " + place());
    }

    private String place() {
        return folder != null ? folder.toString() : remoteFolder.url;
    }

    @Override
    public Object receive(Object message) throws Exception {
        return inbox.receive((byte[])message);
    }

    /** Spark has told the executors to stop by now, but they may still be sending. */
    @Override
    public void shutdown() {
        if (folder == null && remoteFolder == null) {
            if (recording != null)
                recording.finish();
            return;
        }
        Report report = new Report();
        Thread thread = Log.startThread("straddle-report", "No merged profile in " + place(),
                                        () -> conclude(report));
        Log.attempt("Interrupted while merging profiles", () -> thread.join(settings.timeoutMs));
        inbox.close();
        if (thread.isAlive()) {
            report.cancel();
            Log.warn("The profiles were not merged within spark.straddle.timeout. Run `straddle "
                     + "merge` on " + place());
        }
    }

    private void conclude(Report report) throws Exception {
        if (recording != null)
            recording.finish();
        inbox.awaitSenders(SILENCE_SECONDS +
                           (folder != null ? 0 : HadoopDestination.CHUNK_SECONDS));
        inbox.close(); // so that the page is of all that the folder holds
        if (folder != null)
            report.merge(folder);
        else
            report.merge(remoteFolder);
        Log.info("The job's profile is " + place() + "/" + Report.PAGE);
    }
}
