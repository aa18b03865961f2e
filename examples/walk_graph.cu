/* Random walks over a graph that stays on disk. Where a walker goes next depends on what it has
 * just read, so only the kernel knows the indices. walk_graph.py builds and runs this. */

#include <cuda_runtime.h>

#include <forefeed/array.cuh>

constexpr int BLOCK_THREADS = 128;

/* The neighbours of node n are neighbours[offsets[n]] up to neighbours[offsets[n + 1]]. */
struct graph {
    forefeed::array<long long> offsets;
    forefeed::array<long long> neighbours;
    forefeed::matrix<float> features;
};

__device__ unsigned long long draw(unsigned long long walker, unsigned long long step)
{
    return ((walker * 1000003 + step + 1) * 0x9e3779b97f4a7c15ULL) >> 33;
}

/* Each walker leaves the node where it ended, and the sum of feature 0 along its way. */
__global__ void walk(graph graph, long long walkers, int steps, long long *ends, float *sums)
{
    long long walker = (long long)blockIdx.x * blockDim.x + threadIdx.x;

    if (walker >= walkers)
        return;

    long long node = walker % graph.features.size();
    float sum = 0;

    for (int step = 0; step < steps; step++) {
        long long first = graph.offsets[node];
        long long degree = graph.offsets[node + 1] - first;

        if (degree > 0)
            node = graph.neighbours[first + draw(walker, step) % degree];

        sum += graph.features[node][0];
    }

    ends[walker] = node;
    sums[walker] = sum;
}

extern "C" int start_walks(fore_array_view *offsets, fore_array_view *neighbours,
                           fore_array_view *features, long long walkers, int steps, long long *ends,
                           float *sums)
{
    graph graph = {forefeed::array<long long>(offsets), forefeed::array<long long>(neighbours),
                   forefeed::matrix<float>(features)};
    unsigned blocks = (unsigned)((walkers + BLOCK_THREADS - 1) / BLOCK_THREADS);

    walk<<<blocks, BLOCK_THREADS>>>(graph, walkers, steps, ends, sums);
    return cudaGetLastError();
}
