/* Eight 32-bit integers or floats at a time, for AVX2 and in portable C. i32x8.pxd says what each operation does. */
#pragma once
#include <math.h>
#include <stdint.h>
#include <string.h>

#ifdef __AVX2__
#include <immintrin.h>
typedef __m256i fb_ints;
typedef __m256 fb_floats;
#define fb_ints_load(p) _mm256_loadu_si256((const __m256i *)(p))
#define fb_ints_store(p, a) _mm256_storeu_si256((__m256i *)(p), a)
#define fb_ints_fill _mm256_set1_epi32
#define fb_ints_add _mm256_add_epi32
#define fb_ints_subtract _mm256_sub_epi32
#define fb_ints_multiply _mm256_mullo_epi32
#define fb_ints_greater _mm256_cmpgt_epi32
#define fb_ints_both _mm256_and_si256
#define fb_ints_unless _mm256_andnot_si256
#define fb_ints_shift _mm256_sllv_epi32
#define fb_ints_pick _mm256_permutevar8x32_epi32
#define fb_ints_signs(a) _mm256_movemask_ps(_mm256_castsi256_ps(a))
#define fb_ints_to_floats _mm256_cvtepi32_ps
#define fb_floats_load _mm256_loadu_ps
#define fb_floats_store _mm256_storeu_ps
#define fb_floats_magnitude(a) _mm256_andnot_ps(_mm256_set1_ps(-0.0f), a)
#define fb_floats_fill _mm256_set1_ps
#define fb_floats_add _mm256_add_ps
#define fb_floats_multiply _mm256_mul_ps
#define fb_floats_less(a, b) _mm256_castps_si256(_mm256_cmp_ps(a, b, _CMP_LT_OQ))
/* AVX2 shifts each half apart. So sum within the halves, then add the low half's last lane to all of the high half. */
static inline fb_ints fb_ints_running(fb_ints a) {
    a = _mm256_add_epi32(a, _mm256_slli_si256(a, 4));
    a = _mm256_add_epi32(a, _mm256_slli_si256(a, 8));
    return _mm256_add_epi32(a, _mm256_shuffle_epi32(_mm256_permute2x128_si256(a, a, 8), 255));
}
#else
typedef struct { uint32_t at[8]; } fb_ints;
typedef struct { float at[8]; } fb_floats;
#define FB_LANES(type, value) { type out; for (int i = 0; i < 8; i++) out.at[i] = value; return out; }
static inline fb_ints fb_ints_load(const uint32_t *p) FB_LANES(fb_ints, p[i])
static inline void fb_ints_store(uint32_t *p, fb_ints a) { for (int i = 0; i < 8; i++) p[i] = a.at[i]; }
static inline fb_ints fb_ints_fill(int32_t x) FB_LANES(fb_ints, (uint32_t)x)
static inline fb_ints fb_ints_add(fb_ints a, fb_ints b) FB_LANES(fb_ints, a.at[i] + b.at[i])
static inline fb_ints fb_ints_subtract(fb_ints a, fb_ints b) FB_LANES(fb_ints, a.at[i] - b.at[i])
static inline fb_ints fb_ints_multiply(fb_ints a, fb_ints b) FB_LANES(fb_ints, a.at[i] * b.at[i])
static inline fb_ints fb_ints_greater(fb_ints a, fb_ints b) FB_LANES(fb_ints, -((int32_t)a.at[i] > (int32_t)b.at[i]))
static inline fb_ints fb_ints_both(fb_ints a, fb_ints b) FB_LANES(fb_ints, a.at[i] & b.at[i])
static inline fb_ints fb_ints_unless(fb_ints a, fb_ints b) FB_LANES(fb_ints, ~a.at[i] & b.at[i])
static inline fb_ints fb_ints_shift(fb_ints a, fb_ints b) FB_LANES(fb_ints, a.at[i] << b.at[i])
static inline fb_ints fb_ints_pick(fb_ints a, fb_ints b) FB_LANES(fb_ints, a.at[b.at[i] & 7])
static inline fb_ints fb_ints_running(fb_ints a) FB_LANES(fb_ints, a.at[i] + (i ? out.at[i - 1] : 0))
static inline int fb_ints_signs(fb_ints a) {
    int signs = 0;
    for (int i = 0; i < 8; i++) signs |= (int)(a.at[i] >> 31) << i;
    return signs;
}
static inline fb_floats fb_ints_to_floats(fb_ints a) FB_LANES(fb_floats, (float)(int32_t)a.at[i])
static inline fb_floats fb_floats_load(const float *p) FB_LANES(fb_floats, p[i])
static inline void fb_floats_store(float *p, fb_floats a) { for (int i = 0; i < 8; i++) p[i] = a.at[i]; }
static inline fb_floats fb_floats_magnitude(fb_floats a) FB_LANES(fb_floats, fabsf(a.at[i]))
static inline fb_floats fb_floats_fill(float x) FB_LANES(fb_floats, x)
static inline fb_floats fb_floats_add(fb_floats a, fb_floats b) FB_LANES(fb_floats, a.at[i] + b.at[i])
static inline fb_floats fb_floats_multiply(fb_floats a, fb_floats b) FB_LANES(fb_floats, a.at[i] * b.at[i])
static inline fb_ints fb_floats_less(fb_floats a, fb_floats b) FB_LANES(fb_ints, -(a.at[i] < b.at[i]))
#endif
