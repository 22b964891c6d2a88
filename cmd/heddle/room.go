package main

/*
#cgo CFLAGS: -I${SRCDIR}/../../shim
#include "room.h"

// This runs before Go does, which under too low a limit would end with a dump of its own. 125 is exitFailure.
__attribute__((constructor)) static void require_room(void) {
  if (!room_for_go()) _exit(125);
}
*/
import "C"
