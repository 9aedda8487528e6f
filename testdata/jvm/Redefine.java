import java.io.InputStream;
import java.lang.instrument.ClassDefinition;
import java.lang.instrument.Instrumentation;

/** Is its own agent, and redefines two classes that are never unloaded, so their methods take each other's memory. */
public class Redefine {
    static Instrumentation agent;
    static volatile long sink;

    static class Pear {
        static void run(long end) {
            while (System.nanoTime() < end) {
                sink++;
            }
        }
    }

    static class Plum {
        static void run(long end) {
            while (System.nanoTime() < end) {
                sink--;
            }
        }
    }

    public static void premain(String options, Instrumentation given) {
        agent = given;
    }

    /** The collection frees the methods of earlier versions. */
    static void redefine(Class<?> fruit) throws Exception {
        System.gc();
        try (InputStream file = fruit.getResourceAsStream(fruit.getName() + ".class")) {
            agent.redefineClasses(new ClassDefinition(fruit, file.readAllBytes()));
        }
    }

    static void viaPear(long end) {
        Pear.run(end);
    }

    static void viaPlum(long end) {
        Plum.run(end);
    }

    public static void main(String[] args) throws Exception {
        long end = System.nanoTime() + (long) (Double.parseDouble(args[0]) * 1e9);
        while (System.nanoTime() < end) {
            redefine(Pear.class);
            viaPear(System.nanoTime() + 50_000_000);
            redefine(Plum.class);
            viaPlum(System.nanoTime() + 50_000_000);
        }
    }
}
