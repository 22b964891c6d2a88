package device

// streamLines fills one or more whole cache lines without first reading them into the cache.
//
//go:noescape
func streamLines(dst []byte, pattern *[streamedPeriod]byte)
