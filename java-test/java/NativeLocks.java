import java.util.ArrayList;
import java.util.List;

/**
 * Waits for native locks. Each argument is a case, and they run at once; see native_locks.c,
 * lock_rules.c and hooks/locks.rs.
 */
public final class NativeLocks {
    private NativeLocks() {}

    static native void run(String name);

    static native void checkRules();

    static native void rust(int kind);

    private static final class Waiter extends Thread {
        Waiter(String name) {
            super(name);
        }

        @Override
        public void run() {
            if (getName().startsWith("rust")) {
                Workload.load("rust_locks");
                rust(Integer.parseInt(getName().substring(4)));
            } else if (getName().equals("rules")) {
                Workload.load("lock_rules");
                checkRules();
            } else {
                Workload.load("native_locks");
                NativeLocks.run(getName());
            }
        }
    }

    public static void main(String[] args) throws InterruptedException {
        List<Thread> waiters = new ArrayList<>();
        for (String name : args) {
            waiters.add(new Waiter(name));
        }
        waiters.forEach(Thread::start);
        for (Thread waiter : waiters) {
            waiter.join();
        }
    }
}
