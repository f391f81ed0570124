import java.io.IOException;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.lang.invoke.MutableCallSite;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.Collections;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;
import java.util.stream.LongStream;

/**
 * Starts and ends threads, virtual threads and processes, loads and unloads libraries and classes,
 * throws, deoptimizes and collects garbage, all at once, for the seconds given. With a second
 * argument it has only virtual threads, and with -Dchildless=true no processes. Each part checks
 * its result. It prints "OK".
 */
public final class Stress {
    private interface Part {
        void run(int round) throws Throwable;
    }

    private static final MutableCallSite SITE =
        new MutableCallSite(MethodType.methodType(int.class));
    private static final MethodHandle CALL = SITE.dynamicInvoker();
    private static volatile Thread latestVirtual = Thread.currentThread();

    private Stress() {}

    /** Loads a plugin, runs it on new threads and unloads it. Returns whether that worked. */
    static native boolean churnLibrary(String library);

    /** Forks a child that exits, or that runs a program. Returns whether its status was right. */
    static native boolean churnProcess(boolean runsProgram);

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

    // Each new target throws the compiled loop away.
    private static void deoptimizations(int round) throws Throwable {
        SITE.setTarget(MethodHandles.constant(int.class, round));
        long sum = 0;
        for (int i = 0; i < 300000; i++) {
            sum += (int)CALL.invokeExact();
        }
        Workload.check(sum == 300000L * round, "a call site's target");
    }

    private static void processes(int round) throws IOException, InterruptedException {
        Workload.check(round % 3 == 2 ? new ProcessBuilder("false").start().waitFor() == 1
                                      : churnProcess(round % 3 == 1),
                       "a child's status");
        Thread.sleep(100);
    }

    private static void virtualThreads(int round) throws Exception {
        Method start = Thread.class.getMethod("startVirtualThread", Runnable.class);
        AtomicInteger turns = new AtomicInteger();
        Runnable task = () -> {
            for (int i = 0; i < 20; i++) {
                synchronized (turns) {
                    turns.incrementAndGet();
                }
                latestVirtual = Thread.currentThread();
                Thread.yield();
            }
        };
        Thread[] threads = new Thread[8];
        for (int i = 0; i < threads.length; i++) {
            threads[i] = (Thread)start.invoke(null, task);
        }
        for (Thread thread : threads) {
            thread.join();
        }
        Workload.check(turns.get() == 160, "the turns of virtual threads");
    }

    // On JDK 21 this contends for a monitor that a virtual thread needs to leave its carrier.
    private static void watchVirtualThreads(int round) {
        Workload.check(latestVirtual.getState() != Thread.State.NEW, "a virtual thread's state");
    }

    public static void main(String[] args) throws InterruptedException {
        Workload.load("stress");
        Workload.load("crossings");
        long deadline = Workload.deadline(args[0]);
        Part libraries = round
            -> Workload.check(
                churnLibrary(Workload.libraryFile(round % 2 == 0 ? "plugin_a" : "plugin_b")),
                "a plugin");
        List<Part> parts = new ArrayList<>();
        if (args.length > 1) {
            Collections.addAll(parts, Stress::watchVirtualThreads, Stress::watchVirtualThreads);
        } else {
            Collections.addAll(parts, Stress::javaThread, Stress::classes, Stress::garbage,
                               Stress::exceptions, Stress::deoptimizations, libraries, libraries);
            if (!Boolean.getBoolean("childless")) {
                parts.add(Stress::processes);
            }
        }
        if (Double.parseDouble(System.getProperty("java.specification.version")) >= 21) {
            parts.add(Stress::virtualThreads);
        }
        List<Thread> threads = new ArrayList<>();
        for (Part part : parts) {
            Thread thread = new Thread(() -> {
                try {
                    for (int round = 0; Workload.before(deadline); round++) {
                        part.run(round);
                    }
                } catch (Throwable e) {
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
