/** In the interpreter, the calls of take and of poll return to the same address, since both give an object. */
public class Wakes {
    static Object poll() {
        return null;
    }

    static Object take() {
        Runtime.getRuntime().freeMemory(); // where the test joins
        return poll();
    }

    public static void main(String[] args) {
        for (;;) {
            take();
        }
    }
}
