const lib = abspath("libnative.so")
@noinline run!(x) = ccall((:run_passes, lib), Cint, (Clong,), x) + 1
@noinline pipeline(x) = run!(x) + 1
println(pipeline(0x4141414141414141))
