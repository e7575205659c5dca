import java.lang.management.ManagementFactory;
import java.lang.management.ThreadMXBean;
import java.util.concurrent.CyclicBarrier;

/** 200 threads that are all alive at once, and each use 20 ms of CPU time. */
public class Crowd {
    static final int THREADS = 200;
    static final CyclicBarrier all = new CyclicBarrier(THREADS);
    static final ThreadMXBean clocks = ManagementFactory.getThreadMXBean();
    static volatile long sink;

    static long mix(long value) {
        for (int i = 0; i < 100000; i++) value = value * 31 + (value >>> 7);
        return value;
    }

    static void work() {
        try {
            all.await();
            long end = clocks.getCurrentThreadCpuTime() + 20_000_000;
            while (clocks.getCurrentThreadCpuTime() < end) sink = mix(sink + 1);
            all.await();
        } catch (Exception error) {
            throw new RuntimeException(error);
        }
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < THREADS; i++) new Thread(Crowd::work, "crowd-" + i).start();
    }
}
