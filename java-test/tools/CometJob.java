import java.io.File;
import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import org.apache.spark.SparkEnv;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.sql.SparkSession;

/**
 * {@code CometJob FOLDER PASSES} scans, joins and aggregates Parquet, which it first generates if
 * the folder lacks it. It prints the results, and before and after them each executor's id,
 * pid, time of day and CPU time.
 */
public final class CometJob {
    private static final String[] QUERIES = {
        "SELECT count(*), sum(amount) FROM sales WHERE note LIKE '%ABC%'",
        "SELECT /*+ MERGE(c) */ region, count(*), sum(amount) FROM sales s JOIN customers c "
            + "ON s.customer = c.id GROUP BY region ORDER BY region",
        "SELECT count(*), max(n) FROM (SELECT customer, count(*) n FROM sales GROUP BY customer)",
        "SELECT count(*) FROM sales WHERE note RLIKE 'A[0-9]+B'",
    };

    private CometJob() {}

    private static void generate(SparkSession spark, String folder) {
        spark.range(0, 2000000, 1, 4)
            .selectExpr("pmod(xxhash64(id), 100000) customer", "id % 997 amount",
                        "hex(xxhash64(id, 1)) note")
            .write()
            .parquet(folder + "/sales");
        spark.range(0, 100000, 1, 2)
            .selectExpr("id", "concat('region ', id % 5) region")
            .write()
            .parquet(folder + "/customers");
    }

    /** From the kernel's count, in its ticks of 10 ms. */
    private static String describeExecutor() throws Exception {
        String stat = new String(Files.readAllBytes(Paths.get("/proc/self/stat")));
        String[] fields = stat.substring(stat.lastIndexOf(')') + 2).split(" ");
        long ms = 10 * (Long.parseLong(fields[11]) + Long.parseLong(fields[12]));
        String pid = ManagementFactory.getRuntimeMXBean().getName().replaceAll("@.*", "");
        return "executor " + SparkEnv.get().executorId() + " " + pid + " " +
            System.currentTimeMillis() + " " + ms;
    }

    private static void describeExecutors(SparkSession spark) {
        JavaSparkContext.fromSparkContext(spark.sparkContext())
            .parallelize(Arrays.asList(0, 1), 2)
            .map(task -> describeExecutor())
            .collect()
            .forEach(System.out::println);
    }

    public static void main(String[] args) {
        SparkSession spark = SparkSession.builder().getOrCreate();
        describeExecutors(spark);
        if (!new File(args[0]).exists())
            generate(spark, args[0]);
        for (String table : new String[] {"sales", "customers"})
            spark.read().parquet(args[0] + "/" + table).createOrReplaceTempView(table);
        for (int pass = 0; pass < Integer.parseInt(args[1]); pass++)
            for (String query : QUERIES)
                System.out.println("result " + spark.sql(query).collectAsList());
        describeExecutors(spark);
        spark.stop();
    }
}
