"""The driftfish command: builds a user's program and boots the system with it in QEMU."""

VERSION = "0.1.0"
