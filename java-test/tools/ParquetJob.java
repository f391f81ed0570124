import org.apache.spark.sql.Row;
import org.apache.spark.sql.SparkSession;

/** Writes zstd Parquet to the folder given, and reads it back. */
public final class ParquetJob {
    private ParquetJob() {}

    public static void main(String[] args) {
        SparkSession spark =
            SparkSession.builder()
                .config("spark.scheduler.minRegisteredResourcesRatio", "1")
                .config("spark.scheduler.maxRegisteredResourcesWaitingTime", "120s")
                .config("spark.cores.max", "2")
                .getOrCreate();
        spark.range(0, 3000000, 1, 12)
            .selectExpr(
                "id", "concat(hex(xxhash64(id)), ' of ', id % 1000, hex(xxhash64(id, 1))) AS text")
            .write()
            .option("compression", "zstd")
            .parquet(args[0]);
        for (int pass = 0; pass < 3; pass++) {
            Row row = spark.read().parquet(args[0]).selectExpr("count(id)", "max(text)").first();
            System.out.println("rows " + row.getLong(0));
        }
        spark.stop();
    }
}
