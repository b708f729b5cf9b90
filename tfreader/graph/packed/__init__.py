"""The packed layout, decoded by TensorFlow's ops."""
