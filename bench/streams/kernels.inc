KERNEL ramp(GLOBAL float* out, int period) { out[GX] = GX % period; }

KERNEL fill(GLOBAL float* out, float value) { out[GX] = value; }

KERNEL copy(GLOBAL const float* x, GLOBAL float* out) { out[GX] = x[GX]; }

KERNEL triad(GLOBAL const float* x, GLOBAL const float* y, GLOBAL float* out, float a) { out[GX] = a * x[GX] + y[GX]; }

KERNEL update(GLOBAL const float* x, GLOBAL float* y, float a) { y[GX] += a * x[GX]; }
