import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.ArrayList;
import java.util.List;

/** What needs JDK 22 or later, for two seconds. The argument is "ffm" or "virtual". */
public final class Modern {
    private static final long DEADLINE = System.nanoTime() + 2_000_000_000L;
    private static volatile long sink;

    private Modern() {}

    static int compare(MemorySegment left, MemorySegment right) {
        return Long.compare(left.address() % 7, right.address() % 7);
    }

    /** Java > qsort > Java. */
    @SuppressWarnings("restricted")
    static void sortThroughFfm() throws Throwable {
        var linker = Linker.nativeLinker();
        var pointer = ValueLayout.ADDRESS;
        var size = ValueLayout.JAVA_LONG;
        MethodHandle qsort =
            linker.downcallHandle(linker.defaultLookup().find("qsort").orElseThrow(),
                                  FunctionDescriptor.ofVoid(pointer, size, size, pointer));
        MethodHandle compare = MethodHandles.lookup().findStatic(
            Modern.class, "compare",
            MethodType.methodType(int.class, MemorySegment.class, MemorySegment.class));
        MemorySegment upcall = linker.upcallStub(
            compare, FunctionDescriptor.of(ValueLayout.JAVA_INT, pointer, pointer), Arena.global());
        MemorySegment items = Arena.global().allocate(8000);
        while (System.nanoTime() - DEADLINE < 0) {
            qsort.invokeExact(items, 1000L, 8L, upcall);
        }
    }

    static void burn() {
        long state = sink;
        for (int i = 0; i < 5000; i++) {
            state = state * 6364136223846793005L + (state >>> 7);
        }
        sink = state;
    }

    /** After a yield, the JVM thaws only the top few frames. */
    static void descend(int depth) {
        if (depth > 0) {
            descend(depth - 1);
            return;
        }
        while (System.nanoTime() - DEADLINE < 0) {
            burn();
            Thread.yield();
        }
    }

    public static void main(String[] args) throws Throwable {
        if (args[0].equals("ffm")) {
            sortThroughFfm();
            return;
        }
        List<Thread> threads = new ArrayList<>();
        for (int i = 0; i < 50; i++) {
            int depth = i % 2 * 300;
            threads.add(Thread.ofVirtual().start(() -> descend(depth)));
        }
        for (Thread thread : threads) {
            thread.join();
        }
    }
}
