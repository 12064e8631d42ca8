extern "C" __global__ void pointer_sum(float *out, float *const *a, float *const *b, int width)
{
    int row = blockIdx.y * blockDim.y + threadIdx.y, column = blockIdx.x * blockDim.x + threadIdx.x;
    out[row * width + column] = a[row][column] + b[row][column];
}
