/** Runs Apple and Berry in turn. Each is unloaded after use, and the next takes its addresses. */
public class Unload {
    static class Loader extends ClassLoader {
        Class<?> define(byte[] code) { return defineClass(null, code, 0, code.length); }
    }

    static Runnable load(String name) throws Exception {
        byte[] code = Unload.class.getResourceAsStream(name + ".class").readAllBytes();
        return (Runnable) new Loader().define(code).getConstructor().newInstance();
    }

    static void viaApple() throws Exception { load("Apple").run(); }

    static void viaBerry() throws Exception { load("Berry").run(); }

    public static void main(String[] args) throws Exception {
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        while (System.nanoTime() < end) {
            viaApple();
            System.gc();
            viaBerry();
            System.gc();
        }
    }
}
