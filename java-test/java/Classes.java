import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.net.URISyntaxException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.function.LongUnaryOperator;

/**
 * Generates classes G0000000, G0000001 and so on, runs each once and lets it be unloaded.
 *
 * <p>Arguments: how many, and the rounds that each spins. It prints how many were unloaded, and at
 * each quarter the resident memory in kB.
 */
public final class Classes extends ClassLoader {
    private static final String TEMPLATE = readTemplate();

    private static String readTemplate() {
        try {
            return new String(
                Files.readAllBytes(Paths.get(Classes.class.getResource("Template.class").toURI())),
                StandardCharsets.ISO_8859_1);
        } catch (IOException | URISyntaxException e) {
            throw new IllegalStateException(e);
        }
    }

    static LongUnaryOperator generate(int number) throws ReflectiveOperationException {
        String name = "G" + Integer.toString(10000000 + number % 10000000).substring(1);
        byte[] bytes = TEMPLATE.replace("Template", name).getBytes(StandardCharsets.ISO_8859_1);
        Class<?> generated = new Classes().defineClass(name, bytes, 0, bytes.length);
        return (LongUnaryOperator)generated.getConstructor().newInstance();
    }

    private static String residentKb() throws IOException {
        for (String line : Files.readAllLines(Paths.get("/proc/self/status"))) {
            if (line.startsWith("VmRSS:")) {
                return line.replaceAll("\\D", "");
            }
        }
        throw new IllegalStateException("no VmRSS");
    }

    public static void main(String[] args) throws Exception {
        int count = Integer.parseInt(args[0]);
        long rounds = Long.parseLong(args[1]);
        for (int i = 1; i <= count; i++) {
            generate(i - 1).applyAsLong(rounds);
            if (i % Math.min(count / 20, 2000) == 0) {
                System.gc();
            }
            if (i % (count / 4) == 0) {
                System.out.println("resident " + residentKb());
            }
        }
        System.out.println("unloaded " +
                           ManagementFactory.getClassLoadingMXBean().getUnloadedClassCount());
    }
}
