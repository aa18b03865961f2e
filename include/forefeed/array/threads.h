/* What a thread can do, in one set of names for a GPU and for the host. The array's cache and ring
 * are written on these, so that both run the same code. Not an interface: use forefeed/array.cuh.
 *
 * A crowd is those lanes of a warp that are at one place together, as a mask. On the host it is
 * always one thread. This file compiles under NVRTC, which has no standard headers. */

#ifndef FOREFEED_ARRAY_THREADS_H
#define FOREFEED_ARRAY_THREADS_H

typedef unsigned long long fore_word;
typedef unsigned char fore_byte;

/* Cached lines begin at multiples of this. */
#define FORE_CHUNK_BYTES 16

#ifdef __CUDACC__

#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 700
#error "Forefeed's arrays need compute capability 7.0 or later"
#endif

#define FORE_SHARED static __device__ __forceinline__

FORE_SHARED fore_word fore_load(const fore_word *at)
{
    return *(const volatile fore_word *)at;
}

FORE_SHARED unsigned fore_load_half(const unsigned *at)
{
    return *(const volatile unsigned *)at;
}

FORE_SHARED void fore_store(fore_word *at, fore_word value)
{
    *(volatile fore_word *)at = value;
}

FORE_SHARED void fore_store_half(unsigned *at, unsigned value)
{
    *(volatile unsigned *)at = value;
}

/* These three do not work on the host's memory. */
FORE_SHARED bool fore_replace(fore_word *at, fore_word expected, fore_word value)
{
    return atomicCAS(at, expected, value) == expected;
}

FORE_SHARED fore_word fore_add(fore_word *at, fore_word amount)
{
    return atomicAdd(at, amount);
}

FORE_SHARED void fore_raise(fore_word *at, fore_word least)
{
    atomicMax(at, least);
}

FORE_SHARED void fore_fence(void)
{
    __threadfence();
}

FORE_SHARED void fore_fence_with_host(void)
{
    __threadfence_system();
}

FORE_SHARED fore_word fore_timer_ns(void)
{
    fore_word now_ns;

    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now_ns));
    return now_ns;
}

FORE_SHARED void fore_pause(unsigned duration_ns)
{
    __nanosleep(duration_ns);
}

FORE_SHARED unsigned fore_lane(void)
{
    unsigned lane;

    asm("mov.u32 %0, %%laneid;" : "=r"(lane));
    return lane;
}

FORE_SHARED unsigned fore_crowd_here(void)
{
    return __activemask();
}

FORE_SHARED unsigned fore_crowd_alike(unsigned crowd, fore_word value)
{
    return __match_any_sync(crowd, value);
}

FORE_SHARED unsigned fore_crowd_vote(unsigned crowd, bool yes)
{
    return __ballot_sync(crowd, yes) & crowd;
}

FORE_SHARED fore_word fore_crowd_ask(unsigned crowd, fore_word value, unsigned lane)
{
    return __shfl_sync(crowd, value, (int)lane);
}

FORE_SHARED void fore_crowd_meet(unsigned crowd)
{
    __syncwarp(crowd);
}

FORE_SHARED unsigned fore_crowd_size(unsigned crowd)
{
    return (unsigned)__popc(crowd);
}

FORE_SHARED unsigned fore_crowd_first(unsigned crowd)
{
    return (unsigned)__ffs((int)crowd) - 1;
}

/* A load that no cache may answer with what it saw before. */
template <class Unit> FORE_SHARED Unit fore_load_fresh(const Unit *at)
{
    return *(const volatile Unit *)at;
}

FORE_SHARED uint4 fore_load_fresh(const uint4 *at)
{
    uint4 value;

    asm volatile("ld.volatile.v4.u32 {%0, %1, %2, %3}, [%4];"
                 : "=r"(value.x), "=r"(value.y), "=r"(value.z), "=r"(value.w)
                 : "l"(at));
    return value;
}

template <class Unit>
FORE_SHARED void fore_copy_units(void *target, const void *source, fore_word length)
{
    for (fore_word i = 0; i < length / sizeof(Unit); i++) {
        Unit unit = fore_load_fresh((const Unit *)source + i);

        memcpy((fore_byte *)target + i * sizeof(Unit), &unit, sizeof(Unit));
    }
}

/* Copies bytes that another thread may be changing. The caller finds that out afterwards. */
FORE_SHARED void fore_copy_racing(void *target, const void *source, fore_word length)
{
    if (length % sizeof(uint4) == 0 && (fore_word)source % sizeof(uint4) == 0)
        fore_copy_units<uint4>(target, source, length);
    else if (length % sizeof(unsigned) == 0 && (fore_word)source % sizeof(unsigned) == 0)
        fore_copy_units<unsigned>(target, source, length);
    else
        fore_copy_units<fore_byte>(target, source, length);
}

/* The crowd copies whole chunks together. */
FORE_SHARED void fore_crowd_copy(unsigned crowd, void *target, const void *source, fore_word length)
{
    unsigned rank = fore_crowd_size(crowd & ((1U << fore_lane()) - 1));

#pragma unroll 4
    for (fore_word i = rank; i < length / FORE_CHUNK_BYTES; i += fore_crowd_size(crowd))
        ((uint4 *)target)[i] = fore_load_fresh((const uint4 *)source + i);
}

#else

#include <stdbool.h>
#include <string.h>
#include <time.h>

#define FORE_SHARED static inline

FORE_SHARED fore_word fore_load(const fore_word *at)
{
    return __atomic_load_n(at, __ATOMIC_SEQ_CST);
}

FORE_SHARED unsigned fore_load_half(const unsigned *at)
{
    return __atomic_load_n(at, __ATOMIC_RELAXED);
}

FORE_SHARED void fore_store(fore_word *at, fore_word value)
{
    __atomic_store_n(at, value, __ATOMIC_RELEASE);
}

FORE_SHARED void fore_store_half(unsigned *at, unsigned value)
{
    __atomic_store_n(at, value, __ATOMIC_RELAXED);
}

FORE_SHARED bool fore_replace(fore_word *at, fore_word expected, fore_word value)
{
    return __atomic_compare_exchange_n(at, &expected, value, false, __ATOMIC_SEQ_CST,
                                       __ATOMIC_SEQ_CST);
}

FORE_SHARED fore_word fore_add(fore_word *at, fore_word amount)
{
    return __atomic_fetch_add(at, amount, __ATOMIC_SEQ_CST);
}

FORE_SHARED void fore_raise(fore_word *at, fore_word least)
{
    fore_word found = fore_load(at);

    while (found < least && !fore_replace(at, found, least))
        found = fore_load(at);
}

/* Here a fence only orders racing copies, and ThreadSanitizer has no model of one. */
FORE_SHARED void fore_fence(void)
{
#ifndef __SANITIZE_THREAD__
    __atomic_thread_fence(__ATOMIC_ACQ_REL);
#endif
}

FORE_SHARED void fore_fence_with_host(void)
{
    fore_fence();
}

FORE_SHARED fore_word fore_timer_ns(void)
{
    struct timespec now;

    clock_gettime(CLOCK_MONOTONIC, &now);
    return (fore_word)now.tv_sec * 1000000000 + (fore_word)now.tv_nsec;
}

FORE_SHARED void fore_pause(unsigned duration_ns)
{
    struct timespec duration = {0, (long)duration_ns};

    nanosleep(&duration, NULL);
}

FORE_SHARED unsigned fore_lane(void)
{
    return 0;
}

FORE_SHARED unsigned fore_crowd_here(void)
{
    return 1;
}

FORE_SHARED unsigned fore_crowd_alike(unsigned crowd, fore_word value)
{
    (void)value;
    return crowd;
}

FORE_SHARED unsigned fore_crowd_vote(unsigned crowd, bool yes)
{
    return yes ? crowd : 0;
}

FORE_SHARED fore_word fore_crowd_ask(unsigned crowd, fore_word value, unsigned lane)
{
    (void)crowd;
    (void)lane;
    return value;
}

FORE_SHARED void fore_crowd_meet(unsigned crowd)
{
    (void)crowd;
}

FORE_SHARED unsigned fore_crowd_size(unsigned crowd)
{
    return (unsigned)__builtin_popcount(crowd);
}

FORE_SHARED unsigned fore_crowd_first(unsigned crowd)
{
    return (unsigned)__builtin_ctz(crowd);
}

/* The race is meant, and its result is thrown away. ThreadSanitizer is told so by atomic accesses,
 * which it still reports if they meet a plain one. */
FORE_SHARED void fore_copy_racing(void *target, const void *source, fore_word length)
{
#ifdef __SANITIZE_THREAD__
    for (fore_word i = 0; i < length; i++) {
        fore_byte byte = __atomic_load_n((const fore_byte *)source + i, __ATOMIC_RELAXED);

        __atomic_store_n((fore_byte *)target + i, byte, __ATOMIC_RELAXED);
    }
#else
    memcpy(target, source, length);
#endif
}

FORE_SHARED void fore_crowd_copy(unsigned crowd, void *target, const void *source, fore_word length)
{
    (void)crowd;
    fore_copy_racing(target, source, length);
}

#endif

#endif
