/* The few vector operations that compilers do not reliably find in plain loops, for AVX2 and in portable C.
   vector.pxd and f64x4.pxd say what each one does. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

static inline uint64_t fb_bits(double x) { uint64_t u; memcpy(&u, &x, 8); return u; }
static inline double fb_from_bits(uint64_t u) { double x; memcpy(&x, &u, 8); return x; }

#ifdef _MSC_VER
#include <intrin.h>
#define fb_prefetch(p) ((void)(p))
#define fb_opaque(x) (x)
static inline int fb_lowest_bit(uint64_t u) { unsigned long i; _BitScanForward64(&i, u); return (int)i; }
static inline int fb_count_bits(uint64_t u) { int n = 0; for (; u; u &= u - 1) n++; return n; }
static inline int fb_highest_bit(uint64_t u) { unsigned long i; _BitScanReverse64(&i, u); return (int)i; }
static inline void fb_add_pair(double *p, double a, double b) { p[0] += a; p[1] += b; }
#else
#define fb_prefetch(p) __builtin_prefetch(p)
static inline intptr_t fb_opaque(intptr_t x) { __asm__("" : "+r"(x)); return x; }
#define fb_lowest_bit(u) __builtin_ctzll(u)
#define fb_count_bits(u) __builtin_popcountll(u)
#define fb_highest_bit(u) (63 - __builtin_clzll(u))
typedef double fb_pair __attribute__((vector_size(16), aligned(8)));
static inline void fb_add_pair(double *p, double a, double b) { *(fb_pair *)p += (fb_pair){a, b}; }
#endif

#ifdef __AVX2__
#include <immintrin.h>
typedef __m256d fb_f64x4;
#define fb_f64x4_load _mm256_loadu_pd
#define fb_f64x4_store _mm256_storeu_pd
#define fb_f64x4_fill _mm256_set1_pd
#define fb_f64x4_of _mm256_setr_pd
#define fb_f64x4_add _mm256_add_pd
#define fb_f64x4_subtract _mm256_sub_pd
#define fb_f64x4_multiply _mm256_mul_pd
#define fb_f64x4_divide _mm256_div_pd
#define fb_f64x4_larger _mm256_max_pd
#define fb_f64x4_magnitude(a) _mm256_andnot_pd(_mm256_set1_pd(-0.0), a)
#define fb_f64x4_where(sign, negative, positive) _mm256_blendv_pd(positive, negative, sign)
static inline fb_f64x4 fb_f64x4_signs(const int8_t *p) {
    int32_t four; memcpy(&four, p, 4);
    return _mm256_castsi256_pd(_mm256_cvtepi8_epi64(_mm_cvtsi32_si128(four)));
}
static inline void fb_f64x4_unzip(const double *p, const double *q, const double *r, const double *s, fb_f64x4 *firsts,
                                  fb_f64x4 *seconds) {
    fb_f64x4 even = _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(p)), _mm_loadu_pd(r), 1);
    fb_f64x4 odd = _mm256_insertf128_pd(_mm256_castpd128_pd256(_mm_loadu_pd(q)), _mm_loadu_pd(s), 1);
    *firsts = _mm256_unpacklo_pd(even, odd);
    *seconds = _mm256_unpackhi_pd(even, odd);
}
static inline void fb_choose_bytes(const int8_t *bins, int8_t shift, int8_t limit, const int8_t *left,
                                   const int8_t *right, int8_t *out) {
    __m256i shifted = _mm256_add_epi8(_mm256_loadu_si256((const __m256i *)bins), _mm256_set1_epi8(shift));
    _mm256_storeu_si256((__m256i *)out, _mm256_blendv_epi8(_mm256_loadu_si256((const __m256i *)left),
        _mm256_loadu_si256((const __m256i *)right), _mm256_cmpgt_epi8(shifted, _mm256_set1_epi8(limit))));
}
static inline uint64_t fb_sign_bits(const int8_t *p) {
    return (uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)p))
        | (uint64_t)(uint32_t)_mm256_movemask_epi8(_mm256_loadu_si256((const __m256i *)(p + 32))) << 32;
}
#else
typedef struct { double at[4]; } fb_f64x4;
#define FB_EACH(value) { fb_f64x4 out; for (int i = 0; i < 4; i++) out.at[i] = value; return out; }
static inline fb_f64x4 fb_f64x4_load(const double *p) FB_EACH(p[i])
static inline void fb_f64x4_store(double *p, fb_f64x4 a) { for (int i = 0; i < 4; i++) p[i] = a.at[i]; }
static inline fb_f64x4 fb_f64x4_fill(double x) FB_EACH(x)
static inline fb_f64x4 fb_f64x4_of(double a, double b, double c, double d) { fb_f64x4 out = {{a, b, c, d}}; return out; }
static inline fb_f64x4 fb_f64x4_add(fb_f64x4 a, fb_f64x4 b) FB_EACH(a.at[i] + b.at[i])
static inline fb_f64x4 fb_f64x4_subtract(fb_f64x4 a, fb_f64x4 b) FB_EACH(a.at[i] - b.at[i])
static inline fb_f64x4 fb_f64x4_multiply(fb_f64x4 a, fb_f64x4 b) FB_EACH(a.at[i] * b.at[i])
static inline fb_f64x4 fb_f64x4_divide(fb_f64x4 a, fb_f64x4 b) FB_EACH(a.at[i] / b.at[i])
static inline fb_f64x4 fb_f64x4_larger(fb_f64x4 a, fb_f64x4 b) FB_EACH(a.at[i] > b.at[i] ? a.at[i] : b.at[i])
static inline fb_f64x4 fb_f64x4_magnitude(fb_f64x4 a) FB_EACH(fabs(a.at[i]))
static inline fb_f64x4 fb_f64x4_where(fb_f64x4 sign, fb_f64x4 negative, fb_f64x4 positive) FB_EACH(fb_from_bits(
    fb_bits(positive.at[i]) ^ ((fb_bits(positive.at[i]) ^ fb_bits(negative.at[i])) & -(fb_bits(sign.at[i]) >> 63))))
static inline fb_f64x4 fb_f64x4_signs(const int8_t *p) FB_EACH(fb_from_bits((uint64_t)(int64_t)p[i]))
static inline void fb_f64x4_unzip(const double *p, const double *q, const double *r, const double *s, fb_f64x4 *firsts,
                                  fb_f64x4 *seconds) {
    *firsts = fb_f64x4_of(p[0], q[0], r[0], s[0]);
    *seconds = fb_f64x4_of(p[1], q[1], r[1], s[1]);
}
static inline void fb_choose_bytes(const int8_t *bins, int8_t shift, int8_t limit, const int8_t *left,
                                   const int8_t *right, int8_t *out) {
    int8_t chosen[32];
    for (int i = 0; i < 32; i++) chosen[i] = left[i] ^ ((left[i] ^ right[i]) & -((int8_t)(bins[i] + shift) > limit));
    memcpy(out, chosen, 32);
}
static inline uint64_t fb_sign_bits(const int8_t *p) {
    uint64_t signs = 0, eight;
    for (int i = 0; i < 8; i++) {
        memcpy(&eight, p + 8 * i, 8);
        /* The multiplier has every seventh bit set, so the product gathers the eight sign bits in its top byte. */
        signs |= ((eight & 0x8080808080808080u) * 0x0002040810204081u >> 56) << 8 * i;
    }
    return signs;
}
#endif
