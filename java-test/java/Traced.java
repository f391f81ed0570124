import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/**
 * Calls native functions a known number of times, and checks what they return. The libraries are in
 * java-test/traced.
 *
 * <p>With the argument "methods" it calls only its native methods, until they are compiled. With
 * "cost" and a number, it prints the CPU nanoseconds of one of that many short calls.
 */
public final class Traced {
    private Traced() {}

    static final class Inner {
        private Inner() {}

        static native double wide_call(int a, long b, int c, long d, int e, long f, int g, double h,
                                       double i, double j, double k, double l, double m, double n,
                                       double o, float p, int[] q);
    }

    static native void waits(boolean isLong);

    static native void once();

    static native void quick();

    static native long cost(int calls);

    static native long tail(long us);

    static native int registered(int value);

    static native void plugin(String path, boolean remove);

    static native int panics(int rounds);

    static void slowPath() {
        waits(true);
    }

    static void fastPath() {
        waits(false);
    }

    static void callMethods() {
        double sum =
            Inner.wide_call(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, new int[17]);
        Workload.check(sum == 1785 && registered(1) == 2, "the results of native methods");
    }

    static void usePlugins() throws Exception {
        String path = Workload.libraryFile("traced_plugin");
        for (int i = 0; i < 3; i++) {
            plugin(path, false);
        }
        Thread.sleep(300); // as a rule, its probes are given up meanwhile
        plugin(path, false);
        Path copy = Files.copy(Paths.get(path), Paths.get("copy.so").toAbsolutePath());
        plugin(copy.toString(), true);
    }

    public static void main(String[] args) throws Exception {
        Workload.load("traced");
        if (args.length > 1) {
            int calls = Integer.parseInt(args[1]);
            System.out.println((double)cost(calls) / calls);
            return;
        }
        if (args.length > 0) {
            for (int i = 0; i < 1000; i++) {
                callMethods();
                tail(0);
            }
            return;
        }
        Workload.load("traced_rust");
        slowPath();
        fastPath();
        once();
        quick();
        callMethods();
        long start = System.nanoTime();
        long inside = tail(20000);
        System.out.println("time tail " + inside + " " + (System.nanoTime() - start));
        usePlugins();
        Workload.check(panics(20) == 10, "the Rust calls that returned");
    }
}
