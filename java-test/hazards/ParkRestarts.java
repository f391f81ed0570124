import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import straddle.Straddle;

/** Waits for a semaphore in a recording for each argument, and after it. Prints which saw that. */
public final class ParkRestarts {
    private ParkRestarts() {}

    private static boolean acquire() throws InterruptedException {
        return new Semaphore(0).tryAcquire(200, TimeUnit.MILLISECONDS);
    }

    public static void main(String[] args) throws Exception {
        for (String options : args) {
            Straddle.start(options);
            acquire();
            System.out.println(Straddle.stop("collapsed").contains("ParkRestarts.acquire"));
            acquire();
        }
    }
}
