import java.util.Arrays;
import javax.tools.ToolProvider;

/** Runs javac again and again, for the seconds given, with the other arguments. */
public final class Recompile {
    private Recompile() {}

    public static void main(String[] args) {
        long end = System.nanoTime() + Long.parseLong(args[0]) * 1000000000;
        String[] flags = Arrays.copyOfRange(args, 1, args.length);
        while (System.nanoTime() - end < 0) {
            if (ToolProvider.getSystemJavaCompiler().run(null, null, null, flags) != 0) {
                System.exit(1);
            }
        }
    }
}
