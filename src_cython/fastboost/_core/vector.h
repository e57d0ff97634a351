/* The few operations that compilers do not reliably find in plain loops. */
#pragma once
#include <stdint.h>
#include <string.h>

static inline uint64_t fb_bits(double x) { uint64_t u; memcpy(&u, &x, 8); return u; }
static inline double fb_from_bits(uint64_t u) { double x; memcpy(&x, &u, 8); return x; }

#ifdef _MSC_VER
#include <intrin.h>
#define fb_prefetch(p) ((void)(p))
static inline int fb_lowest_bit(uint64_t u) { unsigned long i; _BitScanForward64(&i, u); return (int)i; }
static inline int fb_highest_bit(uint64_t u) { unsigned long i; _BitScanReverse64(&i, u); return (int)i; }
typedef struct { double a, b; } fb_pair;
static inline fb_pair fb_load_pair(const double *p) { fb_pair v = {p[0], p[1]}; return v; }
static inline void fb_add_pair(double *p, fb_pair v) { p[0] += v.a; p[1] += v.b; }
#else
#define fb_prefetch(p) __builtin_prefetch(p)
#define fb_lowest_bit(u) __builtin_ctzll(u)
#define fb_highest_bit(u) (63 - __builtin_clzll(u))
typedef double fb_pair __attribute__((vector_size(16), aligned(8)));
static inline fb_pair fb_load_pair(const double *p) { return *(const fb_pair *)p; }
static inline void fb_add_pair(double *p, fb_pair v) { *(fb_pair *)p += v; }
#endif
