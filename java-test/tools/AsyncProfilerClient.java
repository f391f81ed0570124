import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.concurrent.Callable;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.locks.LockSupport;
import one.profiler.AsyncProfiler;
import one.profiler.Counter;
import one.profiler.Span;

/**
 * Sends what async-profiler's clients send, through its own jar. The first argument is the events
 * of Spark's module; a second is the library to load.
 */
public final class AsyncProfilerClient {
    private static volatile long sink;
    private static AsyncProfiler profiler;

    private AsyncProfilerClient() {}

    static void check(boolean condition, String what) {
        if (!condition)
            throw new AssertionError(what);
    }

    static void expect(Class<?> failure, Callable<?> call) {
        try {
            call.call();
        } catch (Exception e) {
            check(e.getClass() == failure, e.toString());
            return;
        }
        throw new AssertionError("no " + failure);
    }

    static void send(String command, String replyStart) throws IOException {
        String reply = profiler.execute(command);
        check(reply.startsWith(replyStart), command + " gave " + reply);
    }

    static void burn(long ms) {
        ThreadMXBean threads = ManagementFactory.getThreadMXBean();
        long end = threads.getCurrentThreadCpuTime() + ms * 1000000;
        while (threads.getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 100000; i++)
                sink += i;
    }

    static void methods() {
        profiler.start("cpu", 1000000);
        Span.end(Span.start(), "spans are accepted, and not recorded");
        burn(60);
        profiler.stop();
        long count = profiler.getSamples();
        profiler.resume("cpu", 1000000);
        burn(30);
        profiler.stop();
        check(profiler.getSamples() >= count + 10, "resume keeps the samples");
        check(profiler.dumpCollapsed(Counter.TOTAL).contains("Client.burn "), "collapsed");
        check(profiler.dumpTraces(50).contains("Client.methods"), "traces");
        check(profiler.dumpFlat(50).contains("Client.burn"), "flat");
        expect(IllegalStateException.class, () -> profiler.execute("stop"));
        expect(IllegalArgumentException.class, () -> profiler.execute("start,event=nonsense"));
        expect(IOException.class, () -> profiler.execute("start,file=."));
    }

    static Thread idle(String name) throws InterruptedException {
        CountDownLatch runs = new CountDownLatch(1);
        Thread thread = new Thread(() -> {
            for (runs.countDown();;)
                LockSupport.park();
        }, name);
        thread.setDaemon(true);
        thread.start();
        runs.await();
        return thread;
    }

    static void filter() throws Exception {
        Thread chosen = idle("chosen");
        idle("other");
        send("start,event=wall,interval=5ms,filter", "Profiling started");
        profiler.addThread(chosen);
        while (!profiler.execute("collapsed,threads").contains("[chosen tid="))
            Thread.sleep(20);
        profiler.addThread(Thread.currentThread());
        while (!profiler.execute("collapsed,threads").contains("[main tid="))
            Thread.sleep(20);
        profiler.removeThread(chosen);
        send("stop,threads,file=filter.collapsed", "OK");
    }

    static void spark(String events) throws IOException {
        String options = events + ",chunktime=300s,file=spark.jfr";
        send("start," + options, "Profiling started");
        for (int round = 0; round < 3; round++) {
            burn(60);
            profiler.execute("stop," + options);
            profiler.execute("dump," + options);
            Files.copy(Paths.get("spark.jfr"), Paths.get("spark" + round + ".jfr"));
            send("resume," + options, "Profiling started");
        }
        profiler.execute("stop," + options);
    }

    static void flink() throws IOException {
        send("start,event=itimer", "Profiling started");
        burn(50);
        send("stop,file=flink.html", "OK");
    }

    static void cassandra() throws Exception {
        send("start,flamegraph,event=cpu,lock,timeout=1,file=cassandra.out", "Profiling started");
        String status = profiler.execute("status");
        for (; status.matches("Profiling is running for \\d+ seconds\n");
             status = profiler.execute("status")) {
            burn(2);
            Thread.sleep(20);
        }
        check(status.startsWith("Profiler is not active"), status);
    }

    static void comet() throws IOException {
        send("start,event=cpu,file=executor.html,tree", "Profiling started");
        burn(50);
    }

    public static void main(String[] args) throws Exception {
        profiler =
            args.length > 1 ? AsyncProfiler.getInstance(args[1]) : AsyncProfiler.getInstance();
        System.out.println(profiler.getVersion());
        methods();
        filter();
        spark(args[0]);
        flink();
        cassandra();
        comet();
    }
}
