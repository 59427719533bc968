# Shell functions for the tests. Each runs a command that crashes, and leaves its dump in ./core.

# The kernel writes the core where it can. Elsewhere gdb does.
crash() {
  if [ -n "$KERNEL_CORES" ]; then
    (ulimit -c unlimited; "$@") >run.out 2>&1 || true
    for numbered in core.[0-9]*; do [ ! -e "$numbered" ] || mv "$numbered" core; done
    test -s core
  else
    crash_in_gdb "$@"
  fi
}

crash_in_gdb() {
  gdb -nx -batch -x "$TESTDATA/crash_in_gdb.py" --args "$@" >run.out 2>&1
  test -s core
}

# The folder named `core` keeps the kernel from dumping the emulator as well.
crash_in_qemu() {
  mkdir core
  (ulimit -c unlimited; qemu-aarch64 -s 1M -L /usr/aarch64-linux-gnu "$@") >run.out 2>&1 || true
  rmdir core
  rm -f core.[0-9]*
  mv qemu_*.core core
}
