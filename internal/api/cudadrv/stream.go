package cudadrv

import (
	"github.com/heddle-gpu/heddle/internal/api/cuda"
	"github.com/heddle-gpu/heddle/internal/api/entry"
)

var streamRows = []row{
	like("cuStreamCreate", "cudaStreamCreateWithFlags"),
	like("cuStreamCreateWithPriority", "cudaStreamCreateWithPriority"),
	like("cuStreamDestroy", "cudaStreamDestroy").Also("cuStreamDestroy_v2"),
	like("cuStreamSynchronize", "cudaStreamSynchronize"),
	like("cuStreamQuery", "cudaStreamQuery"),
	like("cuStreamGetFlags", "cudaStreamGetFlags"),
	like("cuStreamGetPriority", "cudaStreamGetPriority"),
	like("cuStreamGetId", "cudaStreamGetId"),
	like("cuStreamGetDevice", "cudaStreamGetDevice"),
	entry.Of2("cuStreamGetCtx", (*Call).streamGetCtx),
	entry.Of3("cuStreamGetCtx_v2", (*Call).streamGetCtxAndGreenCtx),
	entry.Of2("cuStreamGetGreenCtx", (*Call).streamGetGreenCtx),
	like("cuStreamAddCallback", "cudaStreamAddCallback"),
	like("cuLaunchHostFunc", "cudaLaunchHostFunc").Also("cuLaunchHostFunc_v2"),
	like("cuStreamWaitEvent", "cudaStreamWaitEvent"),
	like("cuEventCreate", "cudaEventCreateWithFlags"),
	like("cuEventDestroy", "cudaEventDestroy").Also("cuEventDestroy_v2"),
	like("cuEventRecord", "cudaEventRecord"),
	like("cuEventRecordWithFlags", "cudaEventRecordWithFlags"),
	like("cuEventQuery", "cudaEventQuery"),
	like("cuEventSynchronize", "cudaEventSynchronize"),
	like("cuEventElapsedTime", "cudaEventElapsedTime").Also("cuEventElapsedTime_v2"),
}

func (c *Call) streamGetCtx(stream cuda.Handle, out *cuda.Handle) error {
	return c.InStream(stream, func(s *cuda.Stream) error { return cuda.Answer(out, s.Context.Handle, nil) })
}

func (c *Call) streamGetCtxAndGreenCtx(stream cuda.Handle, out, green *cuda.Handle) error {
	cuda.Optional(green, 0)
	return c.streamGetCtx(stream, out)
}

// There are no green contexts.
func (c *Call) streamGetGreenCtx(stream cuda.Handle, out *cuda.Handle) error {
	return c.InStream(stream, func(*cuda.Stream) error { return cuda.Answer(out, 0, nil) })
}
