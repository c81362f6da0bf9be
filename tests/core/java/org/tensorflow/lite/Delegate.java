package org.tensorflow.lite;

import java.io.Closeable;

/** A stand-in for the runtime's interface, which is published only for Android. */
public interface Delegate extends Closeable {
  long getNativeHandle();

  @Override
  default void close() {}
}
