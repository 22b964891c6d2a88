// All the host's handlers run on the alternate stack of a thread that has entered Go. The one that Go would make has
// 32 KiB, and one of the host's own is sized for a crash report alone. So Heddle gives each such thread a large one.
#ifndef HEDDLE_SIGNALSTACK_H
#define HEDDLE_SIGNALSTACK_H

enum { SIGNAL_STACK_SIZE = 2 << 20, GUARD_SIZE = 64 << 10 };

#endif
