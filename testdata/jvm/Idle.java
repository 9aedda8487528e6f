/** Waits for ever, in a JVM that has collected garbage and unloaded classes as any server has. */
public class Idle {
    static void rest() throws Exception { Thread.sleep(Long.MAX_VALUE); }

    public static void main(String[] args) throws Exception {
        for (int i = 0; i < 3; i++) {
            Unload.viaApple();
            System.gc();
        }
        System.out.println("ready");
        rest();
    }
}
