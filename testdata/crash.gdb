# Runs the program past every signal that it catches, and dumps it at the one that would kill it.
set debuginfod enabled off
run
python
def is_caught():
    status = open(f"/proc/{gdb.selected_inferior().pid}/status").read()
    caught = int(status.split("SigCgt:")[1].split()[0], 16)
    return caught >> (int(gdb.parse_and_eval("$_siginfo.si_signo")) - 1) & 1

while is_caught():
    gdb.execute("continue")
end
generate-core-file core
