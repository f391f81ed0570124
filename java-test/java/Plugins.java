import java.io.File;

/** Loads each library that is named, burns CPU in its plugin_run, and unloads it. */
public final class Plugins {
    private Plugins() {}

    public static void main(String[] args) {
        Workload.load("names");
        for (String library : args) {
            Names.runPlugin(new File(library).getAbsolutePath(), Boolean.getBoolean("delete"),
                            150000000);
        }
    }
}
