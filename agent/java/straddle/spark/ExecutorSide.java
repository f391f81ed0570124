package straddle.spark;

import java.util.Map;
import org.apache.spark.TaskFailedReason;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;

final class ExecutorSide implements ExecutorPlugin {
    private volatile Recording recording;
    private volatile TaskLabels labels;

    @Override
    public void init(PluginContext context, Map<String, String> fromDriver) {
        if (fromDriver.containsKey(DriverSide.IS_READY))
            Log.attempt("This executor is not profiled", () -> start(context, fromDriver));
    }

    private void start(PluginContext context, Map<String, String> fromDriver) throws Exception {
        if (context.executorID().equals(Settings.DRIVER)) { // local mode
            if (fromDriver.containsKey(DriverSide.IS_PROFILED))
                labels = new TaskLabels(true);
            return;
        }
        Settings settings = new Settings(context.conf());
        if (!settings.chooses(context.executorID()))
            return;
        String name = Recording.nameOf(context);
        Destination destination = new DriverDestination(name, context::ask);
        if (settings.isUrl()) {
            HadoopFolder folder = new HadoopFolder(settings, settings.conf.get("spark.app.id", ""));
            destination = new HadoopDestination(() -> folder, name, context::ask);
        }
        recording = Recording.start(context, settings, destination);
        labels = new TaskLabels(false);
    }

    @Override
    public void onTaskStart() {
        if (labels != null)
            Log.attempt("Cannot label a task's samples", labels::begin);
    }

    @Override
    public void onTaskSucceeded() {
        if (labels != null)
            Log.attempt("Cannot remove a task's labels", labels::end);
    }

    @Override
    public void onTaskFailed(TaskFailedReason reason) {
        onTaskSucceeded();
    }

    @Override
    public void shutdown() {
        if (recording != null)
            recording.finish();
    }
}
