import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Blocks a thread under interpreted, compiled, inlined and native frames. */
public class Blocked {
    static volatile boolean warm;

    static native long down(long x);

    static long up(long x) {
        return compiled(x) + 1;
    }

    static long compiled(long x) {
        return inlined(x) + 2;
    }

    static long inlined(long x) {
        if (x % 1000 == 0) {
            pause();
        }
        return x;
    }

    static void pause() {
        while (warm) {
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("calls");
        for (long i = 0; i < 30_000_000; i++) {
            up(i);
        }
        warm = true;
        Thread blocked = new Thread(() -> List.of(0L).forEach(x -> down(x)), "blocked");
        blocked.start();
        while (blocked.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
        System.out.println("ready");
    }
}
