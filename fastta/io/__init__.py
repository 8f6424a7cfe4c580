"""Files of every kind: images, video, class lists, labels, rows and stored features."""
