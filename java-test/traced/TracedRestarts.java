import java.util.regex.Matcher;
import java.util.regex.Pattern;
import straddle.Straddle;

/**
 * Starts and stops tracing while threads call the functions, and check each result.
 *
 * <p>Arguments: how often, and the options. It prints how many samples each recording had.
 */
public final class TracedRestarts {
    private static volatile boolean running = true;

    private TracedRestarts() {}

    private static void work() {
        while (running) {
            Traced.quick();
            Traced.callMethods();
            Traced.tail(10000);
        }
    }

    public static void main(String[] args) throws Exception {
        Workload.load("traced");
        Traced.quick(); // bound before any recording
        Straddle.start(args[1]);
        Traced.callMethods();
        Straddle.stop();
        Thread[] threads = {new Thread(TracedRestarts::work), new Thread(TracedRestarts::work)};
        for (Thread thread : threads) {
            thread.setUncaughtExceptionHandler((t, e) -> Workload.check(false, e.toString()));
            thread.start();
        }
        Pattern count = Pattern.compile("(?m) (\\d+)$");
        for (int round = Integer.parseInt(args[0]); round > 0; round--) {
            Straddle.start(args[1]);
            Traced.callMethods();
            Traced.quick();
            long samples = 0;
            for (Matcher line = count.matcher(Straddle.stop("collapsed")); line.find();) {
                samples += Long.parseLong(line.group(1));
            }
            System.out.println(samples);
        }
        running = false;
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
