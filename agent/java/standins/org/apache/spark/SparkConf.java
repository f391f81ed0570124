package org.apache.spark;

public abstract class SparkConf {
    public abstract String get(String key, String fallback);
}
