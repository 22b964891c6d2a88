// The host's side of OpenCL.
#include <atomic>

#include "opencl.h"

using Ints = std::vector<int>;

CASE(only_platform) {
  cl_uint count;
  OK(clGetPlatformIDs(0, nullptr, &count));
  EQUAL(count, 1);
  Session s;
  char name[16];
  OK(clGetPlatformInfo(ASK(cl_platform_id, clGetDeviceInfo, s.device, CL_DEVICE_PLATFORM), CL_PLATFORM_NAME, sizeof name, name, nullptr));
  CHECK(!strcmp(name, "Heddle"));
  EQUAL(clGetDeviceInfo(s.device, CL_DEVICE_VERSION, 2, name, nullptr), CL_INVALID_VALUE);
}

CASE(bad_input) {
  Session s, other;
  cl_mem stale = s.zeros(4), foreign = other.zeros(4), memory = s.zeros(4);
  OK(clReleaseMemObject(stale));
  int word;
  EQUAL(clReleaseMemObject(stale), CL_INVALID_MEM_OBJECT);
  EQUAL(clRetainKernel((cl_kernel)memory), CL_INVALID_KERNEL);
  EQUAL(clEnqueueReadBuffer(s.queue, foreign, CL_TRUE, 0, 4, &word, UNORDERED), CL_INVALID_CONTEXT);
  EQUAL(clEnqueueReadBuffer(s.queue, memory, CL_TRUE, -2, 4, &word, UNORDERED), CL_INVALID_VALUE);
  EQUAL(clEnqueueReadBuffer(s.queue, memory, CL_TRUE, 0, 4, &word, 1, (cl_event *)&memory, nullptr), CL_INVALID_EVENT_WAIT_LIST);
  EQUAL(clEnqueueCopyBuffer(s.queue, memory, memory, 0, 4, 8, UNORDERED), CL_MEM_COPY_OVERLAP);
  GIVES(CL_INVALID_BUFFER_SIZE, clCreateBuffer, s.context, 0, 0, nullptr);
  GIVES(CL_INVALID_HOST_PTR, clCreateBuffer, s.context, CL_MEM_USE_HOST_PTR, 4, nullptr);
  cl_kernel k = s.kernel(s.build("kernel void k(global int *p) {}", ""), "k");
  EQUAL(s.run(k, {4}), CL_INVALID_KERNEL_ARGS);
  EQUAL(clSetKernelArg(k, 0, 4, &memory), CL_INVALID_ARG_SIZE);
  OK(clSetKernelArg(k, 0, sizeof memory, &memory));
  EQUAL(s.run(k, {4}, {3}), CL_INVALID_WORK_GROUP_SIZE);
  EQUAL(s.run(k, {1, 1, 1, 1}), CL_INVALID_WORK_DIMENSION);
}

CASE(codes_of_the_specification) {
  Session s;
  cl_mem memory = s.zeros(4);
  OK(clEnqueueCopyBuffer(s.queue, memory, memory, 0, 0, 0, UNORDERED));
  void *mapped = MAKE(clEnqueueMapBuffer, s.queue, memory, CL_TRUE, CL_MAP_WRITE, 0, 8, UNORDERED);
  MAKE(clEnqueueMapBuffer, s.queue, memory, CL_TRUE, CL_MAP_WRITE, 8, 8, UNORDERED);
  GIVES(CL_INVALID_OPERATION, clEnqueueMapBuffer, s.queue, memory, CL_TRUE, CL_MAP_WRITE, 4, 4, UNORDERED);
  OK(clEnqueueUnmapMemObject(s.queue, memory, mapped, UNORDERED));
  MAKE(clEnqueueMapBuffer, s.queue, memory, CL_TRUE, CL_MAP_WRITE, 4, 4, UNORDERED);
  GIVES(CL_INVALID_BUFFER_SIZE, clCreateBuffer, s.context, CL_MEM_COPY_HOST_PTR, 8, clSVMAlloc(s.context, 0, 4, 0));

  cl_image_format format = {CL_R, CL_FLOAT};
  cl_image_desc empty = {CL_MEM_OBJECT_IMAGE2D, 1, 0}, flat = {CL_MEM_OBJECT_IMAGE2D, 1, 1};
  GIVES(CL_INVALID_IMAGE_SIZE, clCreateImage, s.context, 0, &format, &empty, nullptr);
  size_t start[] = {0, 0, 0}, all[] = {1, 1, 1};
  int word;
  EQUAL(clEnqueueReadImage(s.queue, MAKE(clCreateImage, s.context, 0, &format, &flat, nullptr), CL_TRUE, start, all, 4, 4, &word, UNORDERED), CL_INVALID_VALUE);

  cl_program object = s.source("kernel void k(global int *p) {}");
  OK(clCompileProgram(object, 0, nullptr, "", 0, nullptr, nullptr, nullptr, nullptr));
  EQUAL(clGetProgramInfo(object, CL_PROGRAM_SCOPE_GLOBAL_CTORS_PRESENT, sizeof word, &word, nullptr), CL_INVALID_PROGRAM_EXECUTABLE);
  cl_program linked = MAKE(clLinkProgram, s.context, 0, nullptr, "", 1, &object, nullptr, nullptr);
  EQUAL(clBuildProgram(linked, 0, nullptr, "", nullptr, nullptr), CL_INVALID_OPERATION);
  cl_kernel k = s.kernel(linked, "k");
  OK(clSetKernelArgSVMPointer(k, 0, &word));
  EQUAL(s.run(k, {1}), CL_INVALID_OPERATION);
}

// Each launch has the arguments and the range of its own call, however late it runs.
CASE(repeated_launches) {
  Session s;
  cl_mem out = s.zeros(5);
  cl_event gate = MAKE(clCreateUserEvent, s.context);
  OK(clEnqueueBarrierWithWaitList(s.queue, 1, &gate, nullptr));
  cl_kernel k = s.kernel(s.build("kernel void k(global int *out, int i, local char *a, local char *b) {\n"
                                 "  out[i] = (b - a) * 10 + get_global_offset(0); }"), "k", out);
  struct { size_t room, offset; } calls[] = {{128, 1}, {128, 1}, {128, 2}, {256, 2}, {128, 1}};
  for (int i = 0; i < 5; i++) {
    OK(clSetKernelArg(k, 1, sizeof i, &i));
    OK(clSetKernelArg(k, 2, calls[i].room, nullptr));
    OK(clSetKernelArg(k, 3, 128, nullptr));
    OK(s.run(k, {1}, {}, {calls[i].offset}));
  }
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(s.read(out) == Ints{1281, 1281, 1282, 2562, 1281});
}

CASE(buffers) {
  Session s;
  cl_mem whole = s.zeros(64);
  cl_buffer_region region = {128, 64};
  cl_mem part = MAKE(clCreateSubBuffer, whole, 0, CL_BUFFER_CREATE_TYPE_REGION, &region);
  int seven = 7, square[] = {1, 2, 3, 4};
  size_t start[] = {0, 0, 0}, inside[] = {4, 1, 0}, size[] = {8, 2, 1};
  OK(clEnqueueFillBuffer(s.queue, part, &seven, 4, 0, 8, UNORDERED));
  OK(clEnqueueWriteBufferRect(s.queue, part, CL_FALSE, inside, start, size, 16, 0, 0, 0, square, UNORDERED));
  OK(clEnqueueCopyBufferRect(s.queue, part, whole, inside, start, size, 16, 0, 8, 0, UNORDERED));
  OK(clEnqueueCopyBuffer(s.queue, whole, whole, 128, 16, 4, UNORDERED));
  CHECK(s.read(part) == Ints{7, 7, 0, 0, 0, 1, 2, 0, 0, 3, 4, 0, 0, 0, 0, 0});
  Ints all = s.read(whole);
  CHECK(Ints(all.begin(), all.begin() + 6) == Ints{1, 2, 3, 4, 7, 0});
}

CASE(host_pointer_and_maps) {
  Session s;
  int own[] = {1, 2};
  cl_mem memory = MAKE(clCreateBuffer, s.context, CL_MEM_USE_HOST_PTR, sizeof own, own);
  OK(clEnqueueTask(s.queue, s.kernel(s.build("kernel void k(global int *p) { p[1] += 5; }"), "k", memory), UNORDERED));
  int *mapped = (int *)MAKE(clEnqueueMapBuffer, s.queue, memory, CL_TRUE, CL_MAP_READ | CL_MAP_WRITE, 4, 4, UNORDERED);
  CHECK(mapped == own + 1 && *mapped == 7);
  *mapped = 9;
  OK(clEnqueueUnmapMemObject(s.queue, memory, mapped, UNORDERED));
  CHECK(s.read(memory) == Ints{1, 9});
}

CASE(shared_virtual_memory) {
  Session s;
  struct Node { Node *next; int value; } *nodes = (Node *)clSVMAlloc(s.context, 0, 2 * sizeof(Node), 0);
  OK(clEnqueueSVMMap(s.queue, CL_TRUE, CL_MAP_WRITE, nodes, 2 * sizeof(Node), UNORDERED));
  nodes[0] = {nodes + 1, 1}, nodes[1] = {nullptr, 2};
  OK(clEnqueueSVMUnmap(s.queue, nodes, UNORDERED));
  cl_kernel k = s.kernel(s.build("struct N { global struct N *next; int value; };\n"
                                 "kernel void k(global struct N *n) { for (; n; n = n->next) n->value *= 3; }"), "k");
  OK(clSetKernelArgSVMPointer(k, 0, nodes));
  OK(s.run(k, {1}));
  int value;
  OK(clEnqueueSVMMemcpy(s.queue, CL_TRUE, &value, &nodes[1].value, 4, UNORDERED));
  EQUAL(value, 6);
  OK(clEnqueueSVMFree(s.queue, 1, (void **)&nodes, nullptr, nullptr, UNORDERED));
}

CASE(events_and_callbacks) {
  Session s;
  static std::atomic<int> calls;
  cl_event gate = MAKE(clCreateUserEvent, s.context), filled;
  cl_mem memory = s.zeros(1);
  OK(clEnqueueFillBuffer(s.queue, memory, "abcd", 4, 0, 4, 1, &gate, &filled));
  OK(clSetEventCallback(filled, CL_COMPLETE, [](cl_event e, cl_int status, void *) { calls += status == 0 && status_of(e) == 0; }, nullptr));
  OK(clSetMemObjectDestructorCallback(memory, [](cl_mem, void *) { calls++; }, nullptr));
  OK(clReleaseMemObject(memory));
  CHECK(status_of(filled) > CL_RUNNING && calls == 0);
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  OK(clWaitForEvents(1, &filled));
  while (calls < 2) usleep(100);
  CHECK(ASK(cl_ulong, clGetEventProfilingInfo, filled, CL_PROFILING_COMMAND_QUEUED) < ASK(cl_ulong, clGetEventProfilingInfo, filled, CL_PROFILING_COMMAND_END));
  gate = MAKE(clCreateUserEvent, s.context);
  OK(clEnqueueMarkerWithWaitList(s.queue, 1, &gate, nullptr)); // must not keep the process from ending
}

// Each kernel waits for the other, so they have to overlap.
CASE(out_of_order) {
  Session s;
  s.queue = MAKE(clCreateCommandQueue, s.context, s.device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE);
  cl_mem flags = s.zeros(2);
  cl_program program = s.build("kernel void k(global atomic_int *f, int me) { atomic_store(f + me, 1); while (!atomic_load(f + 1 - me)); }");
  OK(s.run(s.kernel(program, "k", flags, 0), {1}));
  OK(s.run(s.kernel(program, "k", flags, 1), {1}));
  OK(clEnqueueBarrierWithWaitList(s.queue, UNORDERED));
  CHECK(s.read(flags) == Ints{1, 1});
}

CASE(build_log) {
  Session s;
  cl_program program = s.source("kernel void k() {\n\n  oops;\n}");
  EQUAL(clBuildProgram(program, 0, nullptr, "-bogus", nullptr, nullptr), CL_INVALID_BUILD_OPTIONS);
  EQUAL(clBuildProgram(program, 0, nullptr, "", nullptr, nullptr), CL_BUILD_PROGRAM_FAILURE);
  CHECK(s.log(program).find("program.cl:3:3: error") == 0);
  GIVES(CL_INVALID_PROGRAM_EXECUTABLE, clCreateKernel, program, "k");
}

CASE(linking_and_binaries) {
  Session s;
  cl_program header = s.source("#define N 5"), parts[] = {
      s.source("#include \"a/n.h\"\nkernel void inner(global int *p) { p[get_global_id(0)] = N + M; }"),
      s.source("kernel void inner(global int *p); kernel void outer(global int *p) { inner(p); }")};
  const char *name = "a/n.h";
  for (cl_program part : parts) OK(clCompileProgram(part, 0, nullptr, "-D M=2", 1, &header, &name, nullptr, nullptr));
  CHECK(s.log(GIVES(CL_LINK_PROGRAM_FAILURE, clLinkProgram, s.context, 0, nullptr, "", 1, parts + 1, nullptr, nullptr)).find("inner") != std::string::npos);
  parts[0] = MAKE(clLinkProgram, s.context, 0, nullptr, "-create-library", 1, parts, nullptr, nullptr);
  cl_program linked = MAKE(clLinkProgram, s.context, 0, nullptr, "", 2, parts, nullptr, nullptr);
  size_t size = ASK(size_t, clGetProgramInfo, linked, CL_PROGRAM_BINARY_SIZES);
  std::vector<unsigned char> binary(size);
  const unsigned char *bytes = binary.data();
  OK(clGetProgramInfo(linked, CL_PROGRAM_BINARIES, sizeof bytes, &bytes, nullptr));
  cl_program loaded = MAKE(clCreateProgramWithBinary, s.context, 1, &s.device, &size, &bytes, nullptr);
  OK(clBuildProgram(loaded, 0, nullptr, "", nullptr, nullptr));
  cl_mem out = s.zeros(2);
  cl_kernel k = s.kernel(loaded, "outer", out);
  EQUAL(ASK(cl_uint, clGetKernelArgInfo, k, 0, CL_KERNEL_ARG_ADDRESS_QUALIFIER), CL_KERNEL_ARG_ADDRESS_GLOBAL);
  OK(s.run(k, {2}));
  CHECK(s.read(out) == Ints{7, 7});
  binary[size / 2]++;
  GIVES(CL_INVALID_BINARY, clCreateProgramWithBinary, s.context, 1, &s.device, &size, &bytes, nullptr);
}

CASE(program_scope_variables) {
  Session s;
  cl_program program = s.build("global int3 v = (int3)(1, 2, 3); kernel void k(global int *out) { v *= 2; *out = v.z; }");
  EQUAL(ASK(size_t, clGetProgramBuildInfo, program, s.device, CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE), 16);
  cl_mem out = s.zeros(1);
  for (int i = 0; i < 2; i++) OK(s.run(s.kernel(program, "k", out), {1}));
  EQUAL(s.read(out)[0], 12);
}

CASE(arguments) {
  Session s;
  struct { char c; cl_long l; } pair = {2, 3};
  cl_mem out = s.zeros(1);
  cl_kernel k = s.kernel(s.build("typedef struct { char c; long l; } P;\n"
                                 "kernel void k(global int *out, constant int *c, char a, P p, short3 v, local char *x, local long *y) {\n"
                                 "  local int own; own = 6; *x = 7; *y = 8; barrier(CLK_LOCAL_MEM_FENCE);\n"
                                 "  *out = *c + a + p.c * 10 + p.l * 100 + v.z * 1000 + own * *x * *y * 10000; }"),
                         "k", out, s.buffer(Ints{2}), (char)-1, pair, cl_short3{{0, 0, 4}});
  OK(clSetKernelArg(k, 5, 1, nullptr));
  OK(clSetKernelArg(k, 6, 8, nullptr));
  OK(s.run(MAKE(clCloneKernel, k), {1}));
  EQUAL(s.read(out)[0], 3364321);
}

CASE(local_pointers_are_not_null) {
  Session s;
  cl_mem out = s.zeros(1);
  cl_program program = s.build("kernel void argument(global int *out, local int *p) { if (p) *out += 1; }\n"
                               "kernel void variable(global int *out) { local int own; local int *volatile p = &own; if (p) *out += 2; }");
  cl_kernel k = s.kernel(program, "argument", out);
  OK(clSetKernelArg(k, 1, 4, nullptr));
  OK(s.run(k, {1}));
  OK(s.run(s.kernel(program, "variable", out), {1}));
  EQUAL(s.read(out)[0], 3);
}

CASE(halves_are_not_flushed_with_floats) {
  Session s;
  cl_mem bits = s.buffer(Ints{64});
  const char* source = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable\nkernel void k(global half *x) { x[0] += x[0]; }";
  OK(s.run(s.kernel(s.build(source, "-cl-denorms-are-zero"), "k", bits), {1}));
  EQUAL(s.read(bits)[0], 128);
}

CASE(images) {
  Session s;
  cl_image_format single = {CL_R, CL_FLOAT}, bytes = {CL_BGRA, CL_UNORM_INT8};
  cl_image_desc flat = {CL_MEM_OBJECT_IMAGE2D, 2, 2}, layers = {CL_MEM_OBJECT_IMAGE1D_ARRAY, 3, 0, 0, 2};
  float texels[] = {0, 4, 8, 12}, red[] = {1, 0, 0, 0};
  cl_mem in = MAKE(clCreateImage, s.context, CL_MEM_COPY_HOST_PTR, &single, &flat, texels);
  cl_mem written = MAKE(clCreateImage, s.context, 0, &bytes, &layers, nullptr), out = s.zeros(6);
  size_t start[] = {0, 0, 0}, all[] = {3, 2, 1};
  OK(clEnqueueFillImage(s.queue, written, red, start, all, UNORDERED));
  OK(s.run(s.kernel(s.build(R"(kernel void k(image2d_t in, write_only image1d_array_t to, sampler_t linear, global float *out) {
      const sampler_t border = CLK_ADDRESS_CLAMP | CLK_FILTER_NEAREST, wrap = CLK_NORMALIZED_COORDS_TRUE | CLK_ADDRESS_REPEAT | CLK_FILTER_NEAREST;
      out[0] = read_imagef(in, linear, (float2)(1, 1)).x;
      out[1] = read_imagef(in, (int2)(0, 1)).x;
      vstore2(read_imagef(in, border, (int2)(-1, 0)).xw, 1, out);
      out[4] = read_imagef(in, wrap, (float2)(1.75f, 0)).x;
      out[5] = get_image_width(in) * 10 + get_image_array_size(to) + (get_image_channel_order(in) != CLK_R);
      write_imagef(to, (int2)(2, 1), (float4)(0, 0, 1, 1));
    })"), "k", in, written, MAKE(clCreateSampler, s.context, CL_FALSE, CL_ADDRESS_CLAMP_TO_EDGE, CL_FILTER_LINEAR), out), {1}));
  std::vector<float> got = s.read<float>(out), want = {6, 8, 0, 1, 4, 22};
  for (int i = 0; i < 6; i++) EQUAL(got[i] * 256 + i, want[i] * 256 + i);
  unsigned pixels[6];
  OK(clEnqueueReadImage(s.queue, written, CL_TRUE, start, all, 0, 0, pixels, UNORDERED));
  CHECK(pixels[4] == 0x00ff0000 && pixels[5] == 0xff0000ff);
}

// The cases from here on have something to say, which the Go test checks.

CASE(says_fault) {
  Session s, other;
  cl_mem memory = s.zeros(1);
  cl_program program = s.build("kernel void k(global int *p, long i) {\n  p[i] = 5; }");
  cl_event gate = MAKE(clCreateUserEvent, s.context), faulted, dependant;
  OK(clEnqueueTask(s.queue, s.kernel(program, "k", memory, 1L << 40), 1, &gate, &faulted));
  OK(clEnqueueMarkerWithWaitList(MAKE(clCreateCommandQueue, s.context, s.device, 0), 1, &faulted, &dependant));
  OK(clSetUserEventStatus(gate, CL_COMPLETE));
  EQUAL(clWaitForEvents(1, &dependant), CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
  EQUAL(other.read(other.zeros(1))[0], 0);
  EQUAL(status_of(faulted), CL_OUT_OF_RESOURCES);
  OK(s.run(s.kernel(program, "k", memory, 0L), {1}));
  EQUAL(s.read(memory)[0], 5);
}

CASE(says_errors_to_the_context) {
  Session s;
  std::vector<std::string> told;
  auto tell = [](const char *text, const void *, size_t, void *list) { ((decltype(told) *)list)->push_back(text); };
  s.context = MAKE(clCreateContext, nullptr, 1, &s.device, tell, &told);
  s.queue = MAKE(clCreateCommandQueue, s.context, s.device, 0);
  cl_kernel k = s.kernel(s.build("kernel void k(global int *p, long i, local int *l) {\n  p[i] = 5; }"), "k", s.zeros(1), 1L << 40);
  OK(clSetKernelArg(k, 2, 1 << 20, nullptr));
  EQUAL(s.run(k, {1}), CL_OUT_OF_RESOURCES);
  CHECK(told.size() == 1 && told[0].find("local memory") != std::string::npos);
  OK(clSetKernelArg(k, 2, 4, nullptr));
  for (size_t faults = 1; faults <= 2; faults++) {
    cl_event faulted;
    OK(s.run(k, {1}, {}, {}, &faulted));
    EQUAL(clFinish(s.queue), CL_OUT_OF_RESOURCES);
    EQUAL(status_of(faulted), CL_OUT_OF_RESOURCES);
    CHECK(told.size() == 1 + faults && told.back().find("program.cl:2") != std::string::npos);
  }
}

CASE(says_printf) {
  Session s;
  OK(s.run(s.kernel(s.build(R"(__attribute__((noinline)) void say(ulong16 v) { printf("%v16lx\n", v); }
    kernel void k() { printf("%.2f %s %ld %c|%5.1v2hlf|%v3hhd%%\n", 1.5f, "a,b", -1L << 40, 'x', (float2)(1, 2), (char3)(-1, 0, 1)); say(10); })"), "k"), {1}));
  OK(clFinish(s.queue));
}
