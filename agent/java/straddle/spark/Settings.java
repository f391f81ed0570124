package straddle.spark;

import java.math.BigDecimal;
import java.math.RoundingMode;
import org.apache.spark.SparkConf;

/** The {@code spark.straddle.*} properties. A bad value raises IllegalArgumentException. */
final class Settings {
    static final String DRIVER = "driver"; // Spark's executor id for it

    final SparkConf conf;
    final String options;
    final String dir;
    final boolean profilesDriver;
    final long timeoutMs;
    private final BigDecimal share;

    Settings(SparkConf conf) {
        this.conf = conf;
        options = conf.get("spark.straddle.options", "event=cpu");
        dir = get("dir", "straddle-profiles", ".+", "a folder or a URL");
        profilesDriver = get("driver", "true", "true|false", "true or false").equals("true");
        share =
            new BigDecimal(get("executors", "1", "0|0?\\.\\d+|1(\\.0*)?", "a share from 0 to 1"));
        String timeout = get("timeout", "120s", "[1-9]\\d{0,5}s?", "seconds, such as 120s");
        timeoutMs = 1000 * Long.parseLong(timeout.replace("s", ""));
    }

    private String get(String name, String fallback, String pattern, String expected) {
        String value = conf.get("spark.straddle." + name, fallback).trim();
        if (!value.matches(pattern))
            throw new IllegalArgumentException("spark.straddle." + name + " is '" + value +
                                               "', but must be " + expected);
        return value;
    }

    boolean isUrl() {
        return dir.matches("[A-Za-z][A-Za-z0-9+.-]*:/.*");
    }

    /** The chosen ones are evenly spread, and begin with the first. */
    boolean chooses(String executorId) {
        if (!executorId.matches("\\d{1,18}"))
            return share.signum() > 0;
        boolean countsFromZero = conf.get("spark.master", "").matches("(spark:|local).*");
        long place = Math.max(0, Long.parseLong(executorId) - (countsFromZero ? 0 : 1));
        return chosenAmong(place + 1) > chosenAmong(place);
    }

    private long chosenAmong(long count) {
        return share.multiply(BigDecimal.valueOf(count)).setScale(0, RoundingMode.UP).longValue();
    }

    static String fileName(String text) {
        return text.replaceAll("[^A-Za-z0-9_-]", "_");
    }
}
