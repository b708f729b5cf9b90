"""The engine that is made of tf.data's own ops."""
