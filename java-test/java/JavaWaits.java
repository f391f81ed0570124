import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.concurrent.Semaphore;
import java.util.concurrent.ThreadFactory;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.locks.AbstractQueuedSynchronizer;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReadWriteLock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;
import java.util.concurrent.locks.StampedLock;

/** The waits of {@link JavaEvents}. */
final class JavaWaits {
    private JavaWaits() {}

    static final class Guarded {}

    static final class OwnLock extends AbstractQueuedSynchronizer {
        private static final long serialVersionUID = 1;

        @Override
        protected boolean tryAcquire(int unused) {
            boolean has = compareAndSetState(0, 1);
            if (has)
                setExclusiveOwnerThread(Thread.currentThread());
            return has;
        }

        @Override
        protected boolean tryRelease(int unused) {
            setExclusiveOwnerThread(null);
            setState(0);
            return true;
        }
    }

    /** Takes one kind of lock. */
    static final class Waiter implements Runnable {
        static final Guarded MONITOR = new Guarded();
        static final Lock REENTRANT = new ReentrantLock();
        static final Semaphore SEMAPHORE = new Semaphore(1);
        static final Lock STAMPED = new StampedLock().asWriteLock();
        static final OwnLock OWN = new OwnLock();
        final String part;
        volatile boolean isAboutToWait;
        long waited;

        Waiter(String part) {
            this.part = part;
        }

        static void monitor(Runnable inside) {
            synchronized (MONITOR) {
                inside.run();
            }
        }

        static void reentrant(Runnable inside) {
            REENTRANT.lock();
            inside.run();
            REENTRANT.unlock();
        }

        static void semaphore(Runnable inside) {
            SEMAPHORE.acquireUninterruptibly();
            inside.run();
            SEMAPHORE.release();
        }

        static void stamped(Runnable inside) {
            STAMPED.lock();
            inside.run();
            STAMPED.unlock();
        }

        static void own(Runnable inside) {
            OWN.acquire(1);
            inside.run();
            OWN.release(1);
        }

        void hold(Runnable inside) {
            if (part.equals("reentrant"))
                reentrant(inside);
            else if (part.equals("semaphore"))
                semaphore(inside);
            else if (part.equals("stamped"))
                stamped(inside);
            else if (part.equals("own"))
                own(inside);
            else
                monitor(inside);
        }

        @Override
        public void run() {
            isAboutToWait = true;
            if (part.equals("native"))
                JavaEvents.lockNatively(MONITOR);
            else
                hold(NOTHING);
        }
    }

    static final Runnable NOTHING = () -> {};

    static final class Crossing implements Runnable {
        final Waiter waiter;
        final boolean crosses;

        Crossing(Waiter waiter, boolean crosses) {
            this.waiter = waiter;
            this.crosses = crosses;
        }

        @Override
        public void run() {
            long start = System.nanoTime();
            if (crosses)
                JavaEvents.cross(waiter);
            else
                waiter.run();
            waiter.waited = System.nanoTime() - start;
        }
    }

    static void pause(long ms) {
        try {
            Thread.sleep(ms);
        } catch (InterruptedException e) {
            throw new IllegalStateException(e);
        }
    }

    /** Holds each part's lock until its waiter has blocked, and then all of them for `ms`. */
    static void holdAll(List<Waiter> waiters, List<Thread> threads, int index, long ms) {
        if (index == waiters.size()) {
            pause(ms);
            return;
        }
        waiters.get(index).hold(() -> {
            Thread thread = threads.get(index);
            thread.start();
            while (!waiters.get(index).isAboutToWait || thread.getState() == Thread.State.RUNNABLE)
                pause(1);
            holdAll(waiters, threads, index + 1, ms);
        });
    }

    static void contend(ThreadFactory factory, boolean crosses, long ms, String... parts)
        throws InterruptedException {
        List<Waiter> waiters = new ArrayList<>();
        List<Thread> threads = new ArrayList<>();
        for (String part : parts) {
            Waiter waiter = new Waiter(part);
            waiters.add(waiter);
            threads.add(factory.newThread(new Crossing(waiter, crosses)));
        }
        holdAll(waiters, threads, 0, ms);
        for (int i = 0; i < parts.length; i++) {
            threads.get(i).join();
            System.out.println(parts[i] + " " + waiters.get(i).waited);
        }
    }

    static void warmUp() throws InterruptedException {
        contend(Thread::new, true, 1, "monitor", "reentrant");
    }

    /** None of these is contention. */
    static void idle() throws InterruptedException {
        ExecutorService pool = Executors.newFixedThreadPool(1);
        pool.execute(NOTHING);
        Lock lock = new ReentrantLock();
        lock.lock();
        lock.newCondition().await(50, TimeUnit.MILLISECONDS);
        new CountDownLatch(1).await(50, TimeUnit.MILLISECONDS);
        synchronized (lock) {
            lock.wait(50);
        }
        pool.shutdown();
    }

    /** Many waits that are each far shorter than the interval. */
    static void shortWaits() throws InterruptedException {
        ReadWriteLock lock = new ReentrantReadWriteLock(true);
        AtomicLong waited = new AtomicLong();
        List<Thread> readers = new ArrayList<>();
        for (int i = 0; i < 100; i++)
            readers.add(new Thread(() -> {
                while (waited.get() < 60e9) {
                    long start = System.nanoTime();
                    lock.readLock().lock();
                    waited.addAndGet(System.nanoTime() - start);
                    lock.readLock().unlock();
                }
            }));
        lock.writeLock().lock();
        readers.forEach(Thread::start);
        while (waited.get() < 60e9) {
            pause(4);
            lock.writeLock().unlock();
            lock.writeLock().lock();
        }
        lock.writeLock().unlock();
        for (Thread reader : readers)
            reader.join();
        System.out.println("short " + waited);
    }

    static ThreadFactory virtualThreads() throws ReflectiveOperationException {
        Object builder = Thread.class.getMethod("ofVirtual").invoke(null);
        return (ThreadFactory)Class.forName("java.lang.Thread$Builder")
            .getMethod("factory")
            .invoke(builder);
    }

    static void run(String name) throws Exception {
        if (name.equals("short")) {
            shortWaits();
        } else if (name.equals("virtual")) {
            ThreadFactory factory = virtualThreads();
            contend(factory, false, 1000, "reentrant", "semaphore", "monitor");
            contend(factory, true, 1000, "own"); // pinned by the native frame
        } else {
            idle();
            contend(Thread::new, true, 1000, "monitor", "native", "reentrant", "semaphore",
                    "stamped", "own");
        }
    }

    /** Threads that allocate and contend, and whose counts show that the locks still exclude. */
    static final class Load {
        final List<Thread> threads = new ArrayList<>();
        final AtomicLong rounds = new AtomicLong();
        final long[] counts = new long[2];
        volatile boolean runs = true;

        Load(boolean isVirtual) throws ReflectiveOperationException {
            ThreadFactory factory = isVirtual ? virtualThreads() : Thread::new;
            for (int i = 0; i < 6; i++) {
                int kind = i % 2;
                Waiter waiter = new Waiter(kind == 0 ? "monitor" : "reentrant");
                Runnable round = () -> waiter.hold(() -> {
                    long before = counts[kind];
                    for (int j = 0; j < 20; j++)
                        JavaEvents.sink = new byte[4000];
                    pause(1);
                    counts[kind] = before + 1;
                });
                threads.add(factory.newThread(() -> {
                    for (; runs; rounds.incrementAndGet()) {
                        if (isVirtual)
                            round.run();
                        else
                            JavaEvents.cross(round);
                        pause(1); // or this thread would take the lock again at once
                    }
                }));
            }
            threads.forEach(Thread::start);
        }

        void awaitRounds(int count) {
            for (long goal = rounds.get() + count; rounds.get() < goal;)
                pause(1);
        }

        void finish() throws InterruptedException {
            runs = false;
            for (Thread thread : threads)
                thread.join();
            Workload.check(counts[0] + counts[1] == rounds.get(), "the locks exclude");
        }
    }
}
