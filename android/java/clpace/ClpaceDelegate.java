package clpace;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.File;
import java.util.LinkedHashMap;
import java.util.Map;
import org.tensorflow.lite.Delegate;

/**
 * Runs a TensorFlow Lite or LiteRT model on an OpenCL GPU.
 *
 * <p>Give it to {@code Interpreter.Options.addDelegate}, and close it after the interpreter.
 */
public final class ClpaceDelegate implements Delegate, AutoCloseable {
  /** The options that clpace takes everywhere. They are checked when the delegate is made. */
  public static final class Options {
    private final Map<String, String> entries = new LinkedHashMap<>();

    /** Sets any option by name, such as {@code set("precision", "fp16")}. */
    public Options set(String key, Object value) {
      String text = value.toString();
      if (key.indexOf('\0') >= 0 || text.indexOf('\0') >= 0) {
        throw new IllegalArgumentException("clpace: an option holds a zero character");
      }
      entries.put(key, text);
      return this;
    }

    /** Where compiled kernels are kept. Without a folder, an app compiles them at every start. */
    public Options setCacheDir(File folder) {
      return set("cache_dir", folder.getPath());
    }

    private byte[] encode() {
      StringBuilder text = new StringBuilder();
      for (Map.Entry<String, String> entry : entries.entrySet()) {
        text.append(entry.getKey()).append('\0').append(entry.getValue()).append('\0');
      }
      return text.toString().getBytes(UTF_8);
    }
  }

  static {
    System.loadLibrary("clpace_jni");
  }

  private long handle;

  public ClpaceDelegate() {
    this(new Options());
  }

  /**
   * @throws IllegalArgumentException if an option is wrong or there is no OpenCL device
   */
  public ClpaceDelegate(Options options) {
    handle = create(options.encode());
    if (handle == 0) {
      throw new IllegalArgumentException("clpace: " + new String(lastError(), UTF_8));
    }
  }

  /**
   * @throws IllegalStateException if the delegate is closed
   */
  @Override
  public synchronized long getNativeHandle() {
    if (handle == 0) {
      throw new IllegalStateException("clpace: the delegate is closed");
    }
    return handle;
  }

  /** Frees the delegate. A second call does nothing. */
  @Override
  public synchronized void close() {
    destroy(handle);
    handle = 0;
  }

  private static native long create(byte[] options);

  private static native byte[] lastError();

  private static native void destroy(long handle);
}
