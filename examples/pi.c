// Integrates 4 / (1 + x²) from 0 to 1 on every OpenCL GPU, with a reduction in local memory.
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { GROUPS = 64, GROUP_SIZE = 128, MOST_PLATFORMS = 16 };

static const char *source =
    "kernel void integrate(global float *sums, local float *part) {\n"
    "  size_t me = get_local_id(0);\n"
    "  float step = 1.0f / get_global_size(0), x = (get_global_id(0) + 0.5f) * step;\n"
    "  part[me] = 4 * step / (1 + x * x);\n"
    "  for (size_t gap = get_local_size(0) / 2; gap > 0; gap /= 2) {\n"
    "    barrier(CLK_LOCAL_MEM_FENCE);\n"
    "    if (me < gap) part[me] += part[me + gap];\n"
    "  }\n"
    "  if (me == 0) sums[get_group_id(0)] = part[0];\n"
    "}\n";

static void check(cl_int status, const char *doing) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "pi: error %d while %s\n", status, doing);
  exit(1);
}

static double integrate(cl_device_id device) {
  float sums[GROUPS];
  cl_int status;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "making a context");
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, &status);
  check(status, "making a queue");
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 1, &device, NULL, NULL, NULL), "building the kernel");
  cl_kernel kernel = clCreateKernel(program, "integrate", NULL);
  cl_mem buffer = clCreateBuffer(context, CL_MEM_WRITE_ONLY, sizeof sums, NULL, &status);
  check(status, "allocating");

  size_t items = GROUPS * GROUP_SIZE, group = GROUP_SIZE;
  clSetKernelArg(kernel, 0, sizeof buffer, &buffer);
  clSetKernelArg(kernel, 1, GROUP_SIZE * sizeof(float), NULL);
  check(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &group, 0, NULL, NULL), "launching");
  check(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0, sizeof sums, sums, 0, NULL, NULL), "reading the sums");

  clReleaseMemObject(buffer);
  clReleaseKernel(kernel);
  clReleaseProgram(program);
  clReleaseCommandQueue(queue);
  clReleaseContext(context);
  double total = 0;
  for (int i = 0; i < GROUPS; i++) total += sums[i];
  return total;
}

int main(void) {
  cl_platform_id platforms[MOST_PLATFORMS];
  cl_uint count, ran = 0;
  check(clGetPlatformIDs(MOST_PLATFORMS, platforms, &count), "looking for a platform");
  for (cl_uint i = 0; i < count && i < MOST_PLATFORMS; i++) {
    cl_device_id device;
    char name[256];
    if (clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_GPU, 1, &device, NULL) != CL_SUCCESS) continue;
    check(clGetPlatformInfo(platforms[i], CL_PLATFORM_NAME, sizeof name, name, NULL), "naming the platform");
    printf("%s: pi is %.5f\n", name, integrate(device));
    ran++;
  }
  check(ran ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "looking for a GPU");
}
