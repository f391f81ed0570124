import java.util.Collections;
import straddle.Straddle;

/** Works on native threads and on the JVM's, with labels for the process and for its workers. */
public final class SharedLabels {
    private SharedLabels() {}

    public static void main(String[] args) throws Exception {
        Straddle.setProcessLabels(Collections.singletonMap("host", "here"));
        Straddle.setWorkerLabels(Collections.singletonMap("stage", "1"));
        Straddle.start("interval=1ms,file=out.jfr");
        CpuTime.main(new String[] {"late", "ratio"});
        Straddle.setWorkerLabels(Collections.singletonMap("stage", "2"));
        Straddle.setLabel("own", "yes");
        CpuTime.main(new String[] {"attach", "syscalls"});
        Straddle.stop();
    }
}
