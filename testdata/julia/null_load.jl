@inline leaf(p) = unsafe_load(p) + 1
@noinline middle(p) = leaf(p) * 2
@inline helper(p) = middle(p) + 3
@noinline outer(p) = helper(p) - 4
@noinline entry(r) = outer(r[]) + 5
println(entry(Ref(Ptr{Int}(0))))
