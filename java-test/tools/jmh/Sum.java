package jmh;

import org.openjdk.jmh.annotations.Benchmark;

/** A JMH benchmark that spends its time in one method. */
public class Sum {
    private static volatile long sink;

    @Benchmark
    public void add() {
        for (int i = 0; i < 100000; i++)
            sink += i;
    }
}
