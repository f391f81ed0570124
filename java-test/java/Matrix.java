import java.nio.file.Files;
import java.nio.file.Paths;

/**
 * Runs the cases in a file, one after another, each on a thread of its own. A line holds the
 * thread's name, the way of loading, the library, its function, the rounds of one call, and the CPU
 * time in milliseconds. Most ways unload the library, so that the next one takes its address.
 */
public final class Matrix extends Thread {
    private final String way;
    private final String file;
    private final String function;
    private final long rounds;
    private final long ns;

    private Matrix(String[] words) {
        super(words[0]);
        way = words[1];
        file = words[2];
        function = words[3];
        rounds = Long.parseLong(words[4]);
        ns = Long.parseLong(words[5]) * 1000000;
    }

    /** The way is m for memfd, u to be deleted unseen, or any other letter for dlopen. */
    static native long open(String file, char way);

    static native long find(long library, String symbol);

    static native void call(long function, long rounds, long ns);

    static native void close(long library);

    /**
     * By reflection, so that only this way needs JNA's jar. It calls once, with a round for each
     * ns.
     */
    private void callThroughJna() throws ReflectiveOperationException {
        Class<?> type = Class.forName("com.sun.jna.Function");
        Object target =
            type.getMethod("getFunction", String.class, String.class).invoke(null, file, function);
        Object arguments = new Object[] {ns};
        type.getMethod("invokeLong", Object[].class).invoke(target, arguments);
    }

    @Override
    public void run() {
        try {
            if (way.equals("jna")) {
                callThroughJna();
                return;
            }
            long library = open(file, way.charAt(0));
            if (ns > 0) {
                call(find(library, function), rounds, ns);
            }
            if (!way.equals("keep")) {
                close(library);
            }
        } catch (ReflectiveOperationException | Error e) {
            e.printStackTrace();
            System.exit(1);
        }
    }

    public static void main(String[] args) throws Exception {
        Workload.load("matrix");
        call(0, 0, 0); // links the method
        for (String line : Files.readAllLines(Paths.get(args[0]))) {
            Matrix thread = new Matrix(line.split("\t"));
            if (thread.ns == 0) {
                thread.run();
            } else {
                thread.start();
                thread.join();
            }
        }
    }
}
