/* Four 64-bit words at a time, for AVX2 and in portable C. u64x4.pxd says what each operation does. */
#pragma once
#include "vector.h"

#ifdef _MSC_VER
static inline void fb_add_words(uint64_t *p, const uint64_t *two) { p[0] += two[0]; p[1] += two[1]; }
#else
typedef uint64_t fb_two_words __attribute__((vector_size(16), aligned(8), may_alias));
static inline void fb_add_words(uint64_t *p, const uint64_t *two) { *(fb_two_words *)p += (fb_two_words){two[0], two[1]}; }
#endif

#ifdef __AVX2__
typedef __m256i fb_u64x4;
#define fb_u64x4_load(p) _mm256_loadu_si256((const __m256i *)(p))
#define fb_u64x4_store(p, a) _mm256_storeu_si256((__m256i *)(p), a)
#define fb_u64x4_fill(x) _mm256_set1_epi64x((long long)(x))
#define fb_u64x4_add _mm256_add_epi64
#define fb_u64x4_subtract _mm256_sub_epi64
#define fb_u64x4_both _mm256_and_si256
#define fb_u64x4_either _mm256_or_si256
#define fb_u64x4_shift_left _mm256_sllv_epi64
#define fb_u64x4_shift_right _mm256_srlv_epi64
#define fb_u64x4_as_doubles _mm256_castsi256_pd
static inline fb_u64x4 fb_u64x4_magnitude(fb_u64x4 a) {
    fb_u64x4 negative = _mm256_cmpgt_epi64(_mm256_setzero_si256(), a);
    return _mm256_sub_epi64(_mm256_xor_si256(a, negative), negative);
}
static inline void fb_u64x4_unzip(const uint64_t *p, const uint64_t *q, const uint64_t *r, const uint64_t *s,
                                  fb_u64x4 *firsts, fb_u64x4 *seconds) {
    fb_u64x4 even = _mm256_loadu2_m128i((const __m128i *)r, (const __m128i *)p);
    fb_u64x4 odd = _mm256_loadu2_m128i((const __m128i *)s, (const __m128i *)q);
    *firsts = _mm256_unpacklo_epi64(even, odd);
    *seconds = _mm256_unpackhi_epi64(even, odd);
}
static inline void fb_u64x4_zip(fb_u64x4 firsts, fb_u64x4 seconds, fb_u64x4 *low, fb_u64x4 *high) {
    fb_u64x4 even = _mm256_unpacklo_epi64(firsts, seconds), odd = _mm256_unpackhi_epi64(firsts, seconds);
    *low = _mm256_permute2x128_si256(even, odd, 0x20);
    *high = _mm256_permute2x128_si256(even, odd, 0x31);
}
#else
typedef struct { uint64_t at[4]; } fb_u64x4;
#define FB_WORDS(value) { fb_u64x4 out; for (int i = 0; i < 4; i++) out.at[i] = value; return out; }
static inline fb_u64x4 fb_u64x4_load(const uint64_t *p) FB_WORDS(p[i])
static inline void fb_u64x4_store(uint64_t *p, fb_u64x4 a) { for (int i = 0; i < 4; i++) p[i] = a.at[i]; }
static inline fb_u64x4 fb_u64x4_fill(uint64_t x) FB_WORDS(x)
static inline fb_u64x4 fb_u64x4_add(fb_u64x4 a, fb_u64x4 b) FB_WORDS(a.at[i] + b.at[i])
static inline fb_u64x4 fb_u64x4_subtract(fb_u64x4 a, fb_u64x4 b) FB_WORDS(a.at[i] - b.at[i])
static inline fb_u64x4 fb_u64x4_both(fb_u64x4 a, fb_u64x4 b) FB_WORDS(a.at[i] & b.at[i])
static inline fb_u64x4 fb_u64x4_either(fb_u64x4 a, fb_u64x4 b) FB_WORDS(a.at[i] | b.at[i])
static inline fb_u64x4 fb_u64x4_shift_left(fb_u64x4 a, fb_u64x4 b) FB_WORDS(a.at[i] << b.at[i])
static inline fb_u64x4 fb_u64x4_shift_right(fb_u64x4 a, fb_u64x4 b) FB_WORDS(a.at[i] >> b.at[i])
static inline fb_u64x4 fb_u64x4_magnitude(fb_u64x4 a) FB_WORDS(a.at[i] >> 63 ? 0 - a.at[i] : a.at[i])
static inline fb_f64x4 fb_u64x4_as_doubles(fb_u64x4 a) FB_EACH(fb_from_bits(a.at[i]))
static inline void fb_u64x4_unzip(const uint64_t *p, const uint64_t *q, const uint64_t *r, const uint64_t *s,
                                  fb_u64x4 *firsts, fb_u64x4 *seconds) {
    fb_u64x4 a = {{p[0], q[0], r[0], s[0]}}, b = {{p[1], q[1], r[1], s[1]}};
    *firsts = a;
    *seconds = b;
}
static inline void fb_u64x4_zip(fb_u64x4 firsts, fb_u64x4 seconds, fb_u64x4 *low, fb_u64x4 *high) {
    fb_u64x4 a = {{firsts.at[0], seconds.at[0], firsts.at[1], seconds.at[1]}};
    fb_u64x4 b = {{firsts.at[2], seconds.at[2], firsts.at[3], seconds.at[3]}};
    *low = a;
    *high = b;
}
#endif
