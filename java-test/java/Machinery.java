import java.io.ByteArrayOutputStream;
import java.io.InputStream;
import java.lang.management.ManagementFactory;
import java.math.BigInteger;
import java.security.MessageDigest;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Comparator;
import java.util.List;
import java.util.concurrent.Callable;
import java.util.stream.Collectors;
import java.util.stream.IntStream;
import java.util.zip.CRC32;
import javax.crypto.Cipher;
import javax.crypto.spec.IvParameterSpec;
import javax.crypto.spec.SecretKeySpec;

/**
 * Burns CPU under the JVM's own machinery. The first argument is the case, the second its CPU time
 * in milliseconds.
 */
public final class Machinery {
    private static final byte[] DATA = new byte[16384];
    private static volatile long sink;
    private static long ns;

    private Machinery() {}

    static long cpuTime() {
        return ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    }

    static void repeat(Callable<?> work) throws Exception {
        for (long start = cpuTime(); cpuTime() - start < ns;) {
            for (int i = 0; i < 20; i++) {
                sink += work.call() == null ? 0 : 1;
            }
        }
    }

    public static void burn() {
        for (long start = cpuTime(); cpuTime() - start < ns;) {
            long state = sink;
            for (int i = 0; i < 200000; i++) {
                state = state * 6364136223846793005L + (state >>> 7);
            }
            sink = state;
        }
    }

    static final class Initialised {
        static int value;

        static {
            burn();
        }
    }

    /** The JVM asks this class's loader for Missing. */
    public static final class Asking implements Runnable {
        @Override
        public void run() {
            new Missing().hashCode();
        }
    }

    public static final class Missing {}

    static final class Loader extends ClassLoader {
        Class<?> define(String name) throws Exception {
            ByteArrayOutputStream bytes = new ByteArrayOutputStream();
            try (InputStream in = getResourceAsStream(name + ".class")) {
                for (int next = in.read(); next >= 0; next = in.read()) {
                    bytes.write(next);
                }
            }
            return defineClass(name, bytes.toByteArray(), 0, bytes.size());
        }

        @Override
        public Class<?> loadClass(String name) throws ClassNotFoundException {
            if (name.endsWith("Missing")) {
                burn();
            }
            return super.loadClass(name);
        }
    }

    static void upcalls() throws Exception {
        sink = Initialised.value;
        ((Runnable) new Loader().define("Machinery$Asking").getConstructor().newInstance()).run();
        Machinery.class.getMethod("burn").invoke(null);
    }

    static Object copy() {
        for (int i = 0; i < 64; i++) {
            System.arraycopy(DATA, 0, DATA, 64 + i, 16000);
        }
        return DATA;
    }

    static Object checksum() {
        CRC32 crc = new CRC32();
        for (int i = 0; i < 64; i++) {
            crc.update(DATA, i, 4000);
        }
        return crc;
    }

    static Object mathematics() {
        double sum = sink;
        for (int i = 1; i < 200; i++) {
            sum += Math.sin(sum) + Math.pow(i, 0.3) + Math.log(i) + Math.exp(1.0 / i) + Math.tan(i);
        }
        return sum;
    }

    static void intrinsics() throws Exception {
        MessageDigest digest = MessageDigest.getInstance("SHA-256");
        MessageDigest wideDigest = MessageDigest.getInstance("SHA-512");
        Cipher cipher = Cipher.getInstance("AES/CTR/NoPadding");
        cipher.init(Cipher.ENCRYPT_MODE, new SecretKeySpec(new byte[16], "AES"),
                    new IvParameterSpec(new byte[16]));
        BigInteger large = BigInteger.ONE.shiftLeft(2047).subtract(BigInteger.valueOf(12345));
        String text = new String(DATA, "ISO-8859-1");
        repeat(Machinery::copy);
        repeat(Machinery::checksum);
        repeat(Machinery::mathematics);
        repeat(() -> digest.digest(wideDigest.digest(DATA)));
        repeat(() -> digest.digest(DATA));
        repeat(() -> cipher.update(DATA));
        repeat(() -> Base64.getEncoder().encode(DATA));
        repeat(() -> large.shiftRight(3).modPow(BigInteger.valueOf(65537), large).multiply(large));
        repeat(() -> text.indexOf("needle") + text.compareTo(text.substring(1)));
    }

    static Object streams(List<String> words) {
        words.stream()
            .filter(word -> word.length() > 2)
            .map(String::toUpperCase)
            .sorted(Comparator.comparing(String::length))
            .distinct()
            .collect(Collectors.groupingBy(word -> word.charAt(0), Collectors.counting()));
        return IntStream.range(0, 300)
            .boxed()
            .flatMap(i -> words.subList(i, i + 3).stream())
            .mapToInt(String::hashCode)
            .summaryStatistics();
    }

    public static void main(String[] args) throws Exception {
        ns = Long.parseLong(args[1]) * 1000000;
        if (args[0].equals("upcalls")) {
            upcalls();
        } else if (args[0].equals("intrinsics")) {
            intrinsics();
        } else {
            List<String> words = new ArrayList<>();
            for (int i = 0; i < 1000; i++) {
                words.add(Integer.toString(i * 7919, 36));
            }
            repeat(() -> streams(words));
        }
    }
}
