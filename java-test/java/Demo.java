import java.util.Random;

/**
 * The program of `make demo`. Java makes up words, C sorts them with a comparator that is Java
 * again, and a thread that only C knows of takes checksums.
 */
public final class Demo {
    private final String[] words = new String[20000];

    static native void startChecksums();

    static native void stopChecksums();

    /** Sorts the numbers from 0 to count, by {@link #compare}. */
    native int[] sort(int count);

    int compare(int left, int right) {
        return score(words[left]) - score(words[right]);
    }

    static int score(String word) {
        int score = 0;
        for (char letter : word.toUpperCase().toCharArray()) {
            score = (score * 31 + letter) % 1000003;
        }
        return score;
    }

    void invent(Random random) {
        for (int i = 0; i < words.length; i++) {
            words[i] = String.format("%x-%d", random.nextLong(), i);
        }
    }

    public static void main(String[] args) {
        Workload.load("demo");
        Demo demo = new Demo();
        Random random = new Random(1);
        startChecksums();
        int sorted = 0;
        for (long deadline = Workload.deadline("3"); Workload.before(deadline);) {
            demo.invent(random);
            sorted += demo.sort(demo.words.length).length;
        }
        stopChecksums();
        System.out.println("Sorted " + sorted + " words.");
    }
}
