import java.util.ArrayList;
import java.util.List;
import java.util.stream.LongStream;

/**
 * Starts and ends threads, loads and unloads libraries and classes, throws, deoptimizes and
 * collects garbage, all at once, for the seconds given. Each part checks its result. It prints
 * "OK".
 */
public final class Stress {
    private interface Part {
        void run(int round) throws Exception;
    }

    private Stress() {}

    /** Loads a plugin, runs it on new threads and unloads it. Returns whether that worked. */
    static native boolean churnLibrary(String library);

    private static int fail(int depth, Object nothing) {
        return depth == 0 ? nothing.hashCode() : fail(depth - 1, nothing) + 1;
    }

    private static void javaThread(int round) throws InterruptedException {
        long[] sum = new long[1];
        Thread thread =
            new Thread(() -> sum[0] = LongStream.range(0, 2000).boxed().mapToLong(n -> n).sum());
        thread.start();
        thread.join();
        Workload.check(sum[0] == 1999000, "a thread's sum");
    }

    private static void classes(int round) throws ReflectiveOperationException {
        Workload.check(Classes.generate(round).applyAsLong(20000) ==
                           new Template().applyAsLong(20000),
                       "a generated class");
    }

    private static void garbage(int round) {
        List<int[]> kept = new ArrayList<>();
        for (int i = 0; i < 2000; i++) {
            kept.add(new int[i]);
        }
        if (round % 100 == 0) {
            System.gc();
        }
        Workload.check(kept.get(1999).length == 1999, "an array's length");
    }

    private static void exceptions(int round) {
        try {
            fail(round % 500 == 0 ? Integer.MAX_VALUE : 40, null);
            Workload.check(false, "an exception");
        } catch (NullPointerException | StackOverflowError expected) {
            Workload.check(Crossings.first(100) == Crossings.first(100), "the crossings");
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Workload.load("stress");
        Workload.load("crossings");
        long deadline = Workload.deadline(args[0]);
        Part libraries = round
            -> Workload.check(
                churnLibrary(Workload.libraryFile(round % 2 == 0 ? "plugin_a" : "plugin_b")),
                "a plugin");
        Part[] parts = {Stress::javaThread, Stress::classes, Stress::garbage,
                        Stress::exceptions, libraries,       libraries};
        List<Thread> threads = new ArrayList<>();
        for (Part part : parts) {
            Thread thread = new Thread(() -> {
                try {
                    for (int round = 0; Workload.before(deadline); round++) {
                        part.run(round);
                    }
                } catch (Exception e) {
                    Workload.check(false, e.toString());
                }
            });
            thread.start();
            threads.add(thread);
        }
        for (Thread thread : threads) {
            thread.join();
        }
        System.out.println("OK");
    }
}
