import java.io.File;
import org.openjdk.jmc.common.item.IItemIterable;
import org.openjdk.jmc.flightrecorder.JfrLoaderToolkit;

/** Prints how many events of each type Mission Control's parser finds in a JFR file. */
public final class MissionControlCounts {
    private MissionControlCounts() {}

    public static void main(String[] args) throws Exception {
        for (IItemIterable items : JfrLoaderToolkit.loadEvents(new File(args[0])))
            System.out.println(items.getType().getIdentifier() + " " + items.getItemCount());
    }
}
