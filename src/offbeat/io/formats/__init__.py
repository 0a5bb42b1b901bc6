"""What is particular to one exporter or one kind of log, as data that the reader looks up."""
