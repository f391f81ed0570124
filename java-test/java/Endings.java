import java.util.ArrayList;
import java.util.List;

/** Burns CPU for the milliseconds given, and then runs out of memory. */
public final class Endings {
    private Endings() {}

    public static void main(String[] args) {
        Workload.load("cpu_time");
        CpuTime.burn(Long.parseLong(args[0]) * 1000000);
        List<long[]> kept = new ArrayList<>();
        while (kept.add(new long[1 << 20])) {
            Thread.yield();
        }
    }
}
