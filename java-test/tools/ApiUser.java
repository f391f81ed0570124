import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.net.URL;
import java.net.URLClassLoader;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Callable;
import straddle.Straddle;

/** Uses straddle.jar. The argument is "calls", "loaders", "throwing" or "native". */
public final class ApiUser {
    private static volatile long sink;

    private ApiUser() {}

    static native void recordNatively();

    static native void recordWhileThrowing();

    static void check(boolean condition, String what) {
        if (!condition)
            throw new AssertionError(what);
    }

    static void expect(Class<?> failure, String text, Callable<?> call) {
        try {
            call.call();
        } catch (Exception e) {
            check(e.getClass() == failure && e.getMessage().contains(text), e.toString());
            return;
        }
        throw new AssertionError("no " + failure);
    }

    static void burn() {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + 50000000;
        while (threads.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 100000; i++)
                sink += i;
    }

    static void beforePause() {
        burn();
    }

    static void afterPause() {
        burn();
    }

    @SuppressWarnings("try")
    static void calls() throws IOException {
        expect(IllegalStateException.class, "not active", () -> Straddle.stop(""));
        expect(IllegalArgumentException.class, "interval=é\ud83d\ude00",
               () -> Straddle.execute("start,interval=é\ud83d\ude00"));
        expect(IllegalArgumentException.class, "NUL", () -> Straddle.execute("start\0"));
        expect(IOException.class, "folder", () -> Straddle.execute("start,file=."));
        expect(IllegalArgumentException.class, "key", () -> Straddle.label("", "value"));

        Straddle.setLabel("job", "outer é\ud83d\ude00");
        Straddle.start("interval=1ms,file=out.jfr");
        check(Straddle.isRunning(), "it runs");
        expect(IllegalStateException.class, "already", () -> Straddle.execute("start"));
        try (Straddle.Label label = Straddle.label("job", "inner")) {
            beforePause();
        }
        Straddle.stop();
        check(!Straddle.isRunning() && Straddle.sampleCount() > 25, "it has stopped");
        Straddle.resume();
        afterPause();
        Straddle.dump(Paths.get("a,b.collapsed"));
        Straddle.clearLabels();
        String text = Straddle.stop("collapsed");
        Files.write(Paths.get("out.collapsed"), Straddle.executeForBytes("collapsed"));
        check(text.equals(Straddle.dump("collapsed")), "the samples stay");
    }

    static Object callInNewLoader(String command) throws Exception {
        URL jar = Straddle.class.getProtectionDomain().getCodeSource().getLocation();
        try (URLClassLoader loader = new URLClassLoader(new URL[] {jar}, null)) {
            return loader.loadClass("straddle.Straddle")
                .getMethod("execute", String.class)
                .invoke(null, command);
        }
    }

    /** Prints the agents that are mapped. */
    static void loaders() throws Exception {
        callInNewLoader("start,interval=1ms");
        for (int i = 0; i < 12; i++) {
            check(callInNewLoader("status").toString().contains("is running"), "it runs");
            if (i % 4 == 0)
                System.gc(); // unloads the earlier ones
        }
        burn();
        callInNewLoader("stop,file=out.collapsed");
        Files.readAllLines(Paths.get("/proc/self/maps"))
            .stream()
            .filter(line -> line.endsWith("/libstraddle.so"))
            .map(line -> line.substring(line.indexOf('/')))
            .distinct()
            .forEach(System.out::println);
    }

    @SuppressWarnings("restricted")
    public static void main(String[] args) throws Exception {
        if (args[0].equals("calls")) {
            calls();
        } else if (args[0].equals("loaders")) {
            loaders();
        } else if (args[0].equals("throwing")) {
            System.loadLibrary("api_user");
            recordWhileThrowing();
        } else {
            System.loadLibrary("api_user");
            recordNatively();
        }
    }
}
