package ir

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Verify reports the first way in which f is malformed.
func Verify(f *Func) error {
	if err := verifyValues(f); err != nil {
		return fmt.Errorf("%s: %w", f.Name, err)
	}
	for index, b := range f.Blocks {
		if err := verifyBlock(f, b, index); err != nil {
			return fmt.Errorf("%s: block %d: %w", f.Name, index, err)
		}
	}
	return nil
}

func verifyValues(f *Func) error {
	if len(f.Blocks) == 0 {
		return errors.New("no blocks")
	}
	for v, info := range f.Values {
		if info.Type < Pred || info.Type > B64 {
			return fmt.Errorf("value %d has no type", v)
		}
		if info.Bits&^info.Type.Mask() != 0 {
			return fmt.Errorf("constant %#x does not fit a %s", info.Bits, info.Type)
		}
	}
	if f.LocalAlign&(f.LocalAlign-1) != 0 {
		return fmt.Errorf("local alignment %d is not a power of two", f.LocalAlign)
	}
	if slices.ContainsFunc(f.Outputs, func(t Type) bool { return t < Pred || t > B64 }) {
		return errors.New("an output has no type")
	}
	return verifyWritable(f, f.Inputs)
}

func verifyWritable(f *Func, values []Value) error {
	for _, v := range values {
		if !f.has(v) || f.Values[v].Const {
			return fmt.Errorf("value %d is written but is not a register", v)
		}
	}
	return nil
}

func (f *Func) has(v Value) bool { return v >= 0 && int(v) < len(f.Values) }

func verifyBlock(f *Func, b *Block, index int) error {
	if b.Index != index {
		return fmt.Errorf("has index %d", b.Index)
	}
	if len(b.Instrs) == 0 || !b.Terminator().Op.Is(Terminates) {
		return errors.New("has no terminator")
	}
	for i := range b.Instrs {
		in := &b.Instrs[i]
		if in.Op == Invalid || in.Op >= opCount {
			return fmt.Errorf("operation %d is invalid", i)
		}
		if in.Op.Is(Terminates) && i != len(b.Instrs)-1 {
			return fmt.Errorf("operation %d (%s) ends the block early", i, in.Op)
		}
		if err := errors.Join(verifyAttributes(f, in), verifyOperands(f, in)); err != nil {
			return fmt.Errorf("operation %d (%s): %w", i, mnemonic(in), err)
		}
	}
	want := 0
	switch b.Terminator().Op {
	case Jump:
		want = 1
	case Branch:
		want = 2
	}
	if len(b.Succs) != want {
		return fmt.Errorf("%s has %d successors", b.Terminator().Op, len(b.Succs))
	}
	for _, s := range b.Succs {
		if s == nil || s.Index < 0 || s.Index >= len(f.Blocks) || f.Blocks[s.Index] != s {
			return errors.New("has a successor outside the function")
		}
	}
	return nil
}

func verifyAttributes(f *Func, in *Instr) error {
	names := auxNames(in.Op)
	switch {
	case in.Origin < NoOrigin || int(in.Origin) >= len(f.Origins):
		return fmt.Errorf("there is no origin %d", in.Origin)
	case in.Round > Up || in.Round != Nearest && !in.Op.Is(Rounds):
		return errors.New("cannot round that way")
	case names != nil && int(in.Aux) >= len(names):
		return fmt.Errorf("there is no kind %d", in.Aux)
	case in.Op == Alloca && in.Aux&(in.Aux-1) != 0:
		return errors.New("the alignment is not a power of two")
	case in.Op == Service && in.Name == "":
		return errors.New("needs a name")
	case in.Mem.Space > Param || in.Mem.Order > Sequential || in.Mem.Scope > SystemScope:
		return errors.New("unknown space, order or scope")
	case in.Op == Transpose && in.Aux != 8 && in.Aux != 16:
		return errors.New("the elements must have 8 or 16 bits")
	case in.Op == Product:
		return verifyProduct(in)
	case !in.Op.Is(TouchMemory):
		return nil
	}
	if size := in.Mem.Size; size != 4 && size != 8 && (in.Op == Atomic || size != 1 && size != 2) {
		return fmt.Errorf("cannot access elements of %d bytes", size)
	}
	return nil
}

func verifyOperands(f *Func, in *Instr) error {
	if err := verifyWritable(f, in.Dst); err != nil {
		return err
	}
	for _, v := range in.Args {
		if !f.has(v) {
			return fmt.Errorf("there is no value %d", v)
		}
	}
	results, operands := signature(f, in, len(in.Dst), len(in.Args))
	var shared Type
	if !f.fits(in.Dst, results, &shared) || !f.fits(in.Args, operands, &shared) {
		return fmt.Errorf("results %v and operands %v do not fit the signature %s:%s",
			f.typesOf(in.Dst), f.typesOf(in.Args), results, operands)
	}
	return nil
}

// fits reports whether values have the types that letters give. It keeps the type of n and x in shared.
func (f *Func) fits(values []Value, letters string, shared *Type) bool {
	if len(values) != len(letters) {
		return false
	}
	for i, v := range values {
		t, letter := f.TypeOf(v), letters[i]
		want := letterType(letter)
		if letter == 'n' || letter == 'x' {
			if *shared == Void {
				*shared = t
			}
			want = *shared
		}
		if want != Void && t != want || t == Pred && (letter == 'n' || letter == 'm') {
			return false
		}
	}
	return true
}

func (f *Func) typesOf(values []Value) []Type {
	types := make([]Type, len(values))
	for i, v := range values {
		types[i] = f.TypeOf(v)
	}
	return types
}

// typeLetters holds the signature letter of each Type. The letter ? stands for any type of its own.
const typeLetters = "?pwd"

func letterType(letter byte) Type { return Type(max(strings.IndexByte(typeLetters, letter), 0)) }

func (t Type) letter() string { return typeLetters[t : t+1] }

// signature returns the letters for in's results and operands. Where counts vary, they are the allowed ones
// nearest to those given.
func signature(f *Func, in *Instr, dsts, args int) (results, operands string) {
	address, element := in.Mem.Space.AddressType().letter(), "w"
	if in.Mem.Size == 8 {
		element = "d"
	}
	repeat := func(letter string, n, least, most int) string {
		return strings.Repeat(letter, min(max(n, least), most))
	}
	switch in.Op {
	case Load:
		return repeat(element, dsts, 1, 4), address
	case Store:
		return "", address + repeat(element, args-1, 1, 4)
	case Atomic:
		if Combine(in.Aux) == CompareSwap {
			address += element
		}
		return repeat(element, dsts, 0, 1), address + element
	case Product:
		t := TilesOf(in.Aux)
		if element = "w"; t.Term == Fused {
			element = "n"
		}
		return strings.Repeat(element, t.Sums()), strings.Repeat(element, t.Factors()+t.Sums()) + "w"
	case Barrier:
		return repeat("w", dsts, 0, min(args, 1)), repeat("p", args, 0, 1)
	case BarrierWait:
		return repeat("w", dsts, 0, 1), "ww"
	case Service, Call:
		if in.Op == Call && in.Name == "" {
			return strings.Repeat("?", dsts), "d" + repeat("?", args-1, 0, args)
		}
		return strings.Repeat("?", dsts), strings.Repeat("?", args)
	case Return:
		for _, t := range f.Outputs {
			operands += t.letter()
		}
		return "", operands
	}
	results, operands, _ = strings.Cut(in.Op.Info().Signature, ":")
	return results, operands
}
