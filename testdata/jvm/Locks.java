import java.util.concurrent.CountDownLatch;
import java.util.concurrent.Phaser;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.Lock;
import java.util.concurrent.locks.ReentrantLock;
import java.util.concurrent.locks.ReentrantReadWriteLock;

/** Deadlocks on monitors and locks. With an argument it only contends for them. */
public class Locks {
    static class Account {}

    interface Work {
        void run() throws InterruptedException;
    }

    static final Phaser all = new Phaser(1);

    static void start(String name, Work work) {
        all.register();
        new Thread(() -> {
            try {
                work.run();
            } catch (InterruptedException e) {
                throw new AssertionError(e);
            }
        }, name).start();
    }

    static void holding(Object lock, Work work) throws InterruptedException {
        if (lock instanceof Lock explicit) {
            explicit.lock();
            work.run();
            explicit.unlock();
        } else {
            synchronized (lock) {
                work.run();
            }
        }
    }

    static void ring(String name, Object... locks) {
        for (int i = 0; i < locks.length; i++) {
            Object held = locks[i], wanted = locks[(i + 1) % locks.length];
            start(name + i, () -> holding(held, () -> {
                all.arriveAndAwaitAdvance();
                holding(wanted, () -> {});
            }));
        }
    }

    static void deadlock() {
        ring("monitors", new Account(), new Account());
        ring("locks", new ReentrantLock(), new ReentrantLock(true));
        ring("three", new Account(), new Account(), new Account());
        ring("mixed", new Account(), new ReentrantLock(), new ReentrantReadWriteLock().writeLock());
        start("latch", () -> {
            all.arriveAndAwaitAdvance();
            new CountDownLatch(1).await();
        });
        Account bell = new Account();
        start("notified", () -> holding(bell, () -> {
            all.arriveAndAwaitAdvance();
            bell.wait();
        }));
        start("notifier", () -> {
            all.arriveAndAwaitAdvance();
            holding(bell, () -> {
                bell.notify();
                Thread.sleep(3_600_000);
            });
        });
    }

    static volatile Object garbage;

    static void contend() {
        Object first = new Account(), third = new Account();
        ReentrantLock second = new ReentrantLock();
        for (int i = 0; i < 2; i++) {
            start("ordered", () -> {
                for (all.arrive(); ; ) {
                    holding(first, () -> holding(second, () -> holding(third, () -> garbage = new byte[4096])));
                }
            });
            start("backwards", () -> {
                for (all.arrive(); ; ) {
                    holding(third, () -> {
                        if (second.tryLock(200, TimeUnit.MICROSECONDS)) {
                            second.unlock();
                        }
                    });
                }
            });
        }
    }

    public static void main(String[] args) {
        if (args.length == 0) {
            deadlock();
        } else {
            contend();
        }
        all.arriveAndAwaitAdvance();
        System.out.println("ready");
    }
}
