import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.util.Random;
import org.rocksdb.CompressionType;
import org.rocksdb.Options;
import org.rocksdb.RocksDB;
import org.rocksdb.RocksDBException;
import org.rocksdb.WriteOptions;

/**
 * Fills a database in the folder given, and prints the CPU time of its compaction threads in ns.
 */
public final class RocksLoad {
    private RocksLoad() {}

    private static String read(File task, String name) throws IOException {
        return new String(Files.readAllBytes(new File(task, name).toPath()), StandardCharsets.UTF_8)
            .trim();
    }

    private static long compactionNs() throws IOException {
        long ns = 0;
        for (File task : new File("/proc/self/task").listFiles()) {
            if (task.exists() && read(task, "comm").equals("rocksdb:low")) {
                String[] fields = read(task, "stat").split(" ");
                ns += (Long.parseLong(fields[13]) + Long.parseLong(fields[14])) * 10000000;
            }
        }
        return ns;
    }

    public static void main(String[] args) throws IOException, RocksDBException {
        RocksDB.loadLibrary();
        Random random = new Random(1);
        byte[] key = new byte[16];
        byte[] value = new byte[200];
        try (Options options = new Options(); WriteOptions write = new WriteOptions()) {
            options.setCreateIfMissing(true).setWriteBufferSize(2 << 20).setMaxBytesForLevelBase(
                8 << 20);
            options.setCompressionType(CompressionType.ZSTD_COMPRESSION)
                .setTargetFileSizeBase(2 << 20);
            write.setDisableWAL(true);
            try (RocksDB db = RocksDB.open(options, args[0])) {
                for (int i = 0; i < 1000000; i++) {
                    random.nextBytes(key);
                    System.arraycopy(key, 0, value, random.nextInt(180), key.length);
                    db.put(write, key, value);
                }
            }
        }
        System.out.println(compactionNs());
    }
}
