package cudart

import (
	"slices"

	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var captureRows = []row{
	entry.Of2("cudaStreamBeginCapture", (*Call).BeginCapture),
	entry.Of6("cudaStreamBeginCaptureToGraph", (*Call).beginCaptureToGraph),
	entry.Of2("cudaStreamEndCapture", (*Call).endCapture),
	entry.Of2("cudaStreamIsCapturing", (*Call).isCapturing),
	entry.Of3("cudaStreamGetCaptureInfo", (*Call).captureStatus).In(12),
	entry.Of6("cudaStreamGetCaptureInfo_v2", (*Call).plainCaptureInfo).In(12),
	entry.Of7("cudaStreamGetCaptureInfo_v3", (*Call).captureInfo).In(12),
	entry.Of7("cudaStreamGetCaptureInfo", (*Call).captureInfo).In(13),
	entry.Of4("cudaStreamUpdateCaptureDependencies", (*Call).updatePlainDependencies).In(12),
	entry.Of5("cudaStreamUpdateCaptureDependencies_v2", (*Call).updateDependencies).In(12),
	entry.Of5("cudaStreamUpdateCaptureDependencies", (*Call).updateDependencies).In(13),
	entry.Of1("cudaThreadExchangeStreamCaptureMode", (*Call).exchangeCaptureMode),
}

// BeginCapture is cudaStreamBeginCapture.
func (c *Call) BeginCapture(stream cuda.Handle, mode cuda.CaptureMode) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return c.Thread.BeginCapture(s, mode, nil, nil) })
}

func (c *Call) beginCaptureToGraph(stream, graph cuda.Handle, after *cuda.Handle, data *cuda.EdgeData, count uint64,
	mode cuda.CaptureMode,
) error {
	edges, err := c.edgesFrom(after, data, count)
	if err != nil {
		return err
	}
	return c.InStream(stream, func(s *cuda.Stream) error {
		return use(c, graph, func(g *cuda.Graph) error { return c.Thread.BeginCapture(s, mode, g, edges) })
	})
}

// A capture into a graph that the caller has needs nowhere to store it.
func (c *Call) endCapture(stream cuda.Handle, out *cuda.Handle) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		g, err := c.EndCapture(s)
		if cuda.Optional(out, 0); err == nil {
			cuda.Optional(out, g.Handle)
		}
		return err
	})
}

func (c *Call) isCapturing(stream cuda.Handle, status *cuda.CaptureStatus) error {
	return c.captureStatus(stream, status, nil)
}

func (c *Call) captureStatus(stream cuda.Handle, status *cuda.CaptureStatus, id *uint64) error {
	return c.plainCaptureInfo(stream, status, id, nil, nil, nil)
}

func (c *Call) plainCaptureInfo(stream cuda.Handle, status *cuda.CaptureStatus, id *uint64, graph *cuda.Handle, nodes **cuda.Handle,
	count *uint64,
) error {
	return c.captureInfo(stream, status, id, graph, nodes, nil, count)
}

func (c *Call) captureInfo(stream cuda.Handle, status *cuda.CaptureStatus, id *uint64, graph *cuda.Handle, nodes **cuda.Handle,
	data **cuda.EdgeData, count *uint64,
) error {
	return c.InStream(stream, func(s *cuda.Stream) error {
		info, err := s.CaptureInfo()
		switch {
		case err != nil:
			return err
		case data != nil && nodes == nil:
			return cuda.InvalidValue
		case data == nil && nodes != nil && slices.ContainsFunc(info.Data, func(d cuda.EdgeData) bool { return d != cuda.EdgeData{} }):
			return cuda.LossyQuery
		}
		cuda.Optional(id, info.ID)
		cuda.Optional(graph, info.Graph)
		cuda.Optional(count, uint64(len(info.Nodes)))
		lend(nodes, info.Nodes)
		lend(data, info.Data)
		return cuda.Answer(status, info.Status, nil)
	})
}

func (c *Call) updatePlainDependencies(stream cuda.Handle, after *cuda.Handle, count uint64, flags uint32) error {
	return c.updateDependencies(stream, after, nil, count, flags)
}

func (c *Call) updateDependencies(stream cuda.Handle, after *cuda.Handle, data *cuda.EdgeData, count uint64, flags uint32) error {
	const replace = 1
	edges, err := c.edgesFrom(after, data, count)
	if err != nil || flags > replace {
		return cuda.InvalidValue
	}
	return c.InStream(stream, func(s *cuda.Stream) error { return s.UpdateDependencies(edges, flags == replace) })
}

func (c *Call) exchangeCaptureMode(mode *cuda.CaptureMode) error {
	if mode == nil || *mode > cuda.CaptureRelaxed {
		return cuda.InvalidValue
	}
	c.CaptureMode, *mode = *mode, c.CaptureMode
	return nil
}
