package simt

// MaxWarps is the most warps that a block may have.
const MaxWarps = 32

// Block is the state of one thread block that does not depend on the engine. One goroutine at a time may use it
// and the other blocks of its cluster.
type Block struct {
	Launch *Launch
	Index  Dim3
	Shared []byte
	// Local is thread-major: thread t's bytes start at t*Launch.LocalSize(). It is sized for whole warps.
	Local []byte
	// Cluster lists the blocks of the cluster by rank. It is nil without clusters.
	Cluster []*Block
	// Touched, if set, is told of each Read and Write, which is how services reach memory.
	Touched func(addr, size uint64, write bool)
	// Opened, if set, is told each time that one of the block's barriers lets its warps go.
	Opened func(id uint32)

	warps    uint32 // a bit for each warp
	exited   uint32 // likewise
	used     uint32 // a bit for each barrier that Reset must clear
	barriers [barrierCount]barrier
}

// Reset makes b the block of l at index, before its first instruction. Its memories keep whatever they held.
func (b *Block) Reset(l *Launch, index Dim3) {
	warps := l.Warps()
	b.Launch, b.Index, b.Cluster = l, index, nil
	b.Shared = resize(b.Shared, int(l.SharedSize()+3)&^3) // a 16-bit atomic works on its whole word
	b.Local = resize(b.Local, warps*WarpSize*int(l.LocalSize()))
	b.warps, b.exited = uint32(uint64(1)<<warps-1), 0
	for ; b.used != 0; b.used &= b.used - 1 {
		b.barriers[FirstLane(b.used)] = barrier{}
	}
}

// resize returns size bytes that start on a cache line, in buf if they fit.
func resize(buf []byte, size int) []byte {
	if size <= cap(buf) {
		return buf[:size]
	}
	return Aligned(size)
}

// JoinCluster makes one cluster of blocks, given by rank, which have been reset and have not yet run.
// They keep the slice.
func JoinCluster(blocks []*Block) {
	for _, b := range blocks {
		b.Cluster = blocks
	}
}

// Thread returns the index of the thread numbered n within the block.
func (b *Block) Thread(n int) Dim3 { return b.Launch.Block.At(uint64(n)) }
