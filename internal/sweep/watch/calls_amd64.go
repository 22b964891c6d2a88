package watch

import "golang.org/x/sys/unix"

const auditArchitecture = unix.AUDIT_ARCH_X86_64

var olderCalls = []call{
	{unix.SYS_OPEN, opens, false}, {unix.SYS_CREAT, creates, false},
	{unix.SYS_STAT, looks, false}, {unix.SYS_LSTAT, looks, false}, {unix.SYS_ACCESS, looks, false}, {unix.SYS_READLINK, looks, false},
	{unix.SYS_MKDIR, changes, false}, {unix.SYS_RMDIR, replaces, false}, {unix.SYS_UNLINK, replaces, false}, {unix.SYS_MKNOD, replaces, false},
	{unix.SYS_LINK, links, false}, {unix.SYS_RENAME, moves, false}, {unix.SYS_GETDENTS, lists, false},
}

func arguments(r *unix.PtraceRegs) (number uint64, args []uint64) {
	return r.Orig_rax, []uint64{r.Rdi, r.Rsi, r.Rdx, r.R10}
}
