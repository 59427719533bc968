@noinline gpu_only() = Base.llvmcall(("""declare i32 @llvm.nvvm.read.ptx.sreg.tid.x()
define i32 @e() alwaysinline { %r = call i32 @llvm.nvvm.read.ptx.sreg.tid.x()
ret i32 %r }""", "e"), Int32, Tuple{})
@noinline driver() = Base.inferencebarrier(gpu_only)()::Int32 + 1
println(driver())
