import straddle.Straddle;

/**
 * Starts, dumps and stops recordings while Stress runs. The arguments are their options, their
 * number, and the ms that each lasts. It prints their samples' total on stderr.
 */
public final class StressRestarts {
    private StressRestarts() {}

    private static void restart(String options, int cycles, long ms) throws Exception {
        long samples = 0;
        for (int i = 0; i < cycles; i++) {
            Straddle.start(options);
            Thread.sleep(ms / 2);
            if (i % 10 == 0) {
                Straddle.dump("file=early.collapsed");
            }
            Thread.sleep(ms / 2);
            Straddle.stop("file=each.collapsed");
            samples += Straddle.sampleCount();
        }
        System.err.println("samples " + samples);
    }

    public static void main(String[] args) throws InterruptedException {
        Thread restarts = new Thread(() -> {
            try {
                restart(args[0], Integer.parseInt(args[1]), Long.parseLong(args[2]));
            } catch (Exception e) {
                Workload.check(false, e.toString());
            }
        });
        restarts.start();
        while (restarts.isAlive()) {
            Stress.main(new String[] {"1"});
        }
    }
}
