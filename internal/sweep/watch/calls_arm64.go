package watch

import "golang.org/x/sys/unix"

const auditArchitecture = unix.AUDIT_ARCH_AARCH64

var olderCalls []call

func arguments(r *unix.PtraceRegs) (number uint64, args []uint64) { return r.Regs[8], r.Regs[:4] }
