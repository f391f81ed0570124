import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.util.concurrent.SynchronousQueue;

/**
 * A JVM to attach to. It says "ready" once its library, its threads and its compiled code are
 * there, and then obeys lines on stdin, answering each with one line.
 *
 * <p>"work N" has the thread "worker" burn N ms of its CPU time in C, below compiled Java. "native
 * N" has a thread that only C knows do so. "copy N" copies arrays N times, in one of the JVM's
 * stubs. "malloc 0" tells the bytes that are in use, and has the rest given back. "exit" ends the
 * JVM in good order, as the end of stdin does.
 */
public final class Attached {
    private static final SynchronousQueue<Long> JOBS = new SynchronousQueue<>();
    private static final SynchronousQueue<Long> DONE = new SynchronousQueue<>();

    static native long burn(long ns);

    static native void startNativeThread();

    static native long burnOnNativeThread(long ns);

    static native long mallocBytes();

    static long inner(long ns) {
        return burn(ns) + 1;
    }

    static long outer(long ns) {
        return inner(ns) - 1;
    }

    static void copy(long[] from, long[] to) {
        System.arraycopy(from, 0, to, 0, from.length);
    }

    static long copies(long count, int length) {
        long[] from = new long[length];
        long[] to = new long[length];
        for (long i = 0; i < count; i++) {
            copy(from, to);
        }
        return count;
    }

    static final class Worker extends Thread {
        @Override
        public void run() {
            try {
                while (true) {
                    DONE.put(outer(JOBS.take()));
                }
            } catch (InterruptedException e) {
                throw new IllegalStateException(e);
            }
        }
    }

    static long obey(String command, long amount) throws InterruptedException {
        if (command.equals("copy")) {
            return copies(amount, 100000);
        }
        if (command.equals("malloc")) {
            return mallocBytes();
        }
        if (command.equals("native")) {
            return burnOnNativeThread(amount * 1000000);
        }
        JOBS.put(amount * 1000000);
        return DONE.take();
    }

    public static void main(String[] args) throws IOException, InterruptedException {
        Workload.load("attached");
        startNativeThread();
        Thread worker = new Worker();
        worker.setName("worker");
        worker.setDaemon(true);
        worker.start();
        for (int i = 0; i < 20000; i++) {
            outer(0);
        }
        copies(20000, 16);
        obey("work", 0);
        System.out.println("ready");
        BufferedReader in =
            new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
        for (String line = in.readLine(); line != null && !line.equals("exit");
             line = in.readLine()) {
            String[] words = line.split(" ");
            System.out.println(obey(words[0], Long.parseLong(words[1])));
        }
    }
}
