package straddle.spark;

import java.io.File;
import java.nio.file.Path;

final class LocalFiles {
    private LocalFiles() {}

    /** Removes a temporary folder of ours, as far as it can. */
    static void delete(Path path) {
        File[] children = path.toFile().listFiles();
        for (File child : children == null ? new File[0] : children)
            delete(child.toPath());
        path.toFile().delete();
    }
}
