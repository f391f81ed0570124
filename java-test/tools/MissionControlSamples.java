import java.io.File;
import org.openjdk.jmc.common.item.IItem;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.common.item.ItemFilters;
import org.openjdk.jmc.common.unit.IQuantity;
import org.openjdk.jmc.flightrecorder.JfrAttributes;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints the total weight of a JFR file's straddle.Sample events that have a stack. */
public final class MissionControlSamples {
    private MissionControlSamples() {}

    private static long weightOf(IItemIterable items, IItem item) {
        for (var key : items.getType().getAccessorKeys().keySet()) {
            if (key.getIdentifier().equals("weight")) {
                Object value = items.getType().getAccessor(key).getMember(item);
                return value instanceof IQuantity ? ((IQuantity)value).longValue()
                                                  : ((Number)value).longValue();
            }
        }
        throw new IllegalStateException("the event has no weight");
    }

    public static void main(String[] args) throws Exception {
        long total = 0;
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(args[0]))
                                       .apply(ItemFilters.type("straddle.Sample"))) {
            for (IItem item : items) {
                if (JfrAttributes.EVENT_STACKTRACE.getAccessor(items.getType()).getMember(item) !=
                    null) {
                    total += weightOf(items, item);
                }
            }
        }
        System.out.println(total);
    }
}
