# Overwrites the root of the registry's map of object files, whose pointer is at offset ARGS[1] of its library.
@noinline function smash(root, null)
    unsafe_store!(root, 0x10)
    unsafe_load(null)
end
@noinline driver(root, null) = smash(root, null) + 1
const first_mapping = first(filter(contains("libjulia-codegen"), readlines("/proc/self/maps")))
const base = parse(UInt, split(first_mapping, '-')[1], base=16)
const registry = unsafe_load(Ptr{Ptr{UInt}}(base + parse(UInt, ARGS[1], base=16)))
# Julia's own handler would read the registry.
ccall(:signal, Ptr{Cvoid}, (Cint, Ptr{Cvoid}), 11, C_NULL)
println(driver(registry + 16, Ptr{Int}(0)))
