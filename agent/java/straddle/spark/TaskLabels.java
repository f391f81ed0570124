package straddle.spark;

import static straddle.spark.Reflection.call;

import java.util.Collections;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.Map;
import org.apache.spark.TaskContext;
import straddle.Straddle;

/** Labels each task's thread, and native workers while all running tasks are of one stage. */
final class TaskLabels {
    /** The labels that a stage's tasks share, on each thread that runs one. */
    private final ThreadLocal<Map<String, String>> stageOfThread = new ThreadLocal<>();
    private final Map<Map<String, String>, Integer> runningTasks = new HashMap<>();
    private Map<String, String> inferred = Collections.emptyMap();
    private volatile Map<?, ?> runners;
    private volatile boolean findsJobs;

    /** In local mode nothing leads to the executor, which alone knows a task's job. */
    TaskLabels(boolean isLocal) {
        findsJobs = !isLocal;
    }

    void begin() {
        end();
        TaskContext task = TaskContext.get();
        Map<String, String> stage = new LinkedHashMap<>();
        stage.put("query", task.getLocalProperty("spark.sql.execution.id"));
        if (findsJobs &&
            !Log.attempt("Samples get no job label", () -> stage.put("job", jobOf(task))))
            findsJobs = false;
        stage.put("stage", Integer.toString(task.stageId()));
        stageOfThread.set(stage);
        count(stage, 1);
        // The task comes last and goes first, so that it makes only one new set of labels.
        stage.forEach(Straddle::setLabel);
        Straddle.setLabel("task", Long.toString(task.taskAttemptId()));
    }

    /** Spark also reports the end of a task that failed before it began. */
    void end() {
        Map<String, String> stage = stageOfThread.get();
        if (stage == null)
            return;
        stageOfThread.remove();
        count(stage, -1);
        for (String key : new String[] {"task", "stage", "job", "query"})
            Straddle.setLabel(key, null);
    }

    private synchronized void count(Map<String, String> stage, int change) {
        runningTasks.merge(stage, change, (a, b) -> a + b == 0 ? null : a + b);
        Map<String, String> wanted = new LinkedHashMap<>();
        if (runningTasks.size() == 1) {
            wanted.putAll(runningTasks.keySet().iterator().next());
            wanted.put("inferred", "true");
        }
        if (!wanted.equals(inferred))
            Straddle.setWorkerLabels(wanted);
        inferred = wanted;
    }

    /** No public API gives it. This way holds for Spark 3.5 to 4.1. */
    private String jobOf(TaskContext task) throws Exception {
        if (runners == null) {
            Object environment = call(Reflection.type("org.apache.spark.SparkEnv"), "get");
            Object backend = call(call(environment, "executorBackend"), "get");
            runners = (Map<?, ?>)call(call(backend, "executor"), "runningTasks");
        }
        Object job = call(call(runners.get(task.taskAttemptId()), "task"), "jobId");
        return (Boolean)call(job, "isDefined") ? call(job, "get").toString() : null;
    }
}
