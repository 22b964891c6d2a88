package cudart

import (
	"errors"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

// Advice about managed memory, and the attributes of streams. All are checked and kept, and none changes a result.
var hintRows = []row{
	entry.Of4("cudaMemAdvise", (*Call).adviseByOrdinal).In(12),
	entry.Of4("cudaMemAdvise_v2", (*Call).advise).In(12),
	entry.Of4("cudaMemAdvise", (*Call).advise).In(13),
	entry.Of4("cudaMemPrefetchAsync", (*Call).prefetchByOrdinal).In(12),
	entry.Of5("cudaMemPrefetchAsync_v2", (*Call).prefetch).In(12),
	entry.Of5("cudaMemPrefetchAsync", (*Call).prefetch).In(13),
	entry.Of8("cudaMemPrefetchBatchAsync", (*Call).prefetchBatch).Also("cudaMemDiscardAndPrefetchBatchAsync"),
	entry.Of5("cudaMemDiscardBatchAsync", (*Call).discardBatch),
	entry.Of5("cudaMemRangeGetAttribute", (*Call).rangeGetAttribute),
	entry.Of6("cudaMemRangeGetAttributes", (*Call).rangeGetAttributes),
	entry.Of4("cudaStreamAttachMemAsync", (*Call).streamAttach),
	entry.Of3("cudaStreamGetAttribute", (*Call).streamGetAttribute),
	entry.Of3("cudaStreamSetAttribute", (*Call).streamSetAttribute),
	entry.Of2("cudaStreamCopyAttributes", (*Call).streamCopyAttributes),
}

func (c *Call) adviseByOrdinal(p cuda.Pointer, size uint64, advice uint32, ordinal int32) error {
	return c.advise(p, size, advice, cuda.LocationOf(ordinal))
}

func (c *Call) advise(p cuda.Pointer, size uint64, advice uint32, l cuda.Location) error {
	return c.InContext(func(*cuda.Context) error { return c.Process.Advise(p, size, advice, l) })
}

func (c *Call) prefetchByOrdinal(p cuda.Pointer, size uint64, ordinal int32, stream cuda.Handle) error {
	return c.prefetch(p, size, cuda.LocationOf(ordinal), 0, stream)
}

func (c *Call) prefetch(p cuda.Pointer, size uint64, to cuda.Location, flags uint32, stream cuda.Handle) error {
	if flags != 0 {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) error { return s.Prefetch(p, size, to) })
}

// inBatch runs f on each range of a batch, until it fails. A batch is never empty, and never in the legacy stream.
func (c *Call) inBatch(stream cuda.Handle, pointers *cuda.Pointer, sizes *uint64, count uint64,
	f func(s *cuda.Stream, i int, p cuda.Pointer, size uint64) error,
) error {
	starts, badPointers := array(pointers, count)
	lengths, badSizes := array(sizes, count)
	return c.InStream(stream, func(s *cuda.Stream) error {
		err := errors.Join(badPointers, badSizes, checkBatch(s, count))
		for i := 0; err == nil && i < len(starts); i++ {
			err = f(s, i, starts[i], lengths[i])
		}
		return err
	})
}

func checkBatch(s *cuda.Stream, count uint64) error {
	if count == 0 || s.IsLegacy() {
		return cuda.InvalidValue
	}
	return nil
}

// spread returns the setting of each item of a batch, given some settings and the first item that each applies to.
func spread[T any](settings *T, firsts *uint64, settingCount, itemCount uint64) ([]T, error) {
	values, badValues := array(settings, settingCount)
	starts, badStarts := array(firsts, settingCount)
	if badValues != nil || badStarts != nil || settingCount == 0 || starts[0] != 0 || itemCount > maxArray {
		return nil, cuda.InvalidValue
	}
	each := make([]T, itemCount)
	for i, start := range starts {
		end := itemCount
		if i+1 < len(starts) {
			end = starts[i+1]
		}
		if start >= end || end > itemCount {
			return nil, cuda.InvalidValue
		}
		for item := start; item < end; item++ {
			each[item] = values[i]
		}
	}
	return each, nil
}

func (c *Call) prefetchBatch(pointers *cuda.Pointer, sizes *uint64, count uint64, locations *cuda.Location, firsts *uint64,
	locationCount, flags uint64, stream cuda.Handle,
) error {
	to, err := spread(locations, firsts, locationCount, count)
	if err != nil || flags != 0 {
		return cuda.InvalidValue
	}
	return c.inBatch(stream, pointers, sizes, count, func(s *cuda.Stream, i int, p cuda.Pointer, size uint64) error {
		return s.Prefetch(p, size, to[i])
	})
}

func (c *Call) discardBatch(pointers *cuda.Pointer, sizes *uint64, count, flags uint64, stream cuda.Handle) error {
	if flags != 0 {
		return cuda.InvalidValue
	}
	return c.inBatch(stream, pointers, sizes, count, func(_ *cuda.Stream, _ int, p cuda.Pointer, size uint64) error {
		return c.Process.Discard(p, size)
	})
}

func (c *Call) rangeGetAttribute(out *int32, outSize uint64, id uint32, p cuda.Pointer, size uint64) error {
	values, err := array(out, outSize/4)
	if err != nil || outSize%4 != 0 {
		return cuda.InvalidValue
	}
	return c.InContext(func(*cuda.Context) error { return c.Process.RangeAttribute(values, id, p, size) })
}

func (c *Call) rangeGetAttributes(outs **int32, outSizes *uint64, ids *uint32, count uint64, p cuda.Pointer, size uint64) error {
	places, badPlaces := array(outs, count)
	sizes, badSizes := array(outSizes, count)
	attributes, badIDs := array(ids, count)
	err := errors.Join(badPlaces, badSizes, badIDs)
	for i := 0; err == nil && i < len(places); i++ {
		err = c.rangeGetAttribute(places[i], sizes[i], attributes[i], p, size)
	}
	return err
}

func (c *Call) streamAttach(stream cuda.Handle, p cuda.Pointer, size uint64, flags uint32) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return s.Attach(p, size, flags) })
}

func (c *Call) streamGetAttribute(stream cuda.Handle, id uint32, out *cuda.AttributeValue) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		value, err := s.Attribute(id)
		return cuda.Answer(out, value, err)
	})
}

func (c *Call) streamSetAttribute(stream cuda.Handle, id uint32, value *cuda.AttributeValue) error {
	if value == nil {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) error { return s.SetAttribute(id, *value) })
}

func (c *Call) streamCopyAttributes(dst, src cuda.Handle) error {
	return c.InStream(dst, func(s *cuda.Stream) error { return c.InStream(src, s.CopyAttributes) })
}
