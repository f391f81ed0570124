import java.util.function.LongUnaryOperator;

/** The class that {@link Classes} copies under new names. */
public final class Template implements LongUnaryOperator {
    @Override
    public long applyAsLong(long rounds) {
        long state = 1;
        for (long i = 0; i < rounds; i++) {
            state = state * 6364136223846793005L + 1;
        }
        return state;
    }
}
