push!(LOAD_PATH, pwd()); using Ledger; Ledger.audit(Ptr{Float64}(0))
