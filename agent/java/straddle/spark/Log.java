package straddle.spark;

import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.slf4j.Logger;
import org.slf4j.LoggerFactory;

/** Spark's log, and the one place where the plugin's failures end. */
final class Log {
    private static final Logger LOGGER = LoggerFactory.getLogger("straddle.spark.Straddle");
    private static final Set<String> SAID = ConcurrentHashMap.newKeySet();

    interface Action {
        void run() throws Exception;
    }

    private Log() {}

    static void info(String message) {
        LOGGER.info(message);
    }

    static void warn(String message) {
        LOGGER.warn(message);
    }

    /** Returns whether the action succeeded. Each {@code failure} is logged only once. */
    static boolean attempt(String failure, Action action) {
        try {
            action.run();
            return true;
        } catch (Exception | LinkageError e) {
            if (SAID.add(failure))
                warn(failure + ": " + e);
            return false;
        }
    }

    static Thread startThread(String name, String failure, Action action) {
        Thread thread = new Thread(() -> attempt(failure, action), name);
        thread.setDaemon(true);
        thread.start();
        return thread;
    }
}
