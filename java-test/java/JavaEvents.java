import java.io.File;
import java.lang.management.ManagementFactory;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;

/**
 * Allocates and waits beyond a JNI crossing, and prints the true bytes or nanoseconds of each part.
 *
 * <p>Arguments: "alloc", "live", "lock", "short", "virtual", "cycles N OPTIONS..." or "end HOW".
 * With -Dattach="PROGRAM ARGUMENTS", it warms up and then runs that command on its own pid.
 */
public final class JavaEvents {
    static volatile Object sink;
    static final List<Object> KEPT = new ArrayList<>(1 << 16);

    private JavaEvents() {}

    static native void cross(Runnable task);
    static native void allocateNatively(int count);
    static native void lockNatively(Object lock);

    static final class Item { long a, b, c, d, e, f; }

    /** One part of the allocations, `scale` times 64 kB or so. */
    static final class Allocator implements Runnable {
        final String part;
        final int scale;

        Allocator(String part, int scale) {
            this.part = part;
            this.scale = scale;
        }

        void bytes() {
            for (int i = 0; i < scale * 64; i++)
                sink = new byte[1000];
        }

        void items() {
            for (int i = 0; i < scale * 1000; i++)
                sink = new Item();
        }

        /** Near the interval, where the chance of a sample is neither small nor 1. */
        void medium() {
            for (int i = 0; i < scale * 4; i++)
                sink = new String[4000][];
        }

        void large() {
            for (int i = 0; i < scale / 16; i++)
                sink = new long[1 << 17];
        }

        void leak() {
            for (int i = 0; i < scale * 64; i++) {
                sink = new byte[1000];
                if (i % 2 == 0)
                    KEPT.add(sink);
            }
        }

        @Override
        public void run() {
            if (part.equals("bytes"))
                bytes();
            else if (part.equals("items"))
                items();
            else if (part.equals("medium"))
                medium();
            else if (part.equals("large"))
                large();
            else if (part.equals("leak"))
                leak();
            else
                allocateNatively(scale * 64);
        }
    }

    @SuppressWarnings("deprecation")
    static void allocate(int scale, String... parts) {
        com.sun.management.ThreadMXBean threads =
            (com.sun.management.ThreadMXBean)ManagementFactory.getThreadMXBean();
        long self = Thread.currentThread().getId();
        for (String part : parts) {
            Allocator allocator = new Allocator(part, scale);
            long before = threads.getThreadAllocatedBytes(self);
            cross(allocator);
            System.out.println(part + " " + (threads.getThreadAllocatedBytes(self) - before));
        }
    }

    static void attach(String command) throws Exception {
        allocate(16, "bytes", "items");
        JavaWaits.warmUp();
        List<String> words = new ArrayList<>(Arrays.asList(command.split(" ")));
        words.add(new File("/proc/self").getCanonicalFile().getName());
        Process process = new ProcessBuilder(words)
                              .redirectErrorStream(true)
                              .redirectOutput(new File("attach.log"))
                              .start();
        Workload.check(process.waitFor() == 0, "attach");
    }

    static String execute(String command) throws Exception {
        return (String)Class.forName("straddle.Straddle")
            .getMethod("execute", String.class)
            .invoke(null, command);
    }

    /** The last recording is long enough to check. A timeout ends it on the recorder thread. */
    static void cycle(int count, String... optionSets) throws Exception {
        JavaWaits.Load load = new JavaWaits.Load(Boolean.getBoolean("virtual"));
        for (String options : optionSets) {
            for (int i = 0; i < count; i++) {
                execute("start," + options);
                if (options.contains("timeout"))
                    while (execute("status").contains("running"))
                        Thread.sleep(20);
                else
                    load.awaitRounds(i == count - 1 ? 100 : 8);
                if (i % 25 == 0)
                    System.gc();
                if (!options.contains("timeout"))
                    execute("stop");
            }
        }
        load.finish();
    }

    static void end(String how) throws Exception {
        allocate(16, "bytes");
        JavaWaits.warmUp();
        System.gc();
        if (how.equals("stop"))
            execute("stop");
        else if (how.equals("exit"))
            System.exit(0);
        else if (how.equals("full"))
            while (true)
                cross(new Allocator("leak", 16));
        else if (how.equals("halt"))
            Runtime.getRuntime().halt(0);
    }

    public static void main(String[] args) throws Exception {
        Workload.load("java_events");
        if (System.getProperty("attach") != null)
            attach(System.getProperty("attach"));
        for (int i = 0; i < args.length; i++) {
            if (args[i].equals("alloc")) {
                allocate(1024, "bytes", "items", "medium", "large", "native");
            } else if (args[i].equals("live")) {
                allocate(1024, "bytes", "leak", "medium");
                sink = null;
                System.gc();
            } else if (args[i].equals("end")) {
                end(args[++i]);
            } else if (args[i].equals("cycles")) {
                cycle(Integer.parseInt(args[i + 1]), Arrays.copyOfRange(args, i + 2, args.length));
                return;
            } else {
                JavaWaits.run(args[i]);
            }
        }
    }
}
