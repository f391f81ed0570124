import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/**
 * Virtual threads that yield at a known depth, after which the JVM thaws only their top frames. The
 * arguments are the case and the number of yields. With "monitor" they wait for a lock instead.
 */
public final class Virtual {
    private static final int DEPTH = 40;
    private static final Object LOCK = new Object();
    private static final AtomicInteger LEFT = new AtomicInteger();
    private static volatile long sink;
    private static volatile Object garbage;
    private static boolean waitsForMonitor;

    private Virtual() {}

    static void burn() {
        long state = sink;
        for (int i = 0; i < 20000; i++) {
            state = state * 6364136223846793005L + (state >>> 7);
        }
        sink = state;
        garbage = new byte[8000]; // so that the collector moves the frozen frames
    }

    static void pause() {
        if (!waitsForMonitor) {
            Thread.yield();
            return;
        }
        synchronized (LOCK) {
            Thread.yield();
        }
    }

    static void work() {
        for (int i = 0; i < 8; i++) {
            LEFT.decrementAndGet();
            pause();
            burn();
        }
    }

    /** Some of its arguments go on the stack. It pauses on the way, to make several chunks. */
    static long even(int depth, long a, long b, long c, long d, long e, long f) {
        if (depth % 20 == 0) {
            pause();
        }
        return odd(depth - 1) + a + b + c + d + e + f;
    }

    static long odd(int depth) {
        if (depth == 1) {
            work();
            return 0;
        }
        return even(depth - 1, sink, 2, 3, 4, 5, 6) + 1;
    }

    static void loop() {
        while (LEFT.get() > 0) {
            even(DEPTH, 1, 2, 3, 4, 5, 6);
        }
    }

    public static void main(String[] args) throws InterruptedException {
        waitsForMonitor = args[0].equals("monitor");
        LEFT.set(Integer.parseInt(args[1]));
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 50; i++) {
            threads.add(Thread.ofVirtual().start(Virtual::loop));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
