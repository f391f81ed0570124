import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;

/**
 * Blocks and runs in known places, and prints what each took as "FUNCTION AMOUNT". The arguments
 * are a mode and its size; see waits.c.
 */
public final class Waits {
    private Waits() {}

    static native void run(String mode, long size);

    static void parkInJava(long ns) {
        long start = System.nanoTime();
        while (System.nanoTime() - start < ns) {
            LockSupport.parkNanos(ns - (System.nanoTime() - start));
        }
        System.out.println("Waits.parkInJava " + (System.nanoTime() - start));
    }

    /** Starts 2,000 threads that do nothing, and then waits for the time given. */
    private static void idle(long ms) throws InterruptedException {
        CountDownLatch started = new CountDownLatch(2000);
        for (int i = 0; i < 2000; i++) {
            Thread thread = new Thread(() -> {
                started.countDown();
                while (true) {
                    LockSupport.park();
                }
            }, "idle");
            thread.setDaemon(true);
            thread.start();
        }
        started.await();
        run("idle", ms);
    }

    public static void main(String[] args) throws InterruptedException {
        Workload.load("waits");
        if (args[0].equals("idle")) {
            idle(Long.parseLong(args[1]));
        } else {
            run(args[0], Long.parseLong(args[1]));
        }
    }
}
