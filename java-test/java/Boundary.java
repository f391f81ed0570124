import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Crosses the JNI boundary in known ways, and each native method in another. The counts that it
 * must give are in tests/e2e/test_jni.py. With `wait` it first binds its methods, and goes on at a
 * line on stdin.
 */
public final class Boundary {
    private int field = 3;

    private Boundary() {}

    private static native int chatty(int value);
    private static native void copy(int[] array);
    private static native void commit(long[] array);
    private static native void critical(byte[] first, byte[] second, int ms);
    private static native void leak(Object object);
    private static native void tidy(Object object);
    private static native void strings(String text);
    private static native void fail(byte[] array);
    private static native void outside();
    private static native void compute(int ms);
    private static native double registered(int a, double b, long c, float d, int e, int f, int g,
                                            int h);
    private native long callBack(int times, byte[] array);
    private native int readField(int ms);
    private static native void callJava(int ms);

    private long back(int a, double b) {
        return chatty(a) + (long)b;
    }

    private static void burn(int ms) {
        compute(ms);
    }

    private static void cross() throws InterruptedException {
        Thread[] threads = new Thread[3];
        for (int t = 0; t < threads.length; t++) {
            threads[t] = new Thread(() -> {
                for (int i = 0; i < 1000000; i++)
                    Workload.check(chatty(i) == i + 1, "chatty");
            });
            threads[t].start();
        }
        for (Thread thread : threads)
            thread.join();
        int[] array = new int[1 << 20];
        for (int i = 0; i < 5; i++) {
            copy(array);
            Workload.check(array[7] == i + 1, "copy");
            critical(new byte[8], new byte[8], 12);
            strings("seven é");
            Workload.check(registered(1, 2, 3, 4, 5, 6, 7, 8) == 87654321, "registered");
            try {
                fail(new byte[10]);
                Workload.check(false, "fail");
            } catch (ArrayIndexOutOfBoundsException expected) {
                // It was thrown by a copy.
            }
        }
        for (int i = 0; i < 5000; i++) {
            leak(array);
            tidy(array);
        }
        Workload.check(new Boundary().callBack(1000, new byte[16]) == 1000 * 5, "callBack");
        outside();
    }

    private static void printCost(String name, int times, Runnable all) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long least = Long.MAX_VALUE;
        for (int round = 0; round < 5; round++) {
            long start = threads.getCurrentThreadCpuTime();
            all.run();
            least = Math.min(least, threads.getCurrentThreadCpuTime() - start);
        }
        System.out.println(name + ": " + (double)least / times);
    }

    private static void printCosts() {
        printCost("an empty call", 5000000, () -> {
            for (int i = 0; i < 5000000; i++)
                chatty(i);
        });
        printCost("a lookup, an upcall and a copy", 200000,
                  () -> new Boundary().callBack(200000, new byte[16]));
        printCost("a call that makes and frees a weak reference", 200000, () -> {
            for (int i = 0; i < 200000; i++)
                tidy(Boundary.class);
        });
    }

    public static void main(String[] args) throws InterruptedException, IOException {
        Workload.load("boundary");
        if (args[0].equals("time")) {
            compute(200);
            callJava(200);
            Workload.check(new Boundary().readField(200) == 3, "readField");
            for (int i = 0; i < 30000000; i++)
                chatty(i);
            return;
        }
        if (args[0].equals("cost")) {
            printCosts();
            return;
        }
        if (args[0].equals("wait")) {
            chatty(0);
            copy(new int[8]);
            System.out.println("ready");
            Workload.check(System.in.read() >= 0, "stdin");
        }
        cross();
        if (!args[0].equals("checked"))
            commit(new long[2]);
        System.out.println("done");
    }
}
