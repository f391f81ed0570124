package org.slf4j;

public abstract class LoggerFactory {
    public static native Logger getLogger(String name);
}
