import java.util.function.LongSupplier;

/** Keeps leaving compiled code by the JVM's side doors. The first argument picks one. */
public class Detours {
    static final RuntimeException STOP = new RuntimeException();
    static volatile long sink;
    static volatile boolean done;

    static void down(int depth) {
        if (depth == 0) {
            throw STOP;
        }
        down(depth - 1);
        sink++;
    }

    static void attempt() {
        try {
            down(20);
        } catch (RuntimeException e) {
            sink++;
        }
    }

    static long count(long x) {
        for (long i = 0; i < 100_000; i++) {
            x = x * 31 + (x >>> 7);
        }
        return x;
    }

    /** Each look at the thread's stack stops it at a safepoint. */
    static void pester(Thread thread) {
        while (!done) {
            sink += thread.getStackTrace().length;
        }
    }

    static int[] nothing;

    /** Where the JVM may not omit an exception's trace, compiled code leaves this one to the interpreter. */
    static void trap() {
        try {
            sink += nothing.length;
        } catch (NullPointerException e) {
            sink++;
        }
    }

    static void repeat(String detour, long end) {
        while (System.nanoTime() < end) {
            switch (detour) {
                case "throw" -> attempt();
                case "safepoint" -> sink = count(sink);
                case "trap" -> trap();
                default -> throw new IllegalArgumentException(detour);
            }
        }
    }

    public static void main(String[] args) {
        if (args[0].equals("safepoint")) {
            Thread main = Thread.currentThread();
            new Thread(() -> pester(main)).start();
        }
        repeat(args[0], System.nanoTime() + (long) (Double.parseDouble(args[1]) * 1e9));
        done = true;
    }
}
