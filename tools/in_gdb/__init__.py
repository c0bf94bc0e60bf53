"""What runs inside GDB, with its own Python, for `driftfish run --gdb`."""
