kernel void leaky_relu(global float *y, long y_offset, global const float *x, long x_offset, long n, float slope) {
	long i = get_global_id(0);
	if (i < n) {
		float v = x[x_offset + i];
		y[y_offset + i] = v < 0 ? v * slope : v;
	}
}
