/** Computes, allocates and contends, for the files that other profilers write of it. */
public final class Recorded {
    private static final Object MONITOR = new Object();
    static volatile Object sink;

    static void allocate() {
        for (int i = 0; i < 20000; i++) {
            sink = i % 2 == 0 ? new byte[400] : new String[100];
        }
    }

    static long compute(long value) {
        for (int i = 0; i < 6000000; i++) {
            value = value * 31 + (value >>> 7);
        }
        return value;
    }

    static void work() {
        for (int round = 0; round < 12; round++) {
            synchronized (MONITOR) {
                allocate();
                sink = compute(round + 1);
                sink = java.nio.ByteBuffer.allocateDirect(1 << 20);
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        Thread other = new Thread(Recorded::work, "other \u00e9");
        synchronized (MONITOR) {
            other.start();
            while (other.getState() != Thread.State.BLOCKED) {
                Thread.sleep(1);
            }
            Thread.sleep(40);
        }
        work();
        other.join();
    }
}
