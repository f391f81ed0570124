import java.io.File;
import org.openjdk.jmc.common.IMCStackTrace;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.ItemFilters;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints how many events of a type have a stack, as Mission Control's parser reads a file. */
public final class MissionControlCount {
    private MissionControlCount() {}

    public static void main(String[] args) throws Exception {
        int count = 0;
        for (IItemIterable items :
             JfrLoaderToolkit.loadEvents(new File(args[0])).apply(ItemFilters.type(args[1]))) {
            for (IItem item : items) {
                IMCStackTrace stack =
                    JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType()).getMember(item);
                count += stack.getFrames().isEmpty() ? 0 : 1;
            }
        }
        System.out.println(count);
    }
}
