"""Building C for a Cortex-M4F, and running it under qemu. The tests use this too."""

from __future__ import annotations

import subprocess
from pathlib import Path

PROGRAMS = ("arm-none-eabi-gcc", "qemu-system-arm")
COMPILER = ("arm-none-eabi-gcc", "-mcpu=cortex-m4", "-mthumb", "-mfloat-abi=hard", "-mfpu=fpv4-sp-d16", "-O2")

# The processor starts with the stack pointer and the entry point at address 0, and with its floating-point unit off.
_START = """\
void _start(void);
static void reset(void)
{
    *(volatile unsigned *)0xE000ED88 |= 0xFu << 20;
    __asm__ volatile("dsb; isb");
    _start();
}
__attribute__((section(".vectors"), used)) const struct {
    unsigned stack;
    void (*reset)(void);
} vectors = {0x20400000, reset};
"""


def build(folder: Path, *arguments: object) -> Path:
    """Link a program that prints and exits through qemu. `arguments` are the compiler's, relative to `folder`."""
    (folder / "start.c").write_text(_START)
    link = ("start.c", "--specs=rdimon.specs", "-Wl,--section-start=.vectors=0", "-lm", "-o", "program.elf")
    subprocess.run([*COMPILER, *map(str, arguments), *link], cwd=folder, check=True)
    return folder / "program.elf"


def run(program: Path, *options: str) -> subprocess.CompletedProcess[str]:
    board = ("-M", "mps2-an386", "-display", "none", "-monitor", "none", "-serial", "none", "-semihosting")
    command = ["qemu-system-arm", *board, *options, "-kernel", str(program)]
    return subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False, timeout=300)


def instructions(program: Path) -> int:
    """How many the program executes, from its start to its exit."""
    usage = subprocess.run(["qemu-system-arm", "-help"], capture_output=True, text=True, check=True).stdout
    singly = ("-accel", "tcg,one-insn-per-tb=on") if "one-insn-per-tb" in usage else ("-singlestep",)
    log = program.with_suffix(".log")
    run(program, *singly, "-d", "exec,nochain", "-D", str(log)).check_returncode()
    with log.open() as lines:
        executed = sum(line.startswith("Trace") for line in lines)
    log.unlink()
    return executed


def flash_bytes(program: Path) -> int:
    sizes = subprocess.run(["arm-none-eabi-size", program], capture_output=True, text=True, check=True).stdout
    text, data = sizes.splitlines()[1].split()[:2]
    return int(text) + int(data)
