/* Kernels that use an array as a user's would, for test_kernels.py. */

#include <cuda_runtime.h>

#include <forefeed/array.cuh>

using forefeed::array;
using forefeed::matrix;

struct job {
    fore_array_view *view;
    fore_array_view *other;
    const long long *indices;
    long long *results;
    long long count;
    long long steps;
};

struct triple {
    long long items[3];
};

/* Each thread reads one item. */
__device__ long long read_item(const job &job, long long number)
{
    matrix<long long> table(job.view);

    return table[job.indices[number]][number % table.columns()];
}

/* Lanes of a warp take different branches, and some of them another array. */
__device__ long long read_apart(const job &job, long long number)
{
    matrix<long long> table(number % 2 == 0 ? job.view : job.other);
    long long sum = 0;

    for (long long step = 0; step < number % 5; step++)
        sum += step % 2 == 0 ? table[job.indices[number] / (step + 1)][0] : table[step][1];
    return sum;
}

__device__ long long chase(const job &job, long long number)
{
    array<long long> next(job.view);
    long long place = job.indices[number];

    for (long long step = 0; step < job.steps; step++)
        place = next[place];
    return place;
}

__device__ long long read_whole_row(const job &job, long long number)
{
    triple row = array<triple>(job.view)[job.indices[number]];

    return row.items[0] + 2 * row.items[1] + 3 * row.items[2];
}

/* Adds 1 to an item again and again, so each read must see the write before it. */
__device__ long long count_up(const job &job, long long number)
{
    matrix<long long> table(job.view);
    long long row = job.indices[number];

    for (long long step = 0; step < job.steps; step++)
        table.set(row, 0, table[row][0] + 1);
    return table[row][0];
}

__device__ long long read_column(const job &job, long long number)
{
    return matrix<long long>(job.view)[0][job.indices[number]];
}

template <long long (*action)(const job &, long long)> __global__ void run(job job)
{
    long long number = (long long)blockIdx.x * blockDim.x + threadIdx.x;

    if (number < job.count)
        job.results[number] = action(job, number);
}

#define EXPORT(action)                                                    \
    extern "C" int start_##action(const job *job)                         \
    {                                                                     \
        run<action><<<(unsigned)((job->count + 255) / 256), 256>>>(*job); \
        return cudaGetLastError();                                        \
    }

EXPORT(read_item)
EXPORT(read_apart)
EXPORT(chase)
EXPORT(read_whole_row)
EXPORT(count_up)
EXPORT(read_column)
