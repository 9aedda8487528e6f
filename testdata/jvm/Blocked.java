import java.util.List;
import java.util.concurrent.locks.LockSupport;

/** Blocks a thread under interpreted, compiled, inlined and native frames. */
public class Blocked {
    // The last call takes no branch that the warm-up has not, since that would discard the compiled code.
    static volatile long pauses = 2;
    static volatile Thread woken;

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
        for (long i = 0; i < pauses; i++) {
            LockSupport.unpark(woken);
            LockSupport.park();
        }
    }

    public static void main(String[] args) throws Exception {
        System.loadLibrary("calls");
        woken = Thread.currentThread();
        for (long i = 0; i < 30_000_000; i++) {
            up(i);
        }
        pauses = Long.MAX_VALUE;
        Thread blocked = new Thread(() -> List.of(0L).forEach(x -> down(x)), "blocked");
        blocked.start();
        while (blocked.getState() != Thread.State.WAITING) {
            Thread.sleep(1);
        }
        System.out.println("ready");
    }
}
