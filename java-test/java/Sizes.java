import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.function.LongUnaryOperator;

/**
 * Jobs of a given size, for the benchmarks. The arguments are a kind and a size: "native" and
 * "java" burn that many ms under 200 frames; "threads", "libraries" and "classes" keep that many,
 * and run each for a moment. The libraries are ./0.so, ./1.so and so on.
 */
public final class Sizes {
    private static final int DEPTH = 200;
    private static final long MOMENT_NS = 2000000;
    private static volatile long sink;

    private Sizes() {}

    static native void descend(int depth, long ns);

    static native void runLibrary(String path, long ns);

    static long first(int depth, long rounds) {
        if (depth > 0) {
            return second(depth - 1, rounds) + 1;
        }
        for (long i = 0; i < rounds; i++) {
            sink++;
        }
        return 0;
    }

    static long second(int depth, long rounds) {
        return third(depth - 1, rounds) + 2;
    }

    static long third(int depth, long rounds) {
        return fourth(depth - 1, rounds) + 3;
    }

    static long fourth(int depth, long rounds) {
        return first(depth - 1, rounds) + 4;
    }

    private static void threads(int count) throws InterruptedException {
        CountDownLatch done = new CountDownLatch(count);
        for (int i = 0; i < count; i++) {
            new Thread(() -> {
                descend(8, MOMENT_NS);
                done.countDown();
                try {
                    done.await();
                } catch (InterruptedException e) {
                    throw new IllegalStateException(e);
                }
            }).start();
        }
        done.await();
    }

    public static void main(String[] args) throws Exception {
        Workload.load("sizes");
        int size = Integer.parseInt(args[1]);
        if (args[0].equals("native")) {
            descend(DEPTH, size * 1000000L);
        } else if (args[0].equals("java")) {
            for (int i = 0; i < 2000; i++) { // compiles them
                first(DEPTH, 10);
            }
            for (long end = System.nanoTime() + size * 1000000L; Workload.before(end);) {
                first(DEPTH, 1000000);
            }
        } else if (args[0].equals("threads")) {
            threads(size);
        } else if (args[0].equals("libraries")) {
            for (int i = 0; i < size; i++) {
                runLibrary("./" + i + ".so", MOMENT_NS);
            }
        } else {
            List<LongUnaryOperator> kept = new ArrayList<>();
            for (int i = 0; i < size; i++) {
                kept.add(Classes.generate(i));
                sink += kept.get(i).applyAsLong(10000);
            }
        }
    }
}
