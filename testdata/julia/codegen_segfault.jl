template(x, y) = (x < y ? 1 : 2)
ir = Base.code_ircode(template, (Int, Int))[1][1]; ir.argtypes[1] = Tuple{}
s = ir.stmts.stmt; i = findfirst(x -> x isa Core.GotoIfNot, s)
s[i] = Core.GotoIfNot(Core.SSAValue(9*10^11), s[i].dest)
@noinline driver(ir) = Core.OpaqueClosure(ir)(1, 2)
println(driver(ir))
