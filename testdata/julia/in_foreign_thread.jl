@noinline deep(p) = unsafe_load(Ptr{Int}(p)) + 1
function callback(p::Ptr{Cvoid}); Ptr{Cvoid}(deep(p)); end
t = Ref{UInt}(0)
ccall(:pthread_create, Cint, (Ref{UInt}, Ptr{Cvoid}, Ptr{Cvoid}, Ptr{Cvoid}), t, C_NULL, @cfunction(callback, Ptr{Cvoid}, (Ptr{Cvoid},)), C_NULL)
sleep(20)
