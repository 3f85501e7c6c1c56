"""What a running process has and hears: CPUs, memory, signals, progress and the fan-out."""
