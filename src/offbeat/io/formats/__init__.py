"""What is particular to one kind of log: orders, plays, and listening exports."""
