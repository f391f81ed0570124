import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.ArrayList;
import java.util.List;

/**
 * Attached, after loading as many classes as its argument says into one class loader, as a large
 * application does.
 */
public final class Crowded extends ClassLoader {
    private static final List<Object> KEPT = new ArrayList<>();

    public static void main(String[] args)
        throws IOException, InterruptedException, ReflectiveOperationException {
        String folder = System.getProperty("java.class.path");
        String template = new String(Files.readAllBytes(Paths.get(folder, "Template.class")),
                                     StandardCharsets.ISO_8859_1);
        Crowded loader = new Crowded();
        for (int i = Integer.parseInt(args[0]); i > 0; i--) {
            String name = "G" + Integer.toString(10000000 + i).substring(1);
            byte[] bytes = template.replace("Template", name).getBytes(StandardCharsets.ISO_8859_1);
            KEPT.add(loader.defineClass(name, bytes, 0, bytes.length));
            Class.forName(name, true, loader);
        }
        Attached.main(args);
    }
}
