import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.Paths;

/** Burns CPU in code whose name is hard to keep. The first argument is the case. */
public final class Names {
    private Names() {}

    static native void cpp(long ns);

    /** Loads a plugin, optionally deletes its file at once, runs it and unloads it. */
    static native long runPlugin(String library, boolean delete, long ns);

    static native void callImports(long ns);

    static native long recurse(int depth, long ns);

    static long recurseInJava(int depth) {
        return depth == 0 ? recurse(0, 300000000) : recurseInJava(depth - 1) + 1;
    }

    /** A copy under a name such as the loaders of JNI jars give. */
    private static String tempCopy(String library, String folder) throws IOException {
        Path copy = Paths.get(folder, "libtemp-" + (1000000000000L + System.nanoTime()) + ".so");
        return Files.copy(Paths.get(library), copy).toString();
    }

    public static void main(String[] args) throws Exception {
        Workload.load("names");
        long ns = 300000000;
        switch (args[0]) {
        case "cpp":
            cpp(ns);
            break;
        case "deleted":
            runPlugin(tempCopy(args[1], args[2]), true, ns);
            break;
        case "plugin":
            runPlugin(args[1], false, ns);
            break;
        case "imports":
            callImports(ns);
            break;
        case "bare":
            runPlugin("libplugin_a.so", false, ns);
            break;
        case "same-address":
            long a = runPlugin(Workload.libraryFile("plugin_a"), false, ns);
            long b = runPlugin(Workload.libraryFile("plugin_b"), false, ns);
            System.out.println(a == b ? "same address" : "another address");
            break;
        case "deep-native":
            recurse(Integer.parseInt(args[1]), ns);
            break;
        case "deep-java":
            recurseInJava(Integer.parseInt(args[1]));
            break;
        case "thread":
            Thread thread = new Thread(() -> cpp(ns), "</script><b id=\"x\">;\n\u00e9\ud83d\ude00");
            thread.start();
            thread.join();
            break;
        default:
            throw new IllegalArgumentException(args[0]);
        }
    }
}
