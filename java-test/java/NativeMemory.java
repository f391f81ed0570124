/** Allocates known amounts of native memory. Each argument is a case; see native_memory.cpp. */
public final class NativeMemory {
    private NativeMemory() {}

    static native void run(String name);

    public static void main(String[] args) {
        Workload.load("native_memory");
        for (String name : args) {
            run(name);
        }
    }
}
