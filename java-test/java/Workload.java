/** What the workloads share. */
final class Workload {
    private Workload() {}

    @SuppressWarnings("restricted")
    static void load(String name) {
        System.loadLibrary(name);
    }

    static String libraryFile(String name) {
        return System.getProperty("java.library.path") + "/lib" + name + ".so";
    }

    static long deadline(String seconds) {
        return System.nanoTime() + (long)(Double.parseDouble(seconds) * 1e9);
    }

    static boolean before(long deadline) {
        return System.nanoTime() - deadline < 0;
    }

    static void check(boolean condition, String what) {
        if (!condition) {
            System.out.println("FAILED: " + what);
            System.exit(1);
        }
    }
}
