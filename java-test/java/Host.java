/**
 * Does what hosts do that has broken profilers. The argument is the case; see host.c. It prints the
 * number of things that went wrong.
 */
public final class Host {
    private Host() {}

    static native int run(String name);

    public static void main(String[] args) {
        Workload.load("host");
        System.out.println(run(args[0]));
    }
}
