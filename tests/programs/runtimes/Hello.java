import java.lang.reflect.Field;
import java.nio.ByteBuffer;
import java.util.concurrent.Executors;
import java.util.stream.IntStream;

/** Says hello. "busy" adds threads and compiled code; "unsafe" and a library's path add leaks. */
public class Hello {
    static native void lose(String text, int[] numbers);

    static void busy() throws Exception {
        var pool = Executors.newFixedThreadPool(3);
        for (int i = 0; i < 6; i++) {
            pool.submit(() -> IntStream.range(0, 100000).mapToObj(n -> "" + n).distinct().count());
        }
        pool.submit(() -> ByteBuffer.allocateDirect(1000)).get();
        pool.shutdown();
        java.nio.file.Files.readAllBytes(java.nio.file.Path.of("/dev/null"));
        System.gc();
    }

    static void unsafe() throws Exception {
        Field field = sun.misc.Unsafe.class.getDeclaredField("theUnsafe");
        field.setAccessible(true);
        var unsafe = (sun.misc.Unsafe) field.get(null);
        for (int i = 0; i < 100; i++) {
            unsafe.allocateMemory(1000);
            unsafe.reallocateMemory(unsafe.allocateMemory(8), 3000);
        }
    }

    public static void main(String[] arguments) throws Exception {
        System.out.println("hello");
        for (String argument : arguments) {
            if (argument.equals("busy")) {
                busy();
            } else if (argument.equals("unsafe")) {
                unsafe();
            } else {
                System.load(argument);
                lose("x".repeat(554), new int[111]);
            }
        }
    }
}
