/**
 * Burns CPU in known places, and prints each one's time by the kernel's clocks, as "FUNCTION NS".
 * The arguments are the modes to run in turn.
 */
public final class CpuTime {
    private CpuTime() {}

    /** Two functions, at three to one. */
    static native void ratio(long ns);

    static native void systemCalls(long ns);

    /** Threads of a library that native code loads. */
    static native void lateThreads(String library, long ns);

    /** A native thread that works, attaches, and calls {@link #attached}. */
    static native void attachLater(long ns);

    static native void shortThreads(int count, long ns);

    static native void blockedThread(long ns);

    static native void burn(long ns);

    static void attached(long ns) {
        burn(ns);
    }

    public static void main(String[] args) {
        Workload.load("cpu_time");
        long ns = Long.getLong("ms", 1000) * 1000000;
        for (String mode : args) {
            switch (mode) {
            case "ratio":
                ratio(ns);
                break;
            case "syscalls":
                systemCalls(ns);
                break;
            case "late":
                lateThreads(Workload.libraryFile("plugin_a"), ns);
                break;
            case "attach":
                attachLater(ns);
                break;
            case "short":
                shortThreads(Integer.getInteger("threads", 20000), 2000000);
                break;
            case "blocked":
                blockedThread(ns);
                break;
            default:
                throw new IllegalArgumentException(mode);
            }
        }
    }
}
