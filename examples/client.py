"""Squares numbers on a Heddle server, with no CUDA and no Heddle library.

Make heddle_pb2.py first, and then give this the server's socket:

    protoc -I proto --python_out=examples heddle.proto
    python3 examples/client.py gpu.sock
"""

import itertools
import socket
import struct
import sys

import heddle_pb2 as pb

PTX = b"""
.version 7.0
.target sm_70
.address_size 64
.visible .entry square(.param .u64 data) {
    .reg .u32 %i, %x;
    .reg .u64 %at;
    ld.param.u64 %at, [data];
    mov.u32 %i, %tid.x;
    mad.wide.u32 %at, %i, 4, %at;
    ld.global.u32 %x, [%at];
    mul.lo.u32 %x, %x, %x;
    st.global.u32 [%at], %x;
    ret;
}
"""


class Device:
    def __init__(self, path: str) -> None:
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.connect(path)
        self.replies = self.socket.makefile("rb")
        self.ids = itertools.count(1)
        self.description = self.call(pb.Request(ready=pb.Ready(version=1))).description

    def read(self, size: int) -> bytes:
        data = self.replies.read(size)
        if len(data) < size:
            raise ConnectionError("the server has gone")
        return data

    def call(self, request: pb.Request) -> pb.Completion:
        """Sends a request and waits for it. A client may also have many under way."""
        request.id = next(self.ids)
        message = request.SerializeToString()
        self.socket.sendall(struct.pack("<I", len(message)) + message)
        while True:
            reply = pb.Reply()
            reply.ParseFromString(self.read(int.from_bytes(self.read(4), "little")))
            stream = sys.stderr if reply.print.log else sys.stdout
            stream.buffer.write(reply.print.text)
            if reply.completion.HasField("error"):
                raise RuntimeError(reply.completion.error.message)
            if reply.completion.id == request.id:
                return reply.completion

    def run(self, command: pb.Command) -> pb.Completion:
        return self.call(pb.Request(submit=pb.Submit(command=command, wait=True)))


def main(path: str) -> None:
    gpu = Device(path)
    gpu.call(pb.Request(load=pb.Load(module=1, ptx=[PTX])))
    gpu.call(pb.Request(get_kernel=pb.GetKernel(kernel=1, module=1, name="square")))

    numbers = struct.pack("<8I", *range(8))
    size = len(numbers)
    address = gpu.call(pb.Request(allocate=pb.Allocate(size=size))).address
    gpu.call(pb.Request(write=pb.Write(address=address, data=numbers)))

    arguments = [struct.pack("<Q", address)]
    launch = pb.Launch(kernel=1, block=pb.Dim3(x=8), arguments=arguments)
    gpu.run(pb.Command(launch=launch))

    squares = gpu.call(pb.Request(read=pb.Read(address=address, size=size))).data
    print(gpu.description.gpu_name, *struct.unpack("<8I", squares))


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    main(sys.argv[1])
