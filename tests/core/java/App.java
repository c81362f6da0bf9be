import clpace.ClpaceDelegate;
import java.io.File;
import org.tensorflow.lite.Delegate;

/** What the tests do in Java. */
public final class App {
  private static Delegate delegate;

  /** Opens a delegate with these keys and values, and prints what happens. */
  public static void main(String[] entries) {
    try {
      ClpaceDelegate.Options options = new ClpaceDelegate.Options();
      for (int i = 0; i < entries.length; i += 2) {
        options.set(entries[i], entries[i + 1].replace("<zero>", "\0"));
      }
      delegate = entries.length == 0 ? new ClpaceDelegate() : new ClpaceDelegate(options);
      System.out.println(delegate.getNativeHandle() != 0 ? "open" : "null");
      delegate.close();
      delegate.close();
      delegate.getNativeHandle();
    } catch (RuntimeException error) {
      System.out.println(error);
    }
  }

  static long open() {
    File folder = new File(System.getenv("CLPACE_CACHE_DIR"), "caf\u00e9 \ud83d\ude00");
    delegate =
        new ClpaceDelegate(new ClpaceDelegate.Options().set("precision", "fp16").setCacheDir(folder));
    return delegate.getNativeHandle();
  }

  static long close() {
    delegate.close();
    return 0;
  }
}
