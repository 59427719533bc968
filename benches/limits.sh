# Shell functions for `speed limits`. Each leaves ./core, which goes past one of the limits in docs/limits.md.

# stuck_c MODE COUNT
stuck_c() { gcc -g -pthread "$BENCHES/crowded.c" -o prog && hang ./prog "$@"; }
crashing_c() { gcc -g -pthread "$BENCHES/crowded.c" -o prog && crash ./prog "$@"; }

mutexes() { stuck_c mutexes "$1"; }
joins() { stuck_c joins "$1"; }
arenas() { MALLOC_ARENA_MAX=$1 crashing_c arenas "$1"; }
free_blocks() { crashing_c free_blocks "$1"; }
overflow_mib() { crashing_c overflow "$1"; }

python_threads() {
  hang /usr/bin/python3 -c "
import threading
threading.stack_size(1 << 16)
never = threading.Event()
for _ in range($1): threading.Thread(target=never.wait).start()
open('ready', 'w')
never.wait()"
}

# Each is at the end of a function of 20,000 lines.
python_frames() {
  crash /usr/bin/python3 -c "
import ctypes, sys
sys.setrecursionlimit(2 * $1)
exec('def down(n):\n if n < 0:\n' + '  n += 1\n' * 20000 + ' return down(n - 1) if n else ctypes.string_at(0)')
down($1)"
}

julia_tasks() {
  hang julia --startup-file=no -e "
never = Channel()
tasks = [@async take!(never) for _ in 1:$1]
sleep(1)
touch(\"ready\")
wait(tasks[1])"
}

log_frames() {
  awk -v count="$1" 'BEGIN {
    print "Program received signal SIGSEGV, Segmentation fault."
    for (n = 0; n < count; n++) printf "#%d  0x%016x in step%d (n=%d) at steps.c:%d\n", n, 4198400 + 16 * n, n, n, n + 1
  }' >core
}

log_crashes() {
  awk -v count="$1" 'BEGIN {
    for (n = 0; n < count; n++)
      printf "Fatal Python error: Segmentation fault\n\nCurrent thread 0x00007f0000000000 (most recent call first):\n  File \"job.py\", line %d in run\n\n", n + 1
  }' >core
}
