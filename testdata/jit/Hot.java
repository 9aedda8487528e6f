/** Spins in a known chain for the given number of seconds. */
public class Hot {
    static int sink;

    static int inner(int n) {
        int sum = 0;
        for (int i = 0; i < n; i++) sum = sum * 31 + i;
        return sum;
    }

    static int middle(int n) { return inner(n) + 1; }

    static int outer(int n) { return middle(n) + 1; }

    public static void main(String[] args) {
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        while (System.nanoTime() < end) {
            for (int i = 0; i < 1000; i++) sink += outer(300);
        }
        System.out.println(ProcessHandle.current().pid());
    }
}
