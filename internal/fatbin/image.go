package fatbin

import (
	"errors"
	"os"
	"strings"
	"unsafe"

	"golang.org/x/sys/unix"
)

// wrapper is __fatBinC_Wrapper_t, which a program registers.
type wrapper struct {
	magic, version uint32
	container      unsafe.Pointer
	prelinked      *unsafe.Pointer // with linkedVersion, one container per object file, then nil
}

const (
	wrapperMagic  = 0x466243b1
	linkedVersion = 2
)

// Is reports whether host memory starts as a wrapper or a container does.
func Is(image unsafe.Pointer) bool {
	magic := *(*uint32)(image)
	return magic == wrapperMagic || magic == containerMagic
}

// Sources returns the PTX of a wrapper or a container in host memory, chosen as by PTX. A program built with -rdc has
// one text per object file, which need linking; libcudadevrt's is left out, because the device supplies its functions.
func Sources(image unsafe.Pointer, arch int) ([]string, error) {
	if w := (*wrapper)(image); w.magic == wrapperMagic {
		if w.version == linkedVersion && w.prelinked != nil {
			return linkedSources(w.prelinked, arch)
		}
		image = w.container
	}
	text, err := PTX(containerAt(image), arch)
	if err != nil {
		return nil, err
	}
	return []string{text}, nil
}

func linkedSources(list *unsafe.Pointer, arch int) ([]string, error) {
	var sources []string
	for ; *list != nil; list = (*unsafe.Pointer)(unsafe.Add(unsafe.Pointer(list), unsafe.Sizeof(list))) {
		text, err := PTX(containerAt(*list), arch)
		switch {
		case errors.Is(err, ErrNoPTX): // the other objects' kernels can still run
		case err != nil:
			return nil, err
		case !isDeviceRuntime(text):
			sources = append(sources, text)
		}
	}
	if len(sources) == 0 {
		return nil, NoPTX(arch)
	}
	return sources, nil
}

func isDeviceRuntime(text string) bool {
	return strings.Contains(text, "_cuda_device_runtime_cu_") && strings.Contains(text, "__cudaCDP2")
}

// containerAt returns a container in host memory, or as much of it as shows what is wrong with it.
func containerAt(start unsafe.Pointer) []byte {
	_, end, _ := bounds(mappedPrefix(start, containerHeaderSize))
	return mappedPrefix(start, max(end, containerHeaderSize))
}

// mappedPrefix returns as much of a range as is mapped, since only a container's own header says how long it is.
func mappedPrefix(start unsafe.Pointer, size uint64) []byte {
	if start == nil {
		return nil
	}
	skew := uintptr(start) % uintptr(os.Getpagesize())
	mapped := func(size uint64) bool {
		_, _, errno := unix.Syscall(unix.SYS_MSYNC, uintptr(start)-skew, uintptr(size)+skew, unix.MS_ASYNC)
		return errno != unix.ENOMEM
	}
	if !mapped(size) {
		good, bad := uint64(0), size
		for bad-good > 1 {
			if middle := good + (bad-good)/2; mapped(middle) {
				good = middle
			} else {
				bad = middle
			}
		}
		size = good
	}
	return unsafe.Slice((*byte)(start), size)
}
