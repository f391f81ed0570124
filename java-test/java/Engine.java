/** The Java half of the server in java-test/engine. */
public final class Engine {
    private static volatile long sink;

    private Engine() {}

    static void evaluate(long rounds) {
        long state = sink;
        for (long i = 0; i < rounds; i++) {
            state = state * 6364136223846793005L + (state >>> 7);
        }
        sink = state;
    }
}
