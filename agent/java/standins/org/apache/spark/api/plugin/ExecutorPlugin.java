package org.apache.spark.api.plugin;

import java.util.Map;
import org.apache.spark.TaskFailedReason;

public interface ExecutorPlugin {
    void init(PluginContext context, Map<String, String> fromDriver);
    void onTaskStart();
    void onTaskSucceeded();
    void onTaskFailed(TaskFailedReason reason);
    void shutdown();
}
