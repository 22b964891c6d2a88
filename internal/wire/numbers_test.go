package wire

import (
	"testing"

	"github.com/heddle-gpu/heddle/internal/device"
	"github.com/heddle-gpu/heddle/internal/memory"
	"github.com/heddle-gpu/heddle/internal/simt"
	"github.com/heddle-gpu/heddle/internal/wire/pb"
)

func sameNumbers[Own, Stored ~int | ~uint8 | ~int32 | ~uint32](t *testing.T, offset Stored, pairs map[Own]Stored) {
	t.Helper()
	for own, stored := range pairs {
		if Stored(own)+offset != stored {
			t.Errorf("%v is stored as %d, and is now %d", stored, stored, Stored(own)+offset)
		}
	}
}

// These are converted by their numbers, so to reorder one would change what every stored recording means.
func TestEnumerationsKeepTheNumbersOfTheProtocol(t *testing.T) {
	sameNumbers(t, 0, map[memory.Kind]pb.MemoryKind{
		memory.Device: pb.MemoryKind_MEMORY_KIND_DEVICE, memory.Managed: pb.MemoryKind_MEMORY_KIND_MANAGED,
		memory.Pinned: pb.MemoryKind_MEMORY_KIND_PINNED, memory.Module: pb.MemoryKind_MEMORY_KIND_INTERNAL,
	})
	sameNumbers(t, 0, map[memory.Access]uint32{memory.NoAccess: 0, memory.ReadOnly: 1, memory.ReadWrite: 2})
	sameNumbers(t, 0, map[device.Limit]pb.Limit{
		device.StackSize: pb.Limit_LIMIT_STACK, device.HeapSize: pb.Limit_LIMIT_HEAP, device.PrintfSize: pb.Limit_LIMIT_PRINTF,
	})
	sameNumbers(t, 0, map[device.Condition]pb.Value_Condition{
		device.AtLeast: pb.Value_CONDITION_AT_LEAST, device.Equal: pb.Value_CONDITION_EQUAL,
		device.And: pb.Value_CONDITION_AND, device.Nor: pb.Value_CONDITION_NOR,
	})
	sameNumbers(t, 0, map[device.BranchKind]pb.Branch_Kind{
		device.If: pb.Branch_KIND_IF, device.While: pb.Branch_KIND_WHILE, device.Switch: pb.Branch_KIND_SWITCH,
	})
	sameNumbers(t, 0, map[device.WaitMode]pb.Wait_Mode{
		device.Block: pb.Wait_MODE_BLOCK, device.Poll: pb.Wait_MODE_POLL, device.Peek: pb.Wait_MODE_PEEK,
	})
	sameNumbers(t, 0, map[device.Hint]pb.Hint_Kind{
		device.HintHostWrote: pb.Hint_KIND_WRITTEN, device.HintBadFree: pb.Hint_KIND_BAD_FREE,
		device.HintBadTransfer: pb.Hint_KIND_BAD_TRANSFER, device.HintRecycle: pb.Hint_KIND_POOLED,
		device.HintReuse: pb.Hint_KIND_REUSED, device.HintRecycleNow: pb.Hint_KIND_POOLED_NOW,
	})
	sameNumbers(t, 1, map[simt.FaultKind]pb.FaultKind{
		simt.IllegalAddress: pb.FaultKind_FAULT_KIND_ILLEGAL_ADDRESS, simt.Misaligned: pb.FaultKind_FAULT_KIND_MISALIGNED_ADDRESS,
		simt.BadAddressSpace: pb.FaultKind_FAULT_KIND_ADDRESS_SPACE, simt.Trap: pb.FaultKind_FAULT_KIND_TRAP,
		simt.Assert: pb.FaultKind_FAULT_KIND_ASSERT, simt.StackOverflow: pb.FaultKind_FAULT_KIND_STACK_OVERFLOW,
		simt.BadCall: pb.FaultKind_FAULT_KIND_BAD_CALL, simt.BadBarrier: pb.FaultKind_FAULT_KIND_BAD_BARRIER,
		simt.Deadlock: pb.FaultKind_FAULT_KIND_DEADLOCK, simt.Unsupported: pb.FaultKind_FAULT_KIND_NOT_SUPPORTED,
	})
}
