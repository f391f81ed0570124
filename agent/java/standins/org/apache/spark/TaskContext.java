package org.apache.spark;

public abstract class TaskContext {
    public static native TaskContext get();
    public abstract int stageId();
    public abstract long taskAttemptId();
    public abstract String getLocalProperty(String key);
}
