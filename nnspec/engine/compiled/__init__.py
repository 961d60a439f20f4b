"""Running a program as machine code, which llvmlite makes for this processor."""
