import straddle.Straddle;

/** Starts and stops a recording a hundred times, with the options given, while Stress runs. */
public final class StressRestarts {
    private StressRestarts() {}

    public static void main(String[] args) throws Exception {
        Thread restarts = new Thread(() -> {
            try {
                long samples = 0;
                for (int i = 0; i < 100; i++) {
                    Straddle.start(args[0]);
                    Thread.sleep(10);
                    Straddle.stop("file=each.collapsed");
                    samples += Straddle.sampleCount();
                }
                System.err.println("samples " + samples);
            } catch (Exception e) {
                throw new IllegalStateException(e);
            }
        });
        restarts.start();
        while (restarts.isAlive()) {
            Class.forName("Stress")
                .getMethod("main", String[].class)
                .invoke(null, (Object) new String[] {"1"});
        }
    }
}
