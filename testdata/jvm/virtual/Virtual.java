import java.util.ArrayList;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Executors;
import java.util.concurrent.locks.LockSupport;

/** Virtual threads of two kinds, whose callers are still frozen when they go on after a wait. */
public class Virtual {
    static volatile long sink;
    static volatile Object litter;

    static void burn() {
        long x = sink;
        for (int i = 0; i < 200_000; i++) x = x * 31 + (x >>> 7) + i;
        sink = x;
        litter = new byte[20_000]; // so that the collector moves them
    }

    static void appleWork() { burn(); }
    static void berryWork() { burn(); }

    static void appleLoop(long end) {
        while (System.nanoTime() < end) {
            LockSupport.parkNanos(1_000_000);
            appleWork();
        }
    }

    static void berryLoop(long end) {
        while (System.nanoTime() < end) {
            Thread.yield();
            berryWork();
            LockSupport.parkNanos(1_000_000);
        }
    }

    static void appleDown(int depth, long end) { if (depth > 0) appleDown(depth - 1, end); else appleLoop(end); }
    static void berryDown(int depth, long end) { if (depth > 0) berryDown(depth - 1, end); else berryLoop(end); }

    // Each short life makes the JVM compile these too.
    static void apple(long end) { while (System.nanoTime() < end) appleDown(2, Math.min(end, System.nanoTime() + 20_000_000)); }
    static void berry(long end) { while (System.nanoTime() < end) berryDown(59, Math.min(end, System.nanoTime() + 20_000_000)); }

    static void await(int depth, CountDownLatch waiting) {
        if (depth > 0) {
            await(depth - 1, waiting);
            return;
        }
        waiting.countDown();
        while (true) LockSupport.park();
    }

    static void block(int count) throws Exception {
        var waiting = new CountDownLatch(count);
        var pool = Executors.newThreadPerTaskExecutor(Thread.ofVirtual().name("pooled-", 0).factory());
        var threads = new ArrayList<Thread>();
        for (int i = 0; i < count; i++) {
            int depth = i % 7;
            if (i % 2 == 0) pool.execute(() -> await(depth, waiting));
            else threads.add(Thread.ofVirtual().name("线程 " + i).start(() -> await(depth, waiting)));
        }
        waiting.await();
        for (int i = 0; i < threads.size(); i += 3) LockSupport.unpark(threads.get(i)); // so that some are thawed in part
        System.gc();
        for (var thread : threads) while (thread.getState() != Thread.State.WAITING) Thread.sleep(1);
        Thread.sleep(200);
        System.out.println("ready");
        Thread.sleep(600_000);
        pool.close();
    }

    public static void main(String[] args) throws Exception {
        if (args[0].equals("block")) block(Integer.parseInt(args[1]));
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        try (var pool = Executors.newVirtualThreadPerTaskExecutor()) {
            for (int i = 0; i < 8; i++) pool.execute(i % 2 == 0 ? () -> apple(end) : () -> berry(end));
            Thread.sleep(100);
            System.out.println("ready");
        }
    }
}
