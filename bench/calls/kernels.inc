KERNEL tick(GLOBAL int* count) { count[GX] += 1; }
