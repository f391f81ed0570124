package straddle.spark;

import static straddle.spark.Reflection.call;
import static straddle.spark.Reflection.type;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.SparkConf;

/** The job's folder on a Hadoop file system, which is first reached when it is first used. */
final class HadoopFolder {
    interface Content {
        void writeTo(OutputStream out) throws Exception;
    }

    final String url;
    private final SparkConf conf;
    private Object fileSystem;

    HadoopFolder(Settings settings, String applicationId) {
        url = settings.dir + (settings.dir.endsWith("/") ? "" : "/") +
              Settings.fileName(applicationId);
        conf = settings.conf;
    }

    private Object path(String name) throws Exception {
        return type("org.apache.hadoop.fs.Path")
            .getConstructor(String.class)
            .newInstance(url + "/" + name);
    }

    /** Our own instance, since Hadoop closes the shared ones while the last chunk is written. */
    private synchronized Object fileSystem() throws Exception {
        if (fileSystem == null) {
            Object util = call(type("org.apache.spark.deploy.SparkHadoopUtil"), "get");
            Object hadoop = call(util, "newConfiguration", conf);
            call(hadoop, "set", "fs.automatic.close", "false");
            fileSystem = call(type("org.apache.hadoop.fs.FileSystem"), "newInstance",
                              call(path(""), "toUri"), hadoop);
        }
        return fileSystem;
    }

    /** The file is hidden until it is whole. */
    void write(String name, Content content) throws Exception {
        Object hidden = path(name.replaceFirst("[^/]+$", ".$0.part"));
        try (OutputStream out = (OutputStream)call(fileSystem(), "create", hidden, true)) {
            content.writeTo(out);
        }
        if ((Boolean)call(fileSystem(), "rename", hidden, path(name)))
            return;
        delete(name);
        if (!(Boolean)call(fileSystem(), "rename", hidden, path(name)))
            throw new IOException("cannot rename " + hidden);
    }

    void copyTo(String name, OutputStream out) throws Exception {
        try (InputStream in = (InputStream)call(fileSystem(), "open", path(name))) {
            byte[] bytes = new byte[1 << 16];
            for (int size; (size = in.read(bytes)) > 0;)
                out.write(bytes, 0, size);
        }
    }

    /** The names in a subfolder, or with "" in the folder, but for hidden ones. */
    List<String> list(String name) throws Exception {
        List<String> names = new ArrayList<>();
        for (Object status : (Object[])call(fileSystem(), "listStatus", path(name)))
            names.add((String)call(call(status, "getPath"), "getName"));
        names.removeIf(found -> found.startsWith("."));
        return names;
    }

    void delete(String name)throws Exception {
        call(fileSystem(), "delete", path(name), true);
    }
}
