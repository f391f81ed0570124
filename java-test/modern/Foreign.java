import java.lang.foreign.Arena;
import java.lang.foreign.FunctionDescriptor;
import java.lang.foreign.Linker;
import java.lang.foreign.MemorySegment;
import java.lang.foreign.SymbolLookup;
import java.lang.foreign.ValueLayout;
import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;

/**
 * Calls through the foreign function API, which is a preview in JDK 21. The argument is the library
 * made from java-test/native/foreign.c.
 */
@SuppressWarnings("restricted")
public final class Foreign {
    private static final Linker LINKER = Linker.nativeLinker();
    private static final FunctionDescriptor LONG_TO_LONG =
        FunctionDescriptor.of(ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG);
    private static final MethodHandle CALL_BACK = LINKER.downcallHandle(FunctionDescriptor.ofVoid(
        ValueLayout.ADDRESS, ValueLayout.JAVA_LONG, ValueLayout.JAVA_LONG));
    private static final MethodHandle BURN = LINKER.downcallHandle(LONG_TO_LONG);
    private static MemorySegment burn;

    private Foreign() {}

    static long upcall(long rounds) {
        try {
            return (long)BURN.invokeExact(burn, rounds);
        } catch (Throwable e) {
            throw new AssertionError(e);
        }
    }

    /** Java > native > Java > native, with nearly all the time at the end. */
    static void slow(MemorySegment function, MemorySegment stub) throws Throwable {
        CALL_BACK.invokeExact(function, stub, 1000000L, 300000000L);
    }

    /** The same, with all the time in the crossings. */
    static void tight(MemorySegment function, MemorySegment stub) throws Throwable {
        CALL_BACK.invokeExact(function, stub, 1L, 700000000L);
    }

    /** The same, through native code that cannot be unwound. */
    static void broken(MemorySegment function, MemorySegment stub) throws Throwable {
        CALL_BACK.invokeExact(function, stub, 1000000L, 100000000L);
    }

    public static void main(String[] args) throws Throwable {
        SymbolLookup library = SymbolLookup.libraryLookup(args[0], Arena.global());
        burn = library.find("foreign_burn").orElseThrow();
        MethodHandle target = MethodHandles.lookup().findStatic(
            Foreign.class, "upcall", MethodType.methodType(long.class, long.class));
        MemorySegment stub = LINKER.upcallStub(target, LONG_TO_LONG, Arena.global());
        tight(library.find("foreign_call_back").orElseThrow(), stub);
        slow(library.find("foreign_call_back").orElseThrow(), stub);
        broken(library.find("foreign_call_back_blindly").orElseThrow(), stub);
    }
}
