package cudart

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var resourceRows = []row{
	entry.Of5("cudaUserObjectCreate", (*Call).userObjectCreate),
	entry.Of2("cudaUserObjectRetain", (*Call).userObjectRetain),
	entry.Of2("cudaUserObjectRelease", (*Call).userObjectRelease),
	entry.Of4("cudaGraphRetainUserObject", (*Call).graphRetainUserObject),
	entry.Of3("cudaGraphReleaseUserObject", (*Call).graphReleaseUserObject),
	entry.Of3("cudaDeviceGetGraphMemAttribute", (*Call).getGraphMemAttribute),
	entry.Of3("cudaDeviceSetGraphMemAttribute", (*Call).setGraphMemAttribute),
	entry.Of1("cudaDeviceGraphMemTrim", (*Call).graphMemTrim),
}

func (c *Call) userObjectCreate(out *cuda.Handle, data uint64, destructor uintptr, references, flags uint32) error {
	if out == nil {
		return cuda.InvalidValue
	}
	handle, err := c.Process.NewUserObject(cuda.HostCall{Function: destructor, Data: data}, references, flags)
	return cuda.Answer(out, handle, err)
}

func (c *Call) userObjectRetain(object cuda.Handle, count uint32) error {
	return use(c, object, func(u *cuda.UserObject) error { return u.Retain(count) })
}

func (c *Call) userObjectRelease(object cuda.Handle, count uint32) error {
	return use(c, object, func(u *cuda.UserObject) error { return u.Relinquish(count) })
}

func (c *Call) graphRetainUserObject(graph, object cuda.Handle, count, flags uint32) error {
	return useBoth(c, graph, object, func(g *cuda.Graph, u *cuda.UserObject) error { return g.Retain(u, count, flags) })
}

func (c *Call) graphReleaseUserObject(graph, object cuda.Handle, count uint32) error {
	return useBoth(c, graph, object, func(g *cuda.Graph, u *cuda.UserObject) error { return g.Relinquish(u, count) })
}

func (c *Call) getGraphMemAttribute(ordinal int32, id uint32, out *uint64) error {
	return c.withDevice(ordinal, func(d *cuda.Device) error {
		value, err := d.GraphMemoryAttribute(id)
		return cuda.Answer(out, value, err)
	})
}

func (c *Call) setGraphMemAttribute(ordinal int32, id uint32, value *uint64) error {
	if value == nil {
		return cuda.InvalidValue
	}
	return c.withDevice(ordinal, func(d *cuda.Device) error { return d.SetGraphMemoryAttribute(id, *value) })
}

func (c *Call) graphMemTrim(ordinal int32) error {
	return c.withDevice(ordinal, func(d *cuda.Device) error {
		d.TrimGraphMemory()
		return nil
	})
}
