mutable struct Victim; x::Int; end
@noinline consume(x) = 1
@noinline smash!(v) = unsafe_store!(Ptr{UInt}(pointer_from_objref(v)) - 8, 0xdead0000)
@noinline dispatch(box) = Base.inferencebarrier(consume)(box[1])::Int + 1
@noinline function driver()
    GC.enable(false); v = Victim(1); box = Any[v]
    smash!(v)
    dispatch(box) + 1
end
println(driver())
