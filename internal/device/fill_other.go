//go:build !amd64

package device

// streamLines fills whole cache lines. Arm's cores see for themselves that these need not be read.
func streamLines(dst []byte, pattern *[streamedPeriod]byte) { repeat(dst, pattern[:]) }
