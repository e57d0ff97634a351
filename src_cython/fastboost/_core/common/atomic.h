/* What the thread pool needs from the compiler and the system: atomic operations on an int, three ways to wait,
   and a test of the processor. thread_pool.pyx says what each one does. */
#pragma once

#ifdef _MSC_VER
#include <intrin.h>
#include <windows.h>
#define fb_load(p) InterlockedOr((volatile long *)(p), 0)
#define fb_exchange(p, v) InterlockedExchange((volatile long *)(p), v)
#define fb_add(p, v) InterlockedExchangeAdd((volatile long *)(p), v)
#define fb_replace(p, old, v) (InterlockedCompareExchange((volatile long *)(p), v, old) == (old))
#define fb_pause() YieldProcessor()
#define fb_yield() SwitchToThread()
#define fb_nap() Sleep(1)
#define fb_has_avx2() IsProcessorFeaturePresent(PF_AVX2_INSTRUCTIONS_AVAILABLE)
#else
#include <sched.h>
#include <unistd.h>
#define fb_load(p) __atomic_load_n(p, __ATOMIC_ACQUIRE)
#define fb_exchange(p, v) __atomic_exchange_n(p, v, __ATOMIC_ACQ_REL)
#define fb_add(p, v) __atomic_fetch_add(p, v, __ATOMIC_ACQ_REL)
#define fb_replace(p, old, v) __sync_bool_compare_and_swap(p, old, v)
#define fb_yield() sched_yield()
#define fb_nap() usleep(100)
#ifdef __x86_64__
#define fb_pause() __builtin_ia32_pause()
#define fb_has_avx2() (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi2"))
#elif defined(__aarch64__)
#define fb_pause() __asm__ volatile("isb")
#define fb_has_avx2() 0
#else
#define fb_pause() ((void)0)
#define fb_has_avx2() 0
#endif
#endif
