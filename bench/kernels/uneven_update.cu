// A sparse product that adds to its result in memory, at each turn.
extern "C" __global__ void uneven_update(float *out, const int *starts, const int *columns,
                                         const float *entries, const float *x, int rows)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    out[row] = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++)
        out[row] += entries[j] * x[columns[j]];
}
