import java.io.ByteArrayOutputStream;
import java.io.DataOutputStream;
import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.concurrent.CountDownLatch;
import org.apache.spark.SparkConf;
import org.apache.spark.TaskContext$;
import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.PluginContext;
import org.apache.spark.api.plugin.SparkPlugin;

/**
 * Plays Spark to the plugin, with a driver and an executor in one process and a link between them
 * that can misbehave. The first argument is the trouble; the properties are the configuration.
 */
public final class PluginHost {
    private static final CountDownLatch TASKS_DONE = new CountDownLatch(1);
    private static volatile long sink;
    private static int asked;

    private PluginHost() {}

    private static void burn() {
        long end = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() + 500000000L;
        while (ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() < end)
            for (int i = 0; i < 100000; i++)
                sink += i;
    }

    private static Object ask(DriverPlugin driver, Object message, String trouble)
        throws Exception {
        if (trouble.equals("stall"))
            TASKS_DONE.await();
        Object reply = driver.receive(message);
        if (trouble.equals("lose replies") && ++asked % 3 == 0)
            throw new IOException("the reply is lost");
        return reply;
    }

    private static PluginContext context(String id, DriverPlugin driver, String trouble) {
        SparkConf conf = new SparkConf().set("spark.app.id", "app");
        return (PluginContext)Proxy.newProxyInstance(
            PluginHost.class.getClassLoader(), new Class<?>[] {PluginContext.class},
            (self, method, arguments) -> {
                switch (method.getName()) {
                case "conf":
                    return conf;
                case "executorID":
                    return id;
                case "hostname":
                    return "here";
                default:
                    return ask(driver, arguments[0], trouble);
                }
            });
    }

    /** Offers 128 MB, and prints how many were taken. */
    private static void flood(DriverPlugin driver) throws Exception {
        ByteArrayOutputStream bytes = new ByteArrayOutputStream();
        DataOutputStream out = new DataOutputStream(bytes);
        out.writeUTF("executor-9");
        out.writeBoolean(false);
        out.writeUTF("executor-9.jfr");
        out.writeLong(0);
        out.writeInt(128 << 10);
        out.write(new byte[128 << 10]);
        out.writeLong(0);
        out.writeInt(0);
        int taken = 0;
        for (int i = 0; i < 1024; i++)
            taken += (Boolean)driver.receive(bytes.toByteArray()) ? 1 : 0;
        System.out.println("taken " + taken / 8);
    }

    public static void main(String[] args) throws Exception {
        String trouble = args[0];
        SparkPlugin plugin = new straddle.spark.StraddlePlugin();
        DriverPlugin driver = plugin.driverPlugin();
        ExecutorPlugin executor = plugin.executorPlugin();
        PluginContext own = context("driver", driver, trouble);
        Map<String, String> extra = driver.init(null, own);
        driver.registerMetrics("app", own);
        executor.init(context("7", driver, trouble), extra);
        executor.onTaskFailed(null); // as when a task cannot be deserialised
        TaskContext$.MODULE$.setTaskContext(TaskContext$.MODULE$.empty());
        for (int task = 0; task < 5; task++) {
            executor.onTaskStart();
            burn();
            executor.onTaskSucceeded();
        }
        System.out.println("tasks done");
        TASKS_DONE.countDown();
        executor.shutdown();
        if (trouble.equals("flood"))
            flood(driver);
        if (!trouble.equals("crash"))
            driver.shutdown();
    }
}
