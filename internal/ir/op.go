package ir

// Op is a core operation. Every engine implements each one; everything else is built from them.
type Op uint8

// The core operations. Unless a comment says otherwise, operands and result have one type.
const (
	Invalid Op = iota
	Move
	Select // (pred, ifTrue, ifFalse)

	// Integer arithmetic wraps.
	Add
	Sub
	Mul
	MulHiU
	MulHiS
	DivU // x/0 is all ones
	DivS // x/0 is all ones; the least value over -1 is itself
	RemU // x%0 is x
	RemS // x%0 is x
	MinU
	MinS
	MaxU
	MaxS
	And // And, Or and Xor also take predicates
	Or
	Xor
	Shl // the amount is an unsigned B32; past the width, shifts give zero or the sign
	ShrU
	ShrS
	Popcount     // gives a B32
	LeadingZeros // gives a B32; the width for zero
	Reverse
	Eq
	Ne
	LtU
	LtS
	LeU
	LeS
	ZExt  // B32 to B64
	SExt  // B32 to B64
	Trunc // B64 to B32

	// Float arithmetic is IEEE 754 with subnormals, on binary32 or binary64 by type.
	// Every NaN that it makes is NaN32 or NaN64, whatever NaN went in.
	FAdd
	FSub
	FMul
	FDiv
	FMA
	FSqrt
	FRound // to an integral value
	FNeg
	FAbs
	FMin   // the other operand if just one is NaN; -0 is less than +0
	FMax   // likewise
	FFlush // a subnormal becomes a zero of its sign
	FEq    // comparisons are false on NaN
	FLt
	FLe
	FUnordered
	FWiden     // binary32 to binary64
	FNarrow    // binary64 to binary32, to nearest
	SToF       // either width to either width, to nearest
	UToF       // likewise
	FToS       // either width to either width, towards zero and saturating; NaN gives 0
	FToU       // likewise
	HalfToF    // the binary16 in the low bits to binary32
	FToHalf    // binary32 to binary16, to nearest, zero-extended; NaN gives NaN16
	Special    // the B32 that the SpecialKind in Aux names
	Symbol     // the B64 address of the module variable numbered Aux
	FrameStart // the B32 local address of this function's frame; Flatten removes it
	Alloca     // (B32 size) gives the B32 local address of new stack aligned to Aux; Flatten removes it

	// Memory operations take an address of Mem.Space's type first, and add Mem.Offset to it, wrapping.
	// Load and Store move one to four neighbouring elements of Mem.Size bytes, aligned to their total size.
	// Elements under 8 bytes are B32s, zero-extended by Load. Where lanes collide, they take turns from lane 0 up.
	Load
	Store  // (address, elements...)
	Atomic // (address, operand) or, for CompareSwap, (address, expected, new); Aux is a Combine; Dst, if any, is the old value
	Fence

	// A warp operation takes a B32 mask of members last. A lane waits until each of its members has exited or
	// waits at the same kind of operation. A lane always counts as its own member.
	WarpSync
	Shuffle    // (B32 value, B32 lane, members): the value of lane%32, or 0 if that lane is not taking part
	Ballot     // (pred, members): the members, of those taking part, whose predicate holds
	Match      // (value, members): the members, of those taking part, with an equal value
	Reduce     // (B32 value, members): the values of the members taking part, under the Combine in Aux
	Transpose  // (B32 tile, members): see Transposed; a lane that is not taking part gives 0
	Product    // (A..., B..., C..., members): the matrix C + A×B, as the Tiles in Aux describe
	ActiveMask // the lanes that run this operation together; it takes no members and does not wait

	// Barriers count warps. A warp arrives once each of its lanes has exited or reached a barrier operation.
	Barrier       // barrier 0 of the whole block; with a predicate in Args, Dst is how many threads had it true
	BarrierArrive // (B32 id, B32 threads or 0 for all, pred) gives a B32 ticket; see ClusterBarrier
	BarrierWait   // (B32 id, ticket) waits for that ticket's phase; Dst, if any, counts its true predicates
	Yield         // these lanes may be polling for another thread's write, so others must get their turn

	Service // the device runs the service Name on the active lanes' Args, and fills Dst
	// Call runs the function Name. With no Name, Args[0] is a B64 function address. Flatten removes it.
	Call

	Jump
	Branch // (pred): to Succs[0] if it holds, else Succs[1]
	Return // to the caller, with Args; Flatten removes it
	Exit   // ends the thread
	Trap   // fails the launch; Aux is a TrapKind and Name says more

	opCount
)

// The NaNs that float operations give.
const (
	NaN16 = 0x7fff
	NaN32 = 0x7fffffff
	NaN64 = 0xfff8000000000000
)

// RestoreStack is the Aux of an Alloca that frees the stack from the address in its operand on, and gives that address.
const RestoreStack = 1 << 31

// ClusterBarrier is the barrier id that counts every warp of a cluster. A block's own are 0 to 15.
const ClusterBarrier = 16

// WarpgroupBarrier is the first of the barrier ids that a block's groups of four warps have to themselves, one each.
const WarpgroupBarrier = ClusterBarrier + 1

// Trait is a property of an operation.
type Trait uint16

// The traits.
const (
	Pure        Trait = 1 << iota // the result depends on the operands and the thread's place in the grid alone
	Commutes                      // in its first two operands
	Rounds                        // honours Instr.Round
	ReadsFloat                    // treats its operands as floats, so that one NaN is as good as another
	MakesFloat                    // gives a float, and NaN32 or NaN64 for a NaN
	Collective                    // waits for other lanes of its warp
	Terminates                    // ends a block
	TouchMemory                   // has an address and an Access
)

// OpInfo declares an operation.
//
// Signature is "results:operands", a letter for each: p is a Pred, w a B32, d a B64, n a B32 or B64, and x any type.
// Every n or x of one signature is the same type; m is a B32 or B64 of its own. It is empty where counts vary.
type OpInfo struct {
	Name      string
	Signature string
	Traits    Trait
}

const (
	pureCommutes = Pure | Commutes
	floatMath    = Pure | ReadsFloat | MakesFloat
	floatTest    = Pure | ReadsFloat
)

var ops = [opCount]OpInfo{
	Invalid:       {"invalid", "", 0},
	Move:          {"move", "x:x", Pure},
	Select:        {"select", "x:pxx", Pure},
	Add:           {"add", "n:nn", pureCommutes},
	Sub:           {"sub", "n:nn", Pure},
	Mul:           {"mul", "n:nn", pureCommutes},
	MulHiU:        {"mulhiu", "n:nn", pureCommutes},
	MulHiS:        {"mulhis", "n:nn", pureCommutes},
	DivU:          {"divu", "n:nn", Pure},
	DivS:          {"divs", "n:nn", Pure},
	RemU:          {"remu", "n:nn", Pure},
	RemS:          {"rems", "n:nn", Pure},
	MinU:          {"minu", "n:nn", pureCommutes},
	MinS:          {"mins", "n:nn", pureCommutes},
	MaxU:          {"maxu", "n:nn", pureCommutes},
	MaxS:          {"maxs", "n:nn", pureCommutes},
	And:           {"and", "x:xx", pureCommutes},
	Or:            {"or", "x:xx", pureCommutes},
	Xor:           {"xor", "x:xx", pureCommutes},
	Shl:           {"shl", "n:nw", Pure},
	ShrU:          {"shru", "n:nw", Pure},
	ShrS:          {"shrs", "n:nw", Pure},
	Popcount:      {"popcount", "w:n", Pure},
	LeadingZeros:  {"leadingzeros", "w:n", Pure},
	Reverse:       {"reverse", "n:n", Pure},
	Eq:            {"eq", "p:nn", pureCommutes},
	Ne:            {"ne", "p:nn", pureCommutes},
	LtU:           {"ltu", "p:nn", Pure},
	LtS:           {"lts", "p:nn", Pure},
	LeU:           {"leu", "p:nn", Pure},
	LeS:           {"les", "p:nn", Pure},
	ZExt:          {"zext", "d:w", Pure},
	SExt:          {"sext", "d:w", Pure},
	Trunc:         {"trunc", "w:d", Pure},
	FAdd:          {"fadd", "n:nn", floatMath | Commutes | Rounds},
	FSub:          {"fsub", "n:nn", floatMath | Rounds},
	FMul:          {"fmul", "n:nn", floatMath | Commutes | Rounds},
	FDiv:          {"fdiv", "n:nn", floatMath | Rounds},
	FMA:           {"fma", "n:nnn", floatMath | Commutes | Rounds},
	FSqrt:         {"fsqrt", "n:n", floatMath | Rounds},
	FRound:        {"fround", "n:n", floatMath | Rounds},
	FNeg:          {"fneg", "n:n", floatMath},
	FAbs:          {"fabs", "n:n", floatMath},
	FMin:          {"fmin", "n:nn", floatMath | Commutes},
	FMax:          {"fmax", "n:nn", floatMath | Commutes},
	FFlush:        {"fflush", "n:n", floatMath},
	FEq:           {"feq", "p:nn", floatTest | Commutes},
	FLt:           {"flt", "p:nn", floatTest},
	FLe:           {"fle", "p:nn", floatTest},
	FUnordered:    {"funordered", "p:nn", floatTest | Commutes},
	FWiden:        {"fwiden", "d:w", floatMath},
	FNarrow:       {"fnarrow", "w:d", floatMath},
	SToF:          {"stof", "m:n", Pure | MakesFloat},
	UToF:          {"utof", "m:n", Pure | MakesFloat},
	FToS:          {"ftos", "m:n", floatTest},
	FToU:          {"ftou", "m:n", floatTest},
	HalfToF:       {"halftof", "w:w", Pure | MakesFloat},
	FToHalf:       {"ftohalf", "w:w", floatTest},
	Special:       {"special", "w:", Pure},
	Symbol:        {"symbol", "d:", Pure},
	FrameStart:    {"framestart", "w:", 0},
	Alloca:        {"alloca", "w:w", 0},
	Load:          {"load", "", TouchMemory},
	Store:         {"store", "", TouchMemory},
	Atomic:        {"atomic", "", TouchMemory},
	Fence:         {"fence", ":", 0},
	WarpSync:      {"warpsync", ":w", Collective},
	Shuffle:       {"shuffle", "w:www", Collective},
	Ballot:        {"ballot", "w:pw", Collective},
	Match:         {"match", "w:nw", Collective},
	Reduce:        {"reduce", "w:ww", Collective},
	Transpose:     {"transpose", "w:ww", Collective},
	Product:       {"product", "", Collective | Rounds},
	ActiveMask:    {"activemask", "w:", 0},
	Barrier:       {"barrier", "", Collective},
	BarrierArrive: {"barrierarrive", "w:wwp", Collective},
	BarrierWait:   {"barrierwait", "", 0},
	Yield:         {"yield", ":", 0},
	Service:       {"service", "", 0},
	Call:          {"call", "", 0},
	Jump:          {"jump", ":", Terminates},
	Branch:        {"branch", ":p", Terminates},
	Return:        {"return", "", Terminates},
	Exit:          {"exit", ":", Terminates},
	Trap:          {"trap", ":", Terminates},
}

// Info returns the declaration of op.
func (op Op) Info() OpInfo { return ops[op] }

// Is reports whether op has any of the traits t.
func (op Op) Is(t Trait) bool { return op < opCount && ops[op].Traits&t != 0 }

func (op Op) String() string { return ops[op].Name }

// Ops returns every core operation.
func Ops() []Op {
	all := make([]Op, 0, opCount)
	for op := Move; op < opCount; op++ {
		all = append(all, op)
	}
	return all
}
