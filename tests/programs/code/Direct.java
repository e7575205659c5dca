import java.nio.ByteBuffer;

/** Calls malloc from a method, often enough for that to be compiled. */
public class Direct {
    static ByteBuffer grab(boolean really) {
        return really ? ByteBuffer.allocateDirect(70008) : null;
    }

    public static void main(String[] arguments) {
        for (int i = 0; i < 20000; i++) {
            grab(i % 200 == 0);
        }
    }
}
