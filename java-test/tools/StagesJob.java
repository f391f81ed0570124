import java.lang.management.ManagementFactory;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Arrays;
import org.apache.spark.SparkEnv;
import org.apache.spark.TaskContext;
import org.apache.spark.api.java.JavaRDD;
import org.apache.spark.api.java.JavaSparkContext;
import org.apache.spark.api.java.function.ForeachPartitionFunction;
import org.apache.spark.sql.SparkSession;

/**
 * Job 0 warms up. In job 1, stages 2 and 3 burn CPU as 1 to 3. Stage 4 is a query's. Given a file,
 * an executor in stage 5 writes its pid and id there, and waits to be killed.
 */
public final class StagesJob {
    private static final int TASKS = 4;
    private static volatile long sink;

    private StagesJob() {}

    private static int burn(int ms) {
        long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + ms * 1000000L;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 100000; i++)
                sink += i;
        return ms;
    }

    private static void lastWords(String file) throws Exception {
        if (TaskContext.get().attemptNumber() > 0)
            return;
        burn(500);
        String pid = ManagementFactory.getRuntimeMXBean().getName().replaceAll("@.*", "");
        Files.write(Paths.get(file), (pid + " " + SparkEnv.get().executorId() + "\n").getBytes());
        Thread.sleep(Long.MAX_VALUE);
    }

    private static int twoStages(JavaRDD<Integer> tasks, int ms) {
        return tasks.map(task -> burn(ms))
            .repartition(TASKS)
            .mapPartitions(values -> {
                burn(3 * ms);
                return values;
            })
            .reduce(Integer::sum);
    }

    public static void main(String[] args) {
        SparkSession spark = SparkSession.builder().getOrCreate();
        JavaSparkContext context = JavaSparkContext.fromSparkContext(spark.sparkContext());
        JavaRDD<Integer> tasks = context.parallelize(Arrays.asList(0, 1, 2, 3), TASKS);
        twoStages(tasks, 0);
        int result = twoStages(tasks, 500);
        spark.range(0, 1, 1, 1).foreachPartition((ForeachPartitionFunction<Long>)rows -> burn(300));
        if (args.length == 1) {
            String file = args[0];
            context.parallelize(Arrays.asList(0), 1).foreach(task -> lastWords(file));
        }
        System.out.println("result " + result);
        spark.stop();
    }
}
