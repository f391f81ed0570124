import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;

/**
 * Java > C > Java > C > Java > C, and Java > Rust > Java, on a thread named "measured".
 *
 * <p>Arguments: a mode and its seconds of CPU time. "c", "rust_legacy" and "rust_v0" burn CPU at
 * the deepest point. "tight" does nothing there, so that the time goes into the crossings.
 */
public final class Crossings extends Thread {
    private static volatile boolean running = true;
    private final boolean rust;
    private final long rounds;

    private Crossings(boolean rust, long rounds) {
        this.rust = rust;
        this.rounds = rounds;
    }

    static native long first(long rounds);

    static long up1(long rounds) {
        return inlined(rounds) + 1; // line: up1
    }

    static long inlined(long rounds) {
        return second(rounds) + 1; // line: inlined
    }

    static native long second(long rounds);

    static long up2(long rounds) {
        return third(rounds) + 1; // line: up2
    }

    static native long third(long rounds);

    static native long rust(long rounds);

    static long fromRust(long rounds) {
        long state = 1;
        for (long i = 0; i < rounds; i++) {
            state = state * 6364136223846793005L + 1;
        }
        return state;
    }

    static long enter(boolean rust, long rounds) {
        return rust ? rust(rounds) : first(rounds); // line: enter
    }

    @Override
    public void run() {
        while (running) {
            enter(rust, rounds); // line: run
        }
    }

    @SuppressWarnings("deprecation") // getId's successor came with Java 19
    public static void main(String[] args) throws InterruptedException {
        boolean rust = args[0].startsWith("rust");
        Workload.load(rust ? args[0] : "crossings");
        for (int i = 0; i < 50000; i++) { // links the methods and, if the JVM may, compiles them
            enter(rust, i % 4);
        }
        Thread measured = new Crossings(rust, args[0].equals("tight") ? 0 : 200000000);
        measured.setName("measured");
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        measured.start();
        double ns = Double.parseDouble(args[1]) * 1e9;
        while (measured.isAlive() && threads.getThreadCpuTime(measured.getId()) < ns) {
            Thread.sleep(50);
        }
        running = false;
        measured.join();
    }
}
