extern "C" __global__ void picked_rows(float *out, float *const *rows, const int *picks, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float sum = 0;
    for (int k = 0; k < count; k++)
        sum += rows[picks[k]][i];
    out[i] = sum;
}
