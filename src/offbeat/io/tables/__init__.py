"""From a file, a folder or a frame to a `Table`, whatever its columns mean."""
