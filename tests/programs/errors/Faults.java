/** Meets the faults that a JVM turns into exceptions, in code that is hot enough to be compiled. */
public class Faults {
    static int depth(int n) {
        return depth(n + 1) + 1;
    }

    public static void main(String[] arguments) throws Exception {
        Object[] things = {"some", null};
        Thread thread = new Thread(() -> {
            int nulls = 0, overflows = 0;
            for (int i = 0; i < 200000; i++) {
                try {
                    things[i % 1000 / 999].hashCode();
                } catch (NullPointerException expected) {
                    nulls++;
                }
            }
            try {
                depth(0);
            } catch (StackOverflowError expected) {
                overflows++;
            }
            System.out.println(nulls + " " + overflows);
        });
        thread.start();
        thread.join();
    }
}
