import java.io.File;
import java.util.ArrayDeque;
import java.util.Deque;
import org.openjdk.jmc.common.IMCFrame;
import org.openjdk.jmc.common.IMCMethod;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.IMemberAccessor;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;
import org.openjdk.jmc.flightrecorder.jdk.JdkFilters;

/** Prints a JFR file's samples as collapsed stacks, as Mission Control's parser reads them. */
public final class MissionControlStacks {
    private MissionControlStacks() {}

    private static String name(IMCFrame frame) {
        IMCMethod method = frame.getMethod();
        boolean isJava = !frame.getType().getName().matches("(?i)native|cpp|c\\+\\+|kernel");
        return (isJava ? method.getType().getFullName() + "." : "") + method.getMethodName();
    }

    public static void main(String[] args) throws Exception {
        for (IItemIterable items :
             JfrLoaderToolkit.loadEvents(new File(args[0])).apply(JdkFilters.EXECUTION_SAMPLE)) {
            IMemberAccessor<IMCStackTrace, IItem> stack =
                JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType());
            for (IItem item : items) {
                Deque<String> names = new ArrayDeque<>();
                stack.getMember(item).getFrames().forEach(
                    frame -> names.addFirst(name(frame).replace(';', '|')));
                System.out.println(String.join(";", names) + " 1");
            }
        }
    }
}
