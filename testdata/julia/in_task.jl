struct Grid{T,N}; data::Array{T,N}; end
@noinline poke(p::Ptr{T}, g::Grid, @nospecialize(x), f, ::Type{S}, t...; scale=1) where {T,S} = unsafe_load(p) * scale + length(g.data)
work(p) = sort!([3,1,2]; by = x -> poke(p, Grid(zeros(2,2)), "s", sin, Union{Int,Nothing}, (a=1,), :s; scale=2.0))
fetch(Threads.@spawn work(Ptr{Int}(16)))
