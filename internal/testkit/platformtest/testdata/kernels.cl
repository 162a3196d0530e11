// scramble mixes each word for some rounds. Many rounds keep the device busy.
kernel void scramble(global uint* words, uint rounds) {
	uint x = words[get_global_id(0)];
	for (uint i = 0; i < rounds; i++) {
		x = x * 1664525u + 1013904223u;
		x ^= x >> 15;
	}
	words[get_global_id(0)] = x;
}

// mark writes each work-item's coordinates, a byte for each, at its place in a cube of side 8.
kernel void mark(global uint* cube) {
	uint x = get_global_id(0), y = get_global_id(1), z = get_global_id(2);
	cube[(z * 8 + y) * 8 + x] = (z * 256 + y) * 256 + x;
}

// divide is for a zero divisor, which must not end the process.
kernel void divide(global int* words, int divisor) {
	words[get_global_id(0)] /= divisor;
}
