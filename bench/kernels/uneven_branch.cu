// A sparse product that passes over missing entries, whose column is negative.
extern "C" __global__ void uneven_branch(float *out, const int *starts, const int *columns,
                                         const float *entries, const float *x, int rows)
{
    int row = blockIdx.x * blockDim.x + threadIdx.x;
    if (row >= rows)
        return;
    float sum = 0;
    for (int j = starts[row]; j < starts[row + 1]; j++)
        if (columns[j] >= 0)
            sum += entries[j] * x[columns[j]];
    out[row] = sum;
}
