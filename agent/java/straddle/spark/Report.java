package straddle.spark;

import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import straddle.Straddle;

/** Makes the job's page by {@code straddle merge}, so that it takes none of the driver's heap. */
final class Report {
    static final String PAGE = "index.html";

    private Process process;
    private boolean isCancelled;

    void merge(Path folder) throws IOException, InterruptedException {
        Process merge =
            start(new ProcessBuilder(Straddle.command().toString(), "merge", folder.toString(),
                                     "-f", folder.resolve(PAGE).toString()));
        merge.getOutputStream().close();
        String last = ""; // the warnings before it are on the page too
        try (BufferedReader lines = new BufferedReader(
                 new InputStreamReader(merge.getInputStream(), StandardCharsets.UTF_8))) {
            for (String line; (line = lines.readLine()) != null;)
                last = line;
        }
        if (merge.waitFor() != 0)
            throw new IOException("status " + merge.exitValue() + ": " + last);
    }

    /** Joins each process's chunks into its file on the way. */
    void merge(HadoopFolder remote) throws Exception {
        Path scratch = Files.createTempDirectory("straddle-spark-");
        try {
            // The page is named after its folder.
            Path local = Files.createDirectory(scratch.resolve(remote.url.replaceAll(".*/", "")));
            List<String> files = new ArrayList<>();
            for (String name : remote.list(""))
                if (name.endsWith(HadoopDestination.CHUNKS))
                    files.add(name.substring(0, name.lastIndexOf('.')));
            for (String file : files)
                download(remote, file + HadoopDestination.CHUNKS, local.resolve(file));
            merge(local);
            remote.write(PAGE, out -> Files.copy(local.resolve(PAGE), out));
            for (String file : files) {
                checkCancelled();
                remote.write(file, out -> Files.copy(local.resolve(file), out));
                remote.delete(file + HadoopDestination.CHUNKS);
            }
        } finally {
            LocalFiles.delete(scratch);
        }
    }

    private void download(HadoopFolder remote, String chunks, Path file) throws Exception {
        checkCancelled();
        List<String> names = remote.list(chunks);
        // They are named by their offsets.
        names.sort(Comparator.comparing(String::length).thenComparing(Comparator.naturalOrder()));
        try (OutputStream out = Files.newOutputStream(file)) {
            for (String name : names)
                remote.copyTo(chunks + "/" + name, out);
        }
    }

    private synchronized Process start(ProcessBuilder builder) throws IOException {
        checkCancelled();
        builder.environment().remove("LD_PRELOAD");
        return process = builder.redirectErrorStream(true).start();
    }

    private synchronized void checkCancelled() throws IOException {
        if (isCancelled)
            throw new IOException("it took too long");
    }

    synchronized void cancel() {
        isCancelled = true;
        if (process != null)
            process.destroy();
    }
}
