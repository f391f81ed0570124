import java.io.File;
import java.io.IOException;
import straddle.Straddle;

/**
 * Makes short recordings, with the options given, beside work whose result it checks. It goes on
 * through errors, until the library of tests/stress/faults says that it has failed them all.
 */
public final class Starved {
    private Starved() {}

    public static void main(String[] args) throws IOException {
        Workload.load("crossings");
        long expected = Crossings.first(100);
        int cycles = 0;
        int errors = 0;
        for (; !new File("done").exists(); cycles++) {
            try {
                Straddle.start(args[0]);
                for (long end = Workload.deadline("0.003"); Workload.before(end);) {
                    Workload.check(Crossings.first(100) == expected, "the crossings");
                }
                Straddle.dump("pprof,file=early.pb.gz");
            } catch (IOException | RuntimeException | OutOfMemoryError e) {
                errors++;
            }
            for (int attempt = 0;; attempt++) {
                Workload.check(attempt < 3, "a stop after the failure");
                try {
                    if (!Straddle.isRunning()) {
                        break;
                    }
                    Straddle.stop();
                } catch (IOException | RuntimeException | OutOfMemoryError e) {
                    errors++;
                }
            }
        }
        System.out.println(cycles + " " + errors);
    }
}
