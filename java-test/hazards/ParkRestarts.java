import java.util.concurrent.Semaphore;
import java.util.concurrent.TimeUnit;
import straddle.Straddle;

/**
 * Waits for a semaphore in the recording that it was started with, and then in one for each
 * argument. Prints which of them saw the wait.
 */
public final class ParkRestarts {
    private ParkRestarts() {}

    private static boolean acquire() throws InterruptedException {
        return new Semaphore(0).tryAcquire(200, TimeUnit.MILLISECONDS);
    }

    private static void waitAndStop() throws Exception {
        acquire();
        System.out.println(Straddle.stop("collapsed").contains("ParkRestarts.acquire"));
        acquire();
    }

    public static void main(String[] args) throws Exception {
        waitAndStop();
        for (String options : args) {
            Straddle.start(options);
            waitAndStop();
        }
    }
}
