// Several kinds of ordinary work, each of which returns a checksum.
#include <wasm_simd128.h>
#define EXPORT(name) __attribute__((export_name(#name))) name

static unsigned char bytes[8192];

static void fill(unsigned seed) {
	for (unsigned i = 0; i < sizeof bytes; i++) bytes[i] = (seed = seed * 1664525 + 1013904223) >> 24;
}

static unsigned hash(void) {
	unsigned sum = 0;
	for (unsigned i = 0; i < sizeof bytes; i++) sum = sum * 31 + bytes[i];
	return sum;
}

unsigned EXPORT(bulk)(unsigned seed) {
	fill(seed);
	for (unsigned i = 0; i < 50; i++) {
		__builtin_memmove(bytes + bytes[i], bytes + 300, bytes[i + 1] * 16);
		__builtin_memset(bytes + bytes[i + 2] * 8, i, bytes[i + 3]);
		__builtin_memcpy(bytes + 7000, bytes + bytes[i], 200);
	}
	return hash();
}

unsigned EXPORT(simd)(unsigned seed) {
	fill(seed);
	v128_t sum = wasm_i32x4_const(3, 11, 64, 16); // these bytes look like loop, end and call
	for (unsigned char *at = bytes; at < bytes + sizeof bytes; at += 16) {
		v128_t v = wasm_v128_load(at);
		v = wasm_i8x16_shuffle(v, sum, 3, 11, 16, 2, 4, 5, 12, 13, 14, 15, 17, 31, 0, 1, 30, 29);
		v = wasm_v128_load8_lane(at + 1, v, 11);
		v = wasm_i16x8_replace_lane(v, 3, wasm_u8x16_extract_lane(sum, 2));
		sum = wasm_i32x4_add(wasm_i32x4_dot_i16x8(v, wasm_v128_load32_splat(at)), wasm_v128_load64_zero(at));
		sum = wasm_v128_xor(sum, wasm_i32x4_trunc_sat_f32x4(wasm_f32x4_sqrt(wasm_f32x4_convert_u32x4(v))));
		wasm_v128_store16_lane(at, sum, 3);
	}
	return hash() + (int)((float)wasm_i32x4_extract_lane(sum, 3) / 3);
}

static unsigned fibonacci(unsigned n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }
static unsigned square(unsigned n) { return n * n; }
static unsigned (*volatile functions[])(unsigned) = {fibonacci, square};

unsigned EXPORT(calls)(unsigned seed) { return functions[0](20 + seed % 2) + functions[1](seed); }

unsigned EXPORT(machine)(unsigned seed) {
	fill(seed);
	for (unsigned i = 0; i < sizeof bytes; i++) {
		switch (bytes[i] % 6) {
		case 0: seed += i; break;
		case 1: seed ^= seed >> 3;
		case 2: seed *= 5; break;
		case 3: i += 2; continue;
		case 4: seed += (signed char)seed; break;
		}
	}
	return seed;
}
