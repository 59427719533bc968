module Ledger
@noinline balance(p::Ptr{Float64}) = unsafe_load(p) * 2
@noinline audit(p) = balance(p) + 1
precompile(audit, (Ptr{Float64},))
end
