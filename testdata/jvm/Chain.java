/** Spends its time at the end of a known chain, whose last three calls the JIT inlines. */
public class Chain {
    static long sink;

    static long leaf(long x) {
        for (int i = 0; i < 200; i++) {
            x = x * 6364136223846793005L + (x >>> 29);
        }
        return x;
    }

    static long inner(long x) {
        return leaf(x + 1) ^ 5;
    }

    static long middle(long x) {
        return inner(x * 3) + 7;
    }

    static long outer(long x) {
        return middle(x) - 1;
    }

    static void spin(long end) {
        while (System.nanoTime() < end) {
            for (int i = 0; i < 1000; i++) {
                sink = outer(sink);
            }
        }
    }

    public static void main(String[] args) {
        spin(System.nanoTime() + 200_000_000);
        System.out.println("ready");
        spin(System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9));
    }
}
