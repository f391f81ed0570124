package straddle.spark;

import org.apache.spark.api.plugin.DriverPlugin;
import org.apache.spark.api.plugin.ExecutorPlugin;
import org.apache.spark.api.plugin.SparkPlugin;

/**
 * Profiles a whole Spark job: {@code --conf spark.plugins=straddle.spark.StraddlePlugin}. See
 * docs/spark.md. Whatever goes wrong in it is logged, and the job goes on.
 */
public final class StraddlePlugin implements SparkPlugin {
    @Override
    public DriverPlugin driverPlugin() {
        return new DriverSide();
    }

    @Override
    public ExecutorPlugin executorPlugin() {
        return new ExecutorSide();
    }
}
