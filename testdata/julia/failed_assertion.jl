const lib = abspath("libnative.so")
@noinline check(n) = ccall((:check_width, lib), Cint, (Cint,), n) + 1
@noinline model(n) = check(n - 2) + 1
println(model(1))
