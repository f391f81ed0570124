package org.apache.spark.api.plugin;

import java.io.IOException;
import org.apache.spark.SparkConf;

public interface PluginContext {
    SparkConf conf();
    String executorID();
    String hostname();
    void send(Object message) throws IOException;
    Object ask(Object message) throws Exception;
}
