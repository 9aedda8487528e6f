import java.lang.invoke.MethodHandle;
import java.lang.invoke.MethodHandles;
import java.lang.invoke.MethodType;
import java.util.HashMap;
import java.util.Map;
import java.util.function.LongUnaryOperator;
import java.util.zip.CRC32;

/**
 * Makes every kind of call that a JVM has, over and over. Once warm it calls begin and goes on in a
 * new thread, so a checker that starts there sees all of that thread's calls.
 */
public class Mixed {
    static volatile long sink;
    static volatile boolean begun;
    static MethodHandle handle;

    interface Shape { long area(long x); }
    abstract static class Base implements Shape { abstract long edge(long x); }
    static class A extends Base { public long area(long x) { return x * 3; } long edge(long x) { return x + 1; } }
    static class B extends Base { public long area(long x) { return x ^ 9; } long edge(long x) { return x + 2; } }
    static class C extends Base { public long area(long x) { return x - 7; } long edge(long x) { return x + 3; } }

    static final Base[] BASES = {new A(), new B(), new C()};
    static final Shape[] SHAPES = {new A(), new B(), new C(), x -> x >> 1};

    static native long down(long x);

    static native void begin();

    static long up(long x) {
        return fib(3) + x;
    }

    static long fib(int n) {
        return n < 2 ? n : fib(n - 1) + fib(n - 2);
    }

    static long many(long a, long b, long c, long d, long e, long f, long g, long h, double i) {
        return a + b + c + d + e + f + g + h + (long) i;
    }

    /** The tests keep this one from being compiled. */
    static synchronized long interpreted(long x, long a, long b, long c, long d, long e, long f, long g) {
        return many(x, a, b, c, d, e, f, g, Math.sqrt(x)) + Thread.currentThread().hashCode();
    }

    static long fail(int depth, long x) {
        if (depth == 0) {
            throw FAILURE;
        }
        return fail(depth - 1, x) + 1;
    }

    static final RuntimeException FAILURE = new IllegalStateException();

    static long exceptions(long x) {
        try {
            return fail(3, x);
        } catch (IllegalStateException e) {
            return x + 1;
        }
    }

    static long intrinsics(long x) {
        byte[] from = new byte[64 + (int) (x & 63)], to = new byte[from.length];
        System.arraycopy(from, 0, to, 0, from.length);
        CRC32 crc = new CRC32();
        crc.update(to);
        return crc.getValue() + (long) (Math.sin(x & 1023) + Math.log(1 + (x & 1023)) + Math.pow(1.5, x & 7));
    }

    static long collections(long x) {
        Map<String, Long> map = new HashMap<>();
        for (int i = 0; i < 4; i++) {
            map.merge("key" + (x + i & 3), x, Long::sum);
        }
        LongUnaryOperator twice = y -> y * map.size();
        return twice.andThen(y -> y + 1).applyAsLong(x);
    }

    static long step(long x, int i) throws Throwable {
        for (int j = 0; j < 4; j++) {
            x += BASES[(i + j) % BASES.length].edge(x) + SHAPES[(i + j) % SHAPES.length].area(x);
        }
        x += fib(9) + interpreted(x, 1, 2, 3, 4, 5, 6, 7) + (long) handle.invokeExact(x) + intrinsics(x) + collections(x);
        return i == 23 ? down(x) + exceptions(x) : x;
    }

    static void round() {
        try {
            for (int i = 0; i < 24; i++) {
                sink = step(sink, i);
            }
        } catch (Throwable t) {
            throw new AssertionError(t);
        }
    }

    /** With this loop in it, main would be compiled, and then deoptimized just as the checker starts. */
    static void warm(long end) {
        for (int i = 0; i < 5000 || System.nanoTime() < end; i++) {
            round();
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("calls");
        handle = MethodHandles.lookup().findStatic(Mixed.class, "up", MethodType.methodType(long.class, long.class));
        warm(System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9));
        Runnable work = () -> {
            do {
                round();
            } while (begun);
        };
        Thread first = new Thread(work), worker = new Thread(work);
        first.start();
        first.join();
        Thread.sleep(1000); // for the compilers to finish
        begun = true;
        begin();
        worker.start();
        worker.join();
    }
}
